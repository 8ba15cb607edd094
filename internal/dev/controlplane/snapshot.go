package controlplane

import (
	"context"
	"errors"
	"os"
	"path/filepath"
)

// Snapshot copies etcd's data, for Restore. It restarts etcd and the API server.
func (p *Plane) Snapshot(ctx context.Context) error {
	return p.whileStopped(ctx, func() error { return os.CopyFS(filepath.Join(p.dir, "snapshot"), os.DirFS(p.env.Etcd.DataDir)) })
}

// Restore takes etcd back to the Snapshot, so that resource versions go back too.
func (p *Plane) Restore(ctx context.Context) error {
	return p.whileStopped(ctx, func() error {
		return errors.Join(os.RemoveAll(p.env.Etcd.DataDir), os.Rename(filepath.Join(p.dir, "snapshot"), p.env.Etcd.DataDir))
	})
}

func (p *Plane) whileStopped(ctx context.Context, change func() error) error {
	if err := errors.Join(p.stopServer(), p.env.Etcd.Stop()); err != nil {
		return err
	}
	if err := errors.Join(change(), p.env.Etcd.Start(), p.env.APIServer.Start()); err != nil {
		return err
	}
	return p.awaitReady(ctx)
}

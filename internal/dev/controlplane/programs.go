package controlplane

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

// The module that pins etcd and Kubernetes. It is kept apart from this
// repository's go.mod, because it needs replace lines for the staging modules.
var (
	//go:embed programs.mod
	programsMod []byte
	//go:embed programs.sum
	programsSum []byte
)

// Version is the Kubernetes release that programs.mod pins.
const Version = "v1.37.2"

var programs = []struct{ name, pkg string }{
	{"etcd", "go.etcd.io/etcd/server/v3"},
	{"kube-apiserver", "k8s.io/kubernetes/cmd/kube-apiserver"},
	{"kube-controller-manager", "k8s.io/kubernetes/cmd/kube-controller-manager"},
}

// Prepare makes sure that every program of the control plane is at hand.
func Prepare(ctx context.Context, progress io.Writer) error {
	for _, program := range programs {
		if _, err := Locate(ctx, program.name, progress); err != nil {
			return err
		}
	}
	return nil
}

// Locate returns the path of a program: in KUBEBUILDER_ASSETS, or else in the
// user's cache folder, where it is built the first time.
func Locate(ctx context.Context, name string, progress io.Writer) (string, error) {
	if assets := os.Getenv("KUBEBUILDER_ASSETS"); assets != "" {
		path, err := exec.LookPath(filepath.Join(assets, name))
		if err == nil {
			return path, nil
		}
		// The usual envtest bundles have no controller manager.
		if name != "kube-controller-manager" {
			return "", fmt.Errorf("KUBEBUILDER_ASSETS must name a folder with etcd and kube-apiserver, or be unset to have them built: %w", err)
		}
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "nsinformer", fmt.Sprintf("%s-%.4x", Version, sha256.Sum256(programsMod)))
	path := filepath.Join(dir, name)
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	return path, build(ctx, dir, name, progress)
}

func build(ctx context.Context, dir, name string, progress io.Writer) error {
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return err
	}
	fmt.Fprintf(progress, "Building %s into %s. This happens once, and takes a few minutes.\n", name, dir)
	defer tick(progress, name)()

	lock := flock.New(filepath.Join(dir, "lock"))
	if _, err := lock.TryLockContext(ctx, time.Second); err != nil {
		return fmt.Errorf("waiting for another build: %w", err)
	}
	defer lock.Close()
	path := filepath.Join(dir, name)
	if _, err := os.Stat(path); err == nil {
		return nil // the holder of the lock built it
	}
	if err := errors.Join(
		os.WriteFile(filepath.Join(dir, "go.mod"), programsMod, 0o600),
		os.WriteFile(filepath.Join(dir, "go.sum"), programsSum, 0o600),
	); err != nil {
		return err
	}
	args := []string{"build", "-trimpath", "-o", path + ".new", "-ldflags=-s -w -X k8s.io/component-base/version.gitVersion=" + Version}
	for _, program := range programs {
		if program.name == name {
			args = append(args, program.pkg)
		}
	}
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir = dir
	// The caller's GOFLAGS may name another go.mod, as the version matrix does.
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOWORK=off", "GOFLAGS=-buildvcs=false")
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("building %s: %w\n%s", name, err, output)
	}
	return os.Rename(path+".new", path)
}

// tick shows that a build is alive, until the returned function is called.
func tick(progress io.Writer, name string) (stop func()) {
	started, done := time.Now(), make(chan struct{})
	go func() {
		for {
			select {
			case <-time.After(20 * time.Second):
				fmt.Fprintf(progress, "  still building %s (%s)\n", name, time.Since(started).Round(time.Second))
			case <-done:
				return
			}
		}
	}()
	return func() { done <- struct{}{} }
}

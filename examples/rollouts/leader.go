package main

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"sync"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// lead waits for a Lease, then runs work until ctx ends or the Lease is lost.
func lead(ctx context.Context, config *rest.Config, namespace, name string, work func(context.Context) error) error {
	const renewDeadline = 10 * time.Second
	host, err := os.Hostname()
	if err != nil {
		return err
	}
	// The lock has a client of its own, so renewals never queue behind reconciles.
	lock, err := resourcelock.NewFromKubeconfig(resourcelock.LeasesResourceLock, namespace, name,
		resourcelock.ResourceLockConfig{Identity: host + "_" + rand.Text()}, config, renewDeadline)
	if err != nil {
		return err
	}
	won := make(chan context.Context, 1)
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: lock, ReleaseOnCancel: true,
		// A failed renewal and the release that follows it can take 17 s, and the Lease must outlast both.
		LeaseDuration: 20 * time.Second, RenewDeadline: renewDeadline, RetryPeriod: 2 * time.Second,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(term context.Context) { won <- term },
			OnStoppedLeading: func() {},
		},
	})
	if err != nil {
		return err
	}

	// The election outlives ctx: the Lease is released only after work has returned.
	election, release := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	running.Go(func() { elector.Run(election) })
	defer running.Wait()
	defer release()

	select {
	case <-ctx.Done():
		return nil
	case term := <-won:
		term, end := context.WithCancel(term)
		defer end()
		defer context.AfterFunc(ctx, end)()
		if err := work(term); err != nil || ctx.Err() != nil {
			return err
		}
		return errors.New("lost the Lease")
	}
}

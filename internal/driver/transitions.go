package driver

import (
	"context"
	"fmt"

	"github.com/nsinformer/nsinformer/internal/lifecycle"
	"github.com/nsinformer/nsinformer/internal/mailbox"
)

// A transition is explained by its subscriber, outside the lock.
type transition struct {
	snapshot
	from lifecycle.State
}

// Subscribe calls handle with the present status of each wanted namespace, then with each
// transition, in order and from a goroutine of its own, until ctx or the scope ends.
func (d *Driver) Subscribe(ctx context.Context, handle func(status NamespaceStatus, from lifecycle.State)) {
	box := mailbox.New[transition]()
	d.mu.Lock()
	defer d.mu.Unlock()
	for status := range d.machine.Statuses() {
		box.Put(transition{snapshot: d.snapshot(status)})
	}
	d.subscribers.Insert(box)
	go func() {
		ctx, cancel := d.Within(ctx)
		defer cancel()
		for t := range box.All(ctx) {
			handle(t.explain(), t.from)
		}
		d.mu.Lock()
		defer d.mu.Unlock()
		d.subscribers.Delete(box)
	}()
}

func (d *Driver) announce(changes []lifecycle.Change) {
	for _, change := range changes {
		if change.Wanted {
			d.schedule.Track(change.Namespace, change.Denial, change.NewDenial)
		} else {
			d.trackUnwanted(change.Namespace)
		}
		if d.Options.AnnounceWithdrawals && (change.State == lifecycle.Parked || change.State == lifecycle.Removed) {
			for informer := range d.running {
				informer.Store().NamespaceWithdrawn(change.Namespace)
			}
		}
		if change.State != lifecycle.Parked {
			delete(d.stranded, change.Namespace)
		}
		if change.State == change.Previous && change.Reason == change.PreviousReason {
			continue
		}
		t := transition{d.snapshot(change.Status), change.Previous}
		for box := range d.subscribers {
			box.Put(t)
		}
	}
	if len(changes) > 0 {
		d.wakeWaiters()
	}
}

func (d *Driver) wakeWaiters() {
	close(d.changed)
	d.changed = make(chan struct{})
}

// await waits until a condition, which is checked under the lock, holds.
func (d *Driver) await(ctx context.Context, condition func() bool) error {
	for {
		d.mu.RLock()
		holds, changed := condition(), d.changed
		d.mu.RUnlock()
		if holds {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// WaitActive waits until a namespace is active, and wakes it if it sleeps.
func (d *Driver) WaitActive(ctx context.Context, namespace string) error {
	ctx, cancel := d.Within(ctx)
	defer cancel()
	for !d.Active(namespace) {
		d.Missed(namespace, false)
		err := d.await(ctx, func() bool {
			return d.machine.Active(namespace) || d.ctx.Err() == nil && d.machine.Access(namespace) == lifecycle.Asleep && isValid(namespace)
		})
		if err != nil {
			status := d.NamespaceStatus(namespace)
			return fmt.Errorf("namespace %q is %s (%s): %w", namespace, status.State, status.Message, err)
		}
	}
	return nil
}

func (d *Driver) logTransition(status NamespaceStatus, from lifecycle.State) {
	logger := d.Logger()
	routine := status.State == lifecycle.Pending && status.Reason != lifecycle.Failing || status.Reason == lifecycle.Unoccupied
	if routine && from != lifecycle.Active && from != lifecycle.Parked {
		logger = logger.V(2)
	}
	details := []any{"namespace", status.Namespace, "state", string(status.State), "reason", string(status.Reason)}
	if status.Fix != "" {
		details = append(details, "message", status.Message, "fix", status.Fix)
	}
	logger.Info("Namespace changed state", details...)
}

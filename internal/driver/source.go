package driver

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/klog/v2"

	"github.com/nsinformer/nsinformer/internal/lifecycle"
	"github.com/nsinformer/nsinformer/namespaces"
)

// SourceChanged takes a report of the scope's source.
func (d *Driver) SourceChanged(change namespaces.Change) {
	d.mu.Lock()
	defer d.unlock()
	if d.ctx.Err() != nil {
		if change.Share == nil {
			return
		}
		change.Added = nil // but a replica that stops must still fence what it hands over
	}
	for subject, err := range change.Problems {
		d.setProblem(nil, subject, err)
	}
	if change.Share != nil {
		share := *change.Share
		d.share = &share
		d.moved.Delete(change.Added...).Insert(share.Moved...)
	}
	if change.Pending {
		return
	}
	for _, name := range change.Removed {
		d.setProblem(nil, invalidName(name), nil)
	}
	// A Source of the caller's own is not trusted to keep "" or a pattern out of a URL.
	added := slices.DeleteFunc(slices.Clone(change.Added), func(name string) bool {
		err := namespaces.ValidateNames(name)
		if err != nil {
			d.setProblem(nil, invalidName(name), err)
		}
		return err != nil
	})
	noneBefore := d.noneWanted()
	d.machine.Update(added, change.Removed, change.Deleted)
	for _, name := range change.Recreated {
		d.machine.Recreated(name)
	}
	d.carryOut(d.machine.Take())
	if d.noneWanted() && !noneBefore && d.ctx.Err() == nil {
		d.logs = append(d.logs, func(log klog.Logger) { log.Info("No namespace is wanted, so the controller has nothing to do") })
	}
	for _, name := range change.Touched {
		d.schedule.Touch(name)
	}
	if change.Share != nil && change.Share.Draining != nil {
		d.drain(change.Removed, change.Share.Draining)
	}
}

// invalidName differs from the subjects of the sources' own problems, which may outlast a name's removal.
func invalidName(name string) string { return fmt.Sprintf("the source's name %q", name) }

func (d *Driver) noneWanted() bool {
	return d.machine.Answered() && d.machine.Counts().Wanted == 0 && !d.Options.ClusterWide && !d.Options.Lifecycle.Everywhere && !d.lapsed()
}

// lapsed reports whether this replica is without its share, so that wanting no namespace says nothing about them.
func (d *Driver) lapsed() bool { return d.share != nil && d.share.Lapsed }

// drain holds up the hand-over of namespaces for the drain period, and until their interrupted work has ended.
func (d *Driver) drain(names []string, draining *sync.WaitGroup) {
	if len(names) == 0 {
		return
	}
	names = slices.Clone(names)
	// A namespace that was asleep has not been withdrawn, but may have work too.
	d.interrupt(lifecycle.Actions{Interrupt: names})
	draining.Go(func() {
		time.Sleep(d.Options.Lifecycle.Drain)
		_ = d.await(context.Background(), func() bool { return !slices.ContainsFunc(names, d.busy) }) // that context never ends
	})
}

// Moved reports whether a namespace was handed over to another replica.
func (d *Driver) Moved(namespace string) bool {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return d.moved.Has(namespace)
}

// mayBeAnothers reports whether another replica may own a namespace. The controller's own is for all of them to write in.
func (d *Driver) mayBeAnothers(namespace string) bool {
	return d.share != nil && !d.machine.Wanted(namespace) && namespace != d.share.Group.Namespace && namespace != d.Options.Lifecycle.Home
}

// Occupy reports whether a namespace has any of the controller's own objects, as a cluster-wide trigger sees it.
func (d *Driver) Occupy(namespace string, occupied bool) {
	d.do(func() { d.machine.Occupy(namespace, occupied) })
}

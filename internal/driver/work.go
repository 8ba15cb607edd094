package driver

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nsinformer/nsinformer/internal/lifecycle"
)

// A work is something that the controller does in a namespace, and that is cancelled before the namespace leaves the cache.
type work struct {
	kind        workKind
	cancel      context.CancelCauseFunc
	interrupted bool
}

type workKind uint8

const (
	// sideEffect holds nothing up.
	sideEffect workKind = iota
	// reconcile keeps its namespace from returning, or from being handed over, until it has ended.
	reconcile
	// write is like reconcile, but outlasts the scope, as a controller may write while it shuts down.
	write
)

// track registers work, under the lock. The returned function ends it, and takes the lock itself.
func (d *Driver) track(ctx context.Context, namespace string, kind workKind) (_ context.Context, end func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	w := &work{kind: kind, cancel: cancel}
	if d.ctx.Err() != nil && kind != write {
		cancel(context.Cause(d.ctx))
	}
	if d.work[namespace] == nil {
		d.work[namespace] = sets.New[*work]()
	}
	d.work[namespace].Insert(w)
	return ctx, func() {
		cancel(nil)
		d.mu.Lock()
		if delete(d.work[namespace], w); len(d.work[namespace]) == 0 {
			delete(d.work, namespace)
		}
		drained := w.interrupted && kind != sideEffect && !d.busy(namespace)
		if drained {
			d.wakeWaiters()
		}
		d.mu.Unlock()
		if drained {
			d.do(func() { d.machine.Revisit(namespace) })
		}
	}
}

// busy reports whether a reconcile or a write from before a namespace's withdrawal still runs.
func (d *Driver) busy(namespace string) bool {
	for w := range d.work[namespace] {
		if w.interrupted && w.kind != sideEffect {
			return true
		}
	}
	return false
}

var errSweepInterrupted = errors.New("the visible namespaces changed during the sweep")

func (d *Driver) interrupt(actions lifecycle.Actions) {
	for _, namespace := range actions.Interrupt {
		for w := range d.work[namespace] {
			w.interrupted = true
			w.cancel(d.refusal(namespace))
		}
	}
	invisible := func(c lifecycle.Change) bool { return c.State == lifecycle.Pending || c.State == lifecycle.Parked }
	if len(d.work[""]) > 0 && (len(actions.Hide) > 0 || slices.ContainsFunc(actions.Changed, invisible)) {
		d.interruptSweeps()
	}
}

func (d *Driver) interruptSweeps() {
	for sweep := range d.work[""] {
		sweep.cancel(errSweepInterrupted)
	}
}

// refusal says why work must not go on in a namespace. It is a FencedError only if the namespace's objects will be added again.
func (d *Driver) refusal(namespace string) error {
	switch access := d.machine.Access(namespace); {
	case access == lifecycle.Asleep:
		return fmt.Errorf("namespace %q is asleep in this controller's cache: try again", namespace)
	case access == lifecycle.Gone:
		return fmt.Errorf("namespace %q has been deleted", namespace)
	case d.leaseRanOut(namespace):
		return fmt.Errorf("this replica has not renewed its Lease in time, so namespace %q may belong to another: try again", namespace)
	case access == lifecycle.Paused, access == lifecycle.Open:
		return fmt.Errorf("objects of namespace %q have just become visible, and this work may not have seen them: try again", namespace)
	default:
		return d.Options.Fenced(namespace)
	}
}

func (d *Driver) leaseRanOut(namespace string) bool {
	return d.share != nil && d.machine.Wanted(namespace) && !time.Now().Before(d.share.Until)
}

// Context returns a context that is cancelled before a namespace leaves the cache, and at once if it is neither active nor deleted.
func (d *Driver) Context(ctx context.Context, namespace string) (context.Context, context.CancelFunc) {
	if d.Options.Lifecycle.Linger > 0 && !d.Active(namespace) {
		d.Missed(namespace, false) // the caller means to read it
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	access := d.machine.Access(namespace)
	if !d.Options.ClusterWide && access != lifecycle.Gone && (access != lifecycle.Open || d.leaseRanOut(namespace)) {
		ctx, cancel := context.WithCancelCause(ctx)
		cancel(d.refusal(namespace))
		return ctx, func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	ctx, end := d.track(ctx, namespace, sideEffect)
	context.AfterFunc(ctx, end)
	return ctx, cancel
}

// Reconcile runs work for a namespace, unless that is out. It returns nil if the namespace was out
// before or after, as the work need not be done again: its objects are added again if it returns.
func (d *Driver) Reconcile(ctx context.Context, namespace string, run func(context.Context) error) error {
	if d.Options.ClusterWide || namespace == "" {
		return run(ctx)
	}
	d.MayDrop.Store(true)
	d.mu.Lock()
	if d.drop(namespace) {
		d.mu.Unlock()
		return nil
	}
	if d.machine.Access(namespace) == lifecycle.Paused || d.leaseRanOut(namespace) {
		defer d.mu.Unlock()
		return d.refusal(namespace)
	}
	ctx, end := d.track(ctx, namespace, reconcile)
	d.mu.Unlock()
	defer end()

	err := run(ctx)
	d.mu.RLock()
	defer d.mu.RUnlock()
	if err != nil && d.drop(namespace) {
		return nil
	}
	return err
}

// drop reports whether work for a namespace is to be dropped, and then sees to it that the namespace's return brings all such work back.
func (d *Driver) drop(namespace string) bool {
	if !d.isPointless(namespace) {
		return false
	}
	for informer := range d.running {
		informer.Store().Recall(namespace)
	}
	return true
}

// isPointless reports whether work for a namespace is pointless until that is active.
func (d *Driver) isPointless(namespace string) bool {
	// A controller that is told of withdrawals still has its tombstones to act on.
	if d.Options.AnnounceWithdrawals || slices.Contains(d.Options.FenceExempt, namespace) {
		return false
	}
	for informer := range d.running {
		if informer.Traits().Fixed == namespace {
			return false // the work may be for one of that informer's objects, which no return would add again
		}
	}
	hasInformer := false
	for _, m := range d.members {
		_, isInformer := m.Member.(Informer)
		hasInformer = hasInformer || isInformer
	}
	switch d.machine.Access(namespace) {
	case lifecycle.Out:
		// Work that wakes a namespace may come from elsewhere, so that no event would bring it back.
		return !d.machine.Waking(namespace)
	case lifecycle.Unmanaged:
		return hasInformer || d.machine.Answered() && !d.machine.Wanted(namespace) // otherwise this work may be what starts the first informer
	default:
		return false
	}
}

// Sweep runs a function if an informer of the resource holds every wanted namespace, and cancels it when that ends.
// asleepIsEmpty says that a sleeping namespace is known to have none of that resource.
func (d *Driver) Sweep(ctx context.Context, resource schema.GroupResource, asleepIsEmpty bool, run func(context.Context) error) error {
	d.mu.Lock()
	if err := d.checkVisible(resource, asleepIsEmpty); err != nil {
		d.mu.Unlock()
		return fmt.Errorf("not all %s are visible: %w", resource, err)
	}
	ctx, end := d.track(ctx, "", sideEffect)
	d.mu.Unlock()
	defer end()
	err := run(ctx)
	if cause := context.Cause(ctx); cause != nil && !errors.Is(err, cause) {
		return errors.Join(cause, err)
	}
	return err
}

func (d *Driver) checkVisible(resource schema.GroupResource, asleepIsEmpty bool) error {
	if d.share != nil {
		return errors.New("a replica that shares namespaces sees only its own share")
	}
	if d.ctx.Err() != nil {
		return context.Cause(d.ctx)
	}
	err := errors.New("no informer for them runs")
	for informer := range d.informersOf(resource) {
		if fixed := informer.Traits().Fixed; fixed != "" {
			if !informer.Store().Holds(fixed) {
				return fmt.Errorf("they have not been listed in namespace %q", fixed)
			}
			continue
		}
		member := d.joinedAs(informer)
		switch err = nil; {
		case informer.Store().Holds(""):
		case d.Options.ClusterWide || !d.machine.Answered() || member == nil:
			return errors.New("they have not been listed yet")
		case d.Options.Lifecycle.Everywhere && !asleepIsEmpty:
			return errors.New("they are cached only in namespaces that are awake")
		default:
			for status := range d.machine.Statuses() {
				if member.Covers(status.Namespace) && !informer.Store().Holds(status.Namespace) && (status.Reason != lifecycle.Unoccupied || !asleepIsEmpty) {
					return fmt.Errorf("namespace %q is %s (%s)", status.Namespace, status.State, status.Reason)
				}
			}
		}
	}
	return err
}

package informer

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/nsinformer/nsinformer/internal/driver"
	"github.com/nsinformer/nsinformer/internal/listwatch"
	"github.com/nsinformer/nsinformer/internal/store"
)

// A singleLoop is the one loop of an informer that watches cluster-wide, or in a fixed namespace.
type singleLoop struct {
	driver.SingleReport
	informer     *Informer
	markComplete func()

	blind atomic.Bool // the informer has synced, and has no list
}

// followSingle fills the store from one watch, outside the life cycle. A confirmed denial withdraws a fixed
// namespace from this informer alone. Cluster-wide it withdraws nothing: as in client-go, the cache stays as it was.
func (i *Informer) followSingle(clusterScoped bool, markComplete func()) {
	l := &singleLoop{informer: i, markComplete: markComplete, SingleReport: driver.SingleReport{
		Driver: i.driver, Member: member{i}, Fixed: i.spec.Fixed, ClusterScoped: clusterScoped, MayBeDenied: clusterScoped && i.spec.Optional,
	}}
	i.single.Store(l)
	l.run(false)
	for listwatch.Sleep(i.ctx, i.driver.Options.Lifecycle.Drain) {
		l.run(true)
	}
}

// run loads a new partition and keeps it up to date, until that is withdrawn or the informer stops.
// returning says that an earlier one was withdrawn.
func (l *singleLoop) run(returning bool) {
	i := l.informer
	ctx, cancel := context.WithCancel(i.ctx)
	defer cancel()
	partition := i.store.Partition(l.Fixed, returning)
	defer partition.Release()
	show := sync.OnceFunc(func() { store.Show(partition) })
	s := &sink{informer: i, partition: partition, onEvent: func() {}, report: func(err error) {
		show()
		l.blind.Store(false)
		l.Set(err)
		l.markComplete()
	}}
	loop := i.newLoop(l.Fixed, s)
	loop.Pacer, loop.Current = i.driver.Pacer, func() { s.loaded(nil) }
	if returning {
		loop.ExpectDenial()
	}
	var guard *driver.Guard
	if l.Fixed != "" {
		guard = i.driver.Guard(l.Fixed, member{i}, loop)
		defer guard.Release()
		s.onEvent = guard.Event
	}
	loop.Failed = func(failure listwatch.Failure) {
		i.driver.CountError()
		if loop.Listed() {
			s.loaded(failure.Err)
			return
		}
		l.Set(failure.Err)
		switch {
		case failure.Verdict == listwatch.Denied && guard != nil && i.store.Holds(l.Fixed):
			l.blind.Store(true) // which fences writes before readers can tell
			guard.Withdraw(partition)
			cancel()
		case failure.Verdict != listwatch.NoVerdict && (i.spec.Optional || i.spec.SyncsWhenHopeless):
			l.blind.Store(!i.store.HoldsAny())
			l.markComplete()
		}
	}
	i.passOnErrors(loop)
	loop.RunThroughDenials(ctx)
}

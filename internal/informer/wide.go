package informer

import (
	"sync"
	"sync/atomic"

	"github.com/nsinformer/nsinformer/internal/driver"
	"github.com/nsinformer/nsinformer/internal/listwatch"
	"github.com/nsinformer/nsinformer/internal/store"
)

// A wideLoop is the one loop of an informer that watches cluster-wide, or in a fixed namespace.
type wideLoop struct {
	driver.WideReport
	blind atomic.Bool // the informer has synced without a list
}

// followCluster fills the store from one watch, cluster-wide or in the fixed namespace, outside the life cycle.
// As in client-go, a denial withdraws nothing, and the cache stays as it was.
func (i *Informer) followCluster(clusterScoped bool, markComplete func()) {
	w := &wideLoop{WideReport: driver.WideReport{
		Driver: i.driver, Member: member{i}, Fixed: i.spec.Fixed, ClusterScoped: clusterScoped, MayBeDenied: clusterScoped && i.spec.Optional,
	}}
	i.wide.Store(w)
	partition := i.store.Partition(i.spec.Fixed, false)
	show := sync.OnceFunc(func() { store.Show(partition) })
	s := &sink{informer: i, partition: partition, onEvent: func() {}, report: func(err error) {
		show()
		w.blind.Store(false)
		w.Set(err)
		markComplete()
	}}
	loop := i.newLoop(i.spec.Fixed, s)
	loop.Pacer, loop.Current = i.driver.Pacer, func() { s.loaded(nil) }
	loop.Failed = func(failure listwatch.Failure) {
		i.driver.CountError()
		if loop.Listed() {
			s.loaded(failure.Err)
			return
		}
		if w.Set(failure.Err); failure.Verdict != listwatch.NoVerdict && (i.spec.Optional || i.spec.SyncsWhenHopeless) {
			w.blind.Store(!i.store.HoldsAny())
			markComplete()
		}
	}
	i.passOnErrors(loop)
	loop.RunThroughDenials(i.ctx)
}

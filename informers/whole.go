package informers

import (
	"sync"

	"github.com/nsinformer/nsinformer/internal/feed"
	"github.com/nsinformer/nsinformer/internal/pace"
	"github.com/nsinformer/nsinformer/internal/patrol"
	"github.com/nsinformer/nsinformer/internal/store"
)

// followWhole fills the store from one cluster-wide watch, outside the gate. As in
// client-go, a denial withdraws nothing, and the cache stays as it was.
func (i *informer) followWhole(clusterScoped bool, markSynced func()) {
	w := &whole{informer: i, partition: i.store.Partition(""), clusterScoped: clusterScoped, markSynced: markSynced}
	var denial error
	for i.ctx.Err() == nil {
		i.runFeed(i.ctx, "", func(err error) {
			denial = err
			if i.optional {
				markSynced()
			}
			pace.Sleep(i.ctx, patrol.Period)
		}, &feed.Feed{Partition: w.partition, Report: w, Skip: w.skip, Large: i.scope.clients.real(), Consistent: true, Retries: denial})
	}
}

// whole hears how the cluster-wide feed is doing.
type whole struct {
	*informer
	partition     *store.Partition
	clusterScoped bool
	markSynced    func()
	shown         sync.Once
}

func (w *whole) Ready() {
	w.shown.Do(func() { store.Show(w.partition) })
	w.setProblem(nil)
	w.markSynced()
}

func (w *whole) Failed(err error) {
	w.scope.counters.errors.Add(1)
	w.setProblem(explainWhole(w.needed, w.clusterScoped, err))
}

// Overdue does nothing: with no other namespace to compare with, failures are no verdict.
func (*whole) Overdue(error) {}

// skip leaves out an event that the caller's transform or index rejects, as client-go does.
// Failing the one feed would let an object of one tenant hold up all the others.
func (w *whole) skip(err error) {
	w.scope.counters.errors.Add(1)
	w.scope.logger().Error(err, "Skipped an event", "resource", w.resource.String())
}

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
			w.Overdue(err)
			pace.Sleep(i.ctx, patrol.Period)
		}, &feed.Feed{Partition: w.partition, Report: w, Stream: i.scope.clients.real(), Consistent: true, Retries: denial})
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
	w.scope.setProblem(w.resource.String(), nil)
	w.markSynced()
}

func (w *whole) Failed(err error) {
	w.scope.counters.errors.Add(1)
	w.scope.setProblem(w.resource.String(), explainWhole(w.needed, w.clusterScoped, err))
}

func (w *whole) Overdue(error) {
	if w.optional {
		w.markSynced()
	}
}

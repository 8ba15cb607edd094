// Package patrol schedules checks of namespaces: each in turn, and at once on a hint.
package patrol

import (
	"context"
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"
)

const (
	// Period is the least time between a namespace's regular visits.
	Period = 5 * time.Second
	// Hints for one namespace that come within hintGap make one visit.
	hintGap = time.Second
	// Rounds and hints each have this many workers, so neither starves the other of the shared budget.
	workers = 3
)

// A Patrol holds the namespaces that are due for a visit.
type Patrol struct {
	rounds, hints workqueue.TypedDelayingInterface[string]
}

// New returns a Patrol, which the caller must Run.
func New() *Patrol {
	return &Patrol{workqueue.NewTypedDelayingQueue[string](), workqueue.NewTypedDelayingQueue[string]()}
}

// Add puts a namespace on the rounds.
func (p *Patrol) Add(namespace string) { p.rounds.AddAfter(namespace, Period) }

// Hint asks for a visit after a delay, which may be zero.
func (p *Patrol) Hint(namespace string, delay time.Duration) { p.hints.AddAfter(namespace, delay) }

// Run visits until ctx ends. visit waits for the budget itself, and returns false to take a namespace off the rounds.
func (p *Patrol) Run(ctx context.Context, visit func(ctx context.Context, namespace string) bool) {
	var wg sync.WaitGroup
	work := func(queue workqueue.TypedDelayingInterface[string], after func(namespace string, wanted bool)) {
		for range workers {
			wg.Go(func() {
				for namespace, closed := queue.Get(); !closed && ctx.Err() == nil; namespace, closed = queue.Get() {
					after(namespace, visit(ctx, namespace))
				}
			})
		}
	}
	work(p.rounds, func(namespace string, wanted bool) {
		p.rounds.Done(namespace)
		if wanted {
			p.Add(namespace)
		}
	})
	work(p.hints, func(namespace string, _ bool) {
		// The queue folds further hints into one until the namespace is done.
		time.AfterFunc(hintGap, func() { p.hints.Done(namespace) })
	})
	<-ctx.Done()
	p.rounds.ShutDown()
	p.hints.ShutDown()
	wg.Wait()
}

package informers

import (
	"context"
	"sync/atomic"

	"github.com/nsinformer/nsinformer/internal/gate"
	"github.com/nsinformer/nsinformer/internal/store"
)

// A task is the work behind one gate.Feed. It passes on to the gate how that is going.
type task struct {
	scope  *Scope
	feed   *gate.Feed
	verify chan struct{} // asks it to prove its rights again

	// The member sets these when it starts the task.
	cancel    context.CancelFunc
	partition *store.Partition

	doubted atomic.Bool // a review has said that it lacks rights
}

func (t *task) Ready()            { t.scope.do(func() { t.scope.gate.Ready(t.feed) }) }
func (t *task) Overdue(err error) { t.scope.do(func() { t.scope.gate.Overdue(t.feed, err) }) }

func (t *task) Failed(err error) {
	t.scope.counters.errors.Add(1)
	t.scope.do(func() { t.scope.gate.Failed(t.feed, err) })
}

func (t *task) denied(err error) { t.scope.do(func() { t.scope.gate.Denied(t.feed, err) }) }

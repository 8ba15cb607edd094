package ctrlcache

import (
	"context"

	"k8s.io/utils/lru"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/nsinformer/nsinformer/informers"
)

// remembered is how many other reconciles may pass between two reads of one.
const remembered = 10_000

// A retryPolicy tells a request for a namespace that is out, which must not be retried for ever,
// from one that only refers to it, which nothing may queue again. The context does not name the
// request, but a reconcile gets its own object first: if that was answered, it belongs elsewhere.
type retryPolicy struct {
	answered *lru.Cache // the IDs of reconciles that have had a Get answered
}

func newRetryPolicy() retryPolicy { return retryPolicy{lru.New(remembered)} }

// noteAnswer records that a Get gave an object or NotFound.
func (p retryPolicy) noteAnswer(ctx context.Context) {
	if id := controller.ReconcileIDFromContext(ctx); id != "" {
		p.answered.Add(id, nil)
	}
}

// classify returns the error of a read, made terminal if its request is not to be retried.
func (p retryPolicy) classify(ctx context.Context, err *informers.UnavailableError) error {
	// A pending namespace soon has a verdict, and no event comes when an active one grants a kind.
	out := err.Status.Namespace != "" && (err.Status.State == informers.StateParked || err.Status.State == informers.StateRemoved)
	if _, elsewhere := p.answered.Get(controller.ReconcileIDFromContext(ctx)); out && !elsewhere {
		return reconcile.TerminalError(err)
	}
	return err
}

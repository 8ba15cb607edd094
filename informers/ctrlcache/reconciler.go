package ctrlcache

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/nsinformer/nsinformer/informers"
)

// Reconciler runs each of a reconciler's requests under [informers.Scope.Reconcile]. A request whose
// namespace is out is dropped, even one from RequeueAfter, and is queued again when the namespace returns.
//
// Requests in a namespace that is fixed for some kind are never dropped, and neither are those for cluster-scoped objects.
func Reconciler(scope *informers.Scope, inner reconcile.Reconciler) reconcile.Reconciler {
	return reconcile.Func(func(ctx context.Context, request reconcile.Request) (result reconcile.Result, _ error) {
		var failure error
		err := scope.Reconcile(ctx, request.Namespace, func(ctx context.Context) error {
			result, failure = inner.Reconcile(ctx, request)
			return failure
		})
		if err == nil && failure != nil {
			return reconcile.Result{}, nil // the namespace left meanwhile
		}
		return result, err
	})
}

package informers

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/nsinformer/nsinformer/internal/relay"
)

// Reconcile runs one piece of a worker's work, for the namespace of its key. A controller is safe without
// it, but retries the keys of a namespace that is out with back-off, and goes on with uncached reads there.
//
//   - If the namespace is out, before or after, it returns nil. The namespace's objects are added again when it returns.
//   - work's context is cancelled before the namespace leaves the cache.
//   - The namespace does not return, or go to another replica, until work has ended.
//
// Any other error is returned, including one about another namespace. With the namespace ""
// work simply runs. With ScopeOptions.WithdrawalTombstones no work is dropped, as it has tombstones to act on.
func (s *Scope) Reconcile(ctx context.Context, namespace string, work func(context.Context) error) error {
	return s.driver.Reconcile(ctx, namespace, work)
}

// Context returns a context for side effects outside the cluster, which the fence cannot stop. It is cancelled
// before the namespace's objects leave the cache, and at once if the namespace is neither active nor deleted.
// For a namespace that is out, its cause is a [FencedError]. Take it before reading, and call cancel when the work is done.
func (s *Scope) Context(ctx context.Context, namespace string) (_ context.Context, cancel context.CancelFunc) {
	return s.driver.Context(ctx, namespace)
}

// Sweep is for work that acts on what a list across namespaces lacks, such as deleting cloud resources that
// no object claims. It runs sweep only if an informer for the resource holds every wanted namespace, and
// cancels it before that ends. Otherwise its error names a namespace that is not visible.
//
// A sleeping namespace counts as visible for the resources in ScopeOptions.OnDemand, as it has none.
// Namespaces that are not wanted are never visible, so sweep must still leave alone what belongs to those.
// With namespaces.Share it always fails, as no replica sees all.
func (s *Scope) Sweep(ctx context.Context, resource schema.GroupResource, sweep func(context.Context) error) error {
	own := slices.ContainsFunc(s.options.OnDemand, func(r schema.GroupVersionResource) bool { return r.GroupResource() == resource })
	return s.driver.Sweep(ctx, resource, own, sweep)
}

// IsWithdrawn reports whether a delete handler's argument stands for an object that left the cache with its namespace, and may
// well exist. Handlers get those only with ScopeOptions.WithdrawalTombstones. It takes the tombstone or the object inside.
func IsWithdrawn(obj any) bool { return relay.IsWithdrawn(obj) }

package informers

import (
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"
)

// NewInformer returns an informer, with the namespace index, that the caller runs and may stop at any time.
//
// listWatch is called before each request, for several namespaces at once. It gets "" only for a
// cluster-scoped resource or namespaces.All. What it returns must pass on the context of each
// call, as cache.ListWatch's WithContext functions do: the scope paces and cancels through that.
func NewInformer(scope *Scope, resource schema.GroupVersionResource, listWatch func(namespace string) cache.ListerWatcher,
	resync time.Duration, options ...Option,
) cache.SharedIndexInformer {
	return scope.newInformer(spec{
		resource: resource.GroupResource(), listWatch: listWatch,
		namespaced: func() (bool, error) { return scope.discover(resource) },
		resync:     resync, informerOptions: collect(options),
	})
}

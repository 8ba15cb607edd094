package informers

import (
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/cache"

	"github.com/nsinformer/nsinformer/internal/informer"
)

// NewInformer returns an informer, with the namespace index, that the caller runs and may stop at any time.
//
// listWatch is called before each request, for several namespaces at once. It gets "" only for a
// cluster-scoped resource or namespaces.All. What it returns must pass on the context and the options of each
// call, as cache.NewListWatchFromClient does: the scope paces, pages and cancels through those.
func NewInformer(scope *Scope, resource schema.GroupVersionResource, listWatch func(namespace string) cache.ListerWatcher,
	resync time.Duration, options ...Option,
) cache.SharedIndexInformer {
	spec := informer.Spec{
		Options: collect(options), Resource: resource.GroupResource(), ListWatch: listWatch, Unavailable: unavailable,
		Namespaced: func() (bool, error) { return scope.discover(resource) },
		Relay:      cache.SharedIndexInformerOptions{ResyncPeriod: resync},
	}
	for key, period := range spec.Resyncs {
		if keyed, err := resourceOf(key); err != nil {
			scope.driver.SetProblem(nil, fmt.Sprintf("the resync period of %T", key), err)
		} else if keyed == resource.GroupResource() {
			spec.Relay.ResyncPeriod = period
		}
	}
	return informer.New(scope.driver, spec)
}

// resourceOf returns the resource that a key of WithCustomResyncConfig stands for.
func resourceOf(key any) (schema.GroupResource, error) {
	if object, ok := key.(runtime.Object); ok {
		kind := object.GetObjectKind().GroupVersionKind()
		if known, _, err := scheme.Scheme.ObjectKinds(object); err == nil && kind.Empty() {
			kind = known[0]
		}
		if resource, _ := meta.UnsafeGuessKindToResource(kind); kind.Kind != "" {
			return resource.GroupResource(), nil
		}
	}
	return schema.GroupResource{}, errors.New("it is ignored, as the key names no kind: set the key's apiVersion and kind")
}

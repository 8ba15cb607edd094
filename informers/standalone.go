package informers

import (
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"

	"github.com/nsinformer/nsinformer/internal/feed"
	"github.com/nsinformer/nsinformer/internal/generated"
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

// discover reports whether a resource is namespaced. Its only API error is NotFound: no other says anything about rights.
func (s *Scope) discover(resource schema.GroupVersionResource) (bool, error) {
	if object, kind := generated.BuiltInFor(resource); object != nil {
		return kind.Namespaced, nil
	}
	if s.options.Discovery == nil {
		return true, nil
	}
	list, err := s.options.Discovery.ServerResourcesForGroupVersion(resource.GroupVersion().String())
	if err != nil && !apierrors.IsNotFound(err) {
		return false, feed.Plain(fmt.Sprintf("discovery failed: %v", err))
	} else if err == nil {
		for _, served := range list.APIResources {
			if served.Name == resource.Resource {
				return served.Namespaced, nil
			}
		}
	}
	missing := apierrors.NewNotFound(resource.GroupResource(), "")
	missing.ErrStatus.Message = fmt.Sprintf("the server does not serve %s in %s", resource.Resource, resource.GroupVersion())
	return false, missing
}

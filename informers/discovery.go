package informers

import (
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/nsinformer/nsinformer/internal/generated"
	"github.com/nsinformer/nsinformer/internal/listwatch"
)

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
		return false, listwatch.PublicError(fmt.Sprintf("discovery failed: %v", err))
	} else if err == nil {
		for _, served := range list.APIResources {
			if served.Name == resource.Resource {
				return served.Namespaced, nil
			}
		}
	}
	missing := apierrors.NewNotFound(resource.GroupResource(), "")
	missing.ErrStatus.Message = fmt.Sprintf("the server does not serve %s in %s: install its CRD or API", resource.Resource, resource.GroupVersion())
	return false, missing
}

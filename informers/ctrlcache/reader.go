package ctrlcache

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/nsinformer/nsinformer/informers"
)

func (c *scopedCache) Get(ctx context.Context, key client.ObjectKey, object client.Object, options ...client.GetOption) error {
	err := c.Cache.Get(ctx, key, object, options...)
	if err == nil || apierrors.IsNotFound(err) {
		return err
	}
	var unavailable *informers.UnavailableError
	if errors.As(err, &unavailable) && unavailable.Resource == corev1.Resource("namespaces") {
		return fmt.Errorf("%w; to get a tenant's own Namespace with only a RoleBinding, list the kind in client.CacheOptions.DisableFor", err)
	}
	return c.explain(err, object, key.Namespace)
}

// List needs a check of its own, unlike Get: a store cannot tell that a field index, or a list of everything, is about a namespace
// which it lacks. So a result is trusted only if the same informers held the kind both before and after. A namespace cannot leave
// and return in between, as a withdrawal lasts for the drain period.
func (c *scopedCache) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	key, namespace := keyOf(list), (&client.ListOptions{}).ApplyOptions(options).Namespace
	before := c.kinds.find(key)
	heldBefore := before.checkList(namespace) == nil
	for {
		if err := c.Cache.List(ctx, list, options...); err != nil {
			return c.explain(err, list, namespace)
		}
		after := c.kinds.find(key)
		if err := after.checkList(namespace); err != nil || heldBefore && after == before {
			return err
		}
		before, heldBefore = after, true
	}
}

// explain replaces the stock cache's error for a read outside the namespaces of a kind that has only fixed ones.
func (c *scopedCache) explain(err error, object runtime.Object, namespace string) error {
	gvk, unknown := apiutil.GVKForObject(object, c.scheme)
	gvk.Kind = strings.TrimSuffix(gvk.Kind, "List")
	place := c.placements.of(gvk)
	if unknown != nil || place.scoped || namespace == "" || slices.Contains(place.fixed, namespace) {
		return err
	}
	mapping, unknown := c.mapper.RESTMapping(gvk.GroupKind(), gvk.Version)
	if unknown != nil {
		return err
	}
	status := c.scope.NamespaceStatus(namespace)
	status.Message = "cache.ByObject.Namespaces has only " + strings.Join(place.fixed, ", ")
	status.Fix, status.Missing = "add the key cache.AllNamespaces for the scope's namespaces, or read through the manager's API reader", nil
	return &informers.UnavailableError{Resource: mapping.Resource.GroupResource(), Status: status}
}

package ctrlcache

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// List needs a check of its own, unlike Get: a store cannot tell that a field index, or a list of everything, is about a namespace
// which it lacks. So a result is trusted only if the kind was held both before and after. A namespace cannot leave and
// return in between, as a withdrawal lasts for the drain period.
func (c *scopedCache) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	key, namespace := keyOf(list), (&client.ListOptions{}).ApplyOptions(options).Namespace
	heldBefore := c.checkList(key, namespace) == nil && c.kinds.find(key) != nil
	for {
		if err := c.Cache.List(ctx, list, options...); err != nil {
			return err
		}
		if err := c.checkList(key, namespace); err != nil || heldBefore {
			return err
		}
		heldBefore = true
	}
}

// checkList returns nil for a kind that has no informer yet.
func (c *scopedCache) checkList(key kindKey, namespace string) error {
	switch k := c.kinds.find(key); {
	case k == nil:
		return nil
	case k.namespaced:
		return k.informer.CheckList(namespace)
	default:
		return k.informer.CheckList("")
	}
}

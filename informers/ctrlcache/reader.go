package ctrlcache

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsinformer/nsinformer/informers"
)

func (c *scopedCache) Get(ctx context.Context, key client.ObjectKey, object client.Object, options ...client.GetOption) error {
	err := c.read(ctx, keyOf(object), key.Namespace, func() (bool, error) {
		err := c.Cache.Get(ctx, key, object, options...)
		return err == nil, err
	})
	if err == nil || apierrors.IsNotFound(err) {
		c.retries.noteAnswer(ctx)
	}
	return err
}

func (c *scopedCache) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	return c.read(ctx, keyOf(list), (&client.ListOptions{}).ApplyOptions(options).Namespace, func() (bool, error) {
		err := c.Cache.List(ctx, list, options...)
		return err == nil && meta.LenList(list) > 0, err
	})
}

// read trusts an answer only if the namespace is held after it. That it found nothing is
// trusted only if the namespace was held before it too, which takes a second read. A namespace
// cannot leave and return in between, as a withdrawal lasts for the drain period.
func (c *scopedCache) read(ctx context.Context, key kindKey, namespace string, read func() (found bool, err error)) error {
	found, err := read()
	k := c.kinds.find(key)
	if k == nil {
		return err
	}
	if !k.namespaced {
		namespace = ""
	} else if namespace == "" && !c.scope.ClusterWide() {
		return err // a list of whatever is active
	}
	if unavailable := c.check(ctx, k, namespace, err); unavailable != nil || found {
		return unavailable
	}
	_, err = read()
	if unavailable := c.check(ctx, k, namespace, err); unavailable != nil {
		return unavailable
	}
	return err
}

// check returns the error that replaces the outcome of a read, if the kind is not held.
func (c *scopedCache) check(ctx context.Context, k *kind, namespace string, outcome error) error {
	if c.scope.Holds(k.informer, namespace) {
		return nil
	}
	var unavailable *informers.UnavailableError
	if !errors.As(outcome, &unavailable) {
		if outcome != nil && !apierrors.IsNotFound(outcome) {
			return outcome // such as a cache that has not started
		}
		unavailable = &informers.UnavailableError{Resource: k.resource, Status: c.scope.NamespaceStatus(namespace)}
	}
	return c.retries.classify(ctx, unavailable)
}

package ctrlcache

import (
	"context"
	"errors"
	"reflect"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/nsinformer/nsinformer/informers"
)

type kind struct {
	informer   toolscache.SharedIndexInformer
	resource   schema.GroupResource
	namespaced bool
}

// A kindKey finds a kind from the object or list that a read fills in.
type kindKey struct {
	goType reflect.Type
	gvk    schema.GroupVersionKind // only where the Go type serves many kinds
}

func keyOf(object runtime.Object) kindKey {
	key := kindKey{goType: reflect.TypeOf(object)}
	switch object.(type) {
	case runtime.Unstructured:
		key = kindKey{gvk: object.GetObjectKind().GroupVersionKind()}
	case *metav1.PartialObjectMetadata, *metav1.PartialObjectMetadataList:
		key = kindKey{reflect.TypeFor[metav1.PartialObjectMetadata](), object.GetObjectKind().GroupVersionKind()}
	}
	return key
}

// keys returns the keys of an object and of its list.
func (c *scopedCache) keys(object runtime.Object, gvk schema.GroupVersionKind) [2]kindKey {
	item := keyOf(object)
	list, listKind := item, gvk.GroupVersion().WithKind(gvk.Kind+"List")
	if !item.gvk.Empty() {
		list.gvk = listKind
	} else if typed, err := c.scheme.New(listKind); err == nil {
		list = keyOf(typed)
	}
	return [2]kindKey{item, list}
}

func (c *scopedCache) remember(object runtime.Object, gvk schema.GroupVersionKind, k *kind) {
	for _, key := range c.keys(object, gvk) {
		c.kinds.Store(key, k)
	}
}

func (c *scopedCache) forget(object runtime.Object, gvk schema.GroupVersionKind) {
	for _, key := range c.keys(object, gvk) {
		c.kinds.Delete(key)
	}
}

func (c *scopedCache) Get(ctx context.Context, key client.ObjectKey, object client.Object, options ...client.GetOption) error {
	return c.read(keyOf(object), key.Namespace, func() (bool, error) {
		err := c.Cache.Get(ctx, key, object, options...)
		return err == nil, err
	})
}

func (c *scopedCache) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	return c.read(keyOf(list), (&client.ListOptions{}).ApplyOptions(options).Namespace, func() (bool, error) {
		err := c.Cache.List(ctx, list, options...)
		return err == nil && meta.LenList(list) > 0, err
	})
}

// read trusts an answer only if the namespace is held after it. That it found nothing is
// trusted only if the namespace was held before it too, which takes a second read. A namespace
// cannot leave and return in between, as a withdrawal lasts for the drain period.
func (c *scopedCache) read(key kindKey, namespace string, read func() (found bool, err error)) error {
	found, err := read()
	value, known := c.kinds.Load(key)
	if !known {
		return err
	}
	k := value.(*kind)
	if !k.namespaced {
		namespace = ""
	} else if namespace == "" && !c.scope.ClusterWide() {
		return err // a list of whatever is active
	}
	if unavailable := c.check(k, namespace, err); unavailable != nil || found {
		return unavailable
	}
	_, err = read()
	if unavailable := c.check(k, namespace, err); unavailable != nil {
		return unavailable
	}
	return err
}

// check returns the error that replaces the outcome of a read, if the kind is not held.
func (c *scopedCache) check(k *kind, namespace string, outcome error) error {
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
	// A pending namespace soon has a verdict, and the reader may be another namespace's reconcile.
	if state := unavailable.Status.State; namespace != "" && (state == informers.StateParked || state == informers.StateRemoved) {
		return reconcile.TerminalError(unavailable)
	}
	return unavailable
}

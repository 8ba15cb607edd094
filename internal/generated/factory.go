package generated

import (
	"errors"
	"fmt"
	"reflect"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"
)

// Informer factories offer no way to read their options or to replace how they
// make informers, so this file reaches into their fields. It checks each field's
// type first, and the version matrix runs it against every supported client-go.

// field returns a field of the struct that v points to, or the zero Value.
func field(v reflect.Value, name string) reflect.Value {
	if v = reflect.Indirect(v); v.Kind() != reflect.Struct {
		return reflect.Value{}
	}
	return v.FieldByName(name)
}

// private returns the address of a field whose underlying type is T's.
func private[T any](owner any, name string) (*T, error) {
	f, want := field(reflect.ValueOf(owner), name), reflect.TypeFor[T]()
	if !f.CanAddr() || f.Kind() != want.Kind() || !f.Type().ConvertibleTo(want) {
		return nil, fmt.Errorf("%T is not a generated informer factory: it has no field %s of type %s", owner, name, want)
	}
	return (*T)(f.Addr().UnsafePointer()), nil
}

// No namespace has this name, and client-go refuses to put it into a URL, quoting it in its error.
const unadopted = "none/pass-this-kind-to-informers.Adopt"

// Confine keeps a new factory from ever watching a namespaced kind itself, and returns its tweak.
func Confine(factory any) (tweak func(*metav1.ListOptions), err error) {
	lock, lockErr := private[sync.Mutex](factory, "lock")
	namespace, namespaceErr := private[string](factory, "namespace")
	tweakField, tweakErr := private[func(*metav1.ListOptions)](factory, "tweakListOptions")
	if err := errors.Join(lockErr, namespaceErr, tweakErr); err != nil {
		return nil, err
	}
	lock.Lock()
	defer lock.Unlock()
	value := reflect.ValueOf(factory)
	switch made, shards := field(value, "informers"), field(value, "shardSelector"); {
	case made.Kind() != reflect.Map || made.Len() > 0:
		return nil, errors.New("the factory already has informers: adopt it once, before any other use")
	case *namespace != metav1.NamespaceAll:
		return nil, fmt.Errorf("the factory is limited to namespace %q: leave that to the scope", *namespace)
	case shards.IsValid() && !shards.IsZero():
		return nil, errors.New("the factory has a shard selector: use namespaces.Share")
	}
	*namespace = unadopted
	return *tweakField, nil
}

// Identify gives an informer's options the name that a factory has from WithInformerName, for client-go's metrics.
// It does nothing where the factory or client-go is older than that option.
func Identify(options *cache.SharedIndexInformerOptions, factory any, resource schema.GroupVersionResource) {
	name, identifier := reflect.ValueOf(factory).MethodByName("InformerName"), field(reflect.ValueOf(options), "Identifier")
	if name.IsValid() && identifier.IsValid() {
		identifier.Set(name.Call(nil)[0].MethodByName("WithResource").Call([]reflect.Value{reflect.ValueOf(resource)})[0])
	}
}

// Seed returns a dynamic or metadata factory's informer for a resource, which
// create supplies if there is none. The factory then starts it and waits for it as its own.
func Seed(factory any, resource schema.GroupVersionResource, create func() informers.GenericInformer) (informers.GenericInformer, error) {
	lock, lockErr := private[sync.Mutex](factory, "lock")
	made, madeErr := private[map[schema.GroupVersionResource]informers.GenericInformer](factory, "informers")
	if err := errors.Join(lockErr, madeErr); err != nil {
		return nil, fmt.Errorf("nsinformer does not support this version of client-go: %w", err)
	}
	lock.Lock()
	defer lock.Unlock()
	if (*made)[resource] == nil {
		(*made)[resource] = create()
	}
	return (*made)[resource], nil
}

package relay

import (
	"reflect"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"
)

// carriers get any value through the stock reflector, which passes only objects of the example's type.
// An empty object of that type goes in the value's place, and the stock informer's transform swaps them back.
type carriers struct {
	example     runtime.Object
	exampleType reflect.Type
	cargo       sync.Map // from carrier to value
}

func newCarriers(example runtime.Object) *carriers {
	return &carriers{example: example, exampleType: reflect.TypeOf(example)}
}

func (c *carriers) load(value any) runtime.Object {
	if reflect.TypeOf(value) == c.exampleType {
		return value.(runtime.Object)
	}
	carrier, named := c.example.DeepCopyObject(), value
	if tombstone, ok := value.(cache.DeletedFinalStateUnknown); ok {
		named = tombstone.Obj
	}
	from, _ := meta.Accessor(named) // the store has no object without metadata
	to, _ := meta.Accessor(carrier)
	to.SetNamespace(from.GetNamespace())
	to.SetName(from.GetName())
	c.cargo.Store(carrier, value)
	return carrier
}

func (c *carriers) unload(object any) (any, error) {
	if reflect.TypeOf(object) == c.exampleType {
		if value, carried := c.cargo.LoadAndDelete(object); carried {
			return value, nil
		}
	}
	return object, nil
}

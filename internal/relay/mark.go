package relay

import (
	"crypto/rand"
	"maps"
	"reflect"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"
)

// The mark is on the object, not the tombstone, because controller-runtime hands
// on only the object. Its value is secret, so that no tenant can make a real
// deletion pass for a withdrawal.
const markKey = "nsinformer.io/withdrawn"

var markValue = rand.Text()

// markWithdrawn returns a marked copy, as readers may still hold the object.
func markWithdrawn(object any) any {
	if o, ok := object.(runtime.Object); ok {
		object = o.DeepCopyObject()
	} else if value := reflect.ValueOf(object); value.Kind() == reflect.Pointer {
		clone := reflect.New(value.Type().Elem())
		clone.Elem().Set(value.Elem())
		object = clone.Interface()
	}
	accessor, _ := meta.Accessor(object)
	annotations := map[string]string{}
	maps.Copy(annotations, accessor.GetAnnotations())
	annotations[markKey] = markValue
	accessor.SetAnnotations(annotations)
	return object
}

// IsWithdrawn reports whether a tombstone, or the object in one, stands for a withdrawal.
func IsWithdrawn(object any) bool {
	if tombstone, ok := object.(cache.DeletedFinalStateUnknown); ok {
		object = tombstone.Obj
	}
	if value := reflect.ValueOf(object); value.Kind() == reflect.Pointer && value.IsNil() {
		return false
	}
	accessor, err := meta.Accessor(object)
	return err == nil && accessor.GetAnnotations()[markKey] == markValue
}

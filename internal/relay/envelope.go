package relay

import (
	"crypto/rand"
	"maps"
	"reflect"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/nsinformer/nsinformer/internal/store"
)

// An envelope takes what a watch cannot carry through the stock reflector: a
// tombstone, or a transform's result that is no runtime.Object. The stock
// informer's transform opens it again.
type envelope struct {
	content any
	meta    metav1.Object
}

func (e *envelope) GetObjectMeta() metav1.Object   { return e.meta }
func (*envelope) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }
func (e *envelope) DeepCopyObject() runtime.Object { return &envelope{e.content, e.meta} }

func wrap(event store.Event) watch.Event {
	kind := watch.Deleted
	if event.Type == store.Put {
		kind = watch.Modified // the informer tells additions from updates itself
	}
	if object, ok := event.Object.(runtime.Object); ok && (event.Type == store.Put || event.Type == store.Deleted) {
		return watch.Event{Type: kind, Object: object}
	}
	content := event.Object
	if event.Type == store.Withdrawn {
		content = markWithdrawn(content)
	}
	accessor, _ := meta.Accessor(content) // the store has no object without metadata
	if event.Type == store.Missed || event.Type == store.Withdrawn {
		content = cache.DeletedFinalStateUnknown{Key: cache.MetaObjectToName(accessor).String(), Obj: content}
	}
	return watch.Event{Type: kind, Object: &envelope{content, accessor}}
}

func unwrap(object any) (any, error) {
	if e, ok := object.(*envelope); ok {
		return e.content, nil
	}
	return object, nil
}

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

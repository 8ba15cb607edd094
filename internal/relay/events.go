package relay

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/nsinformer/nsinformer/internal/store"
)

// These wrap an object inside the stock informer, to tell handler what to do with it.
type (
	silent   struct{ wrapped }
	returned struct{ wrapped }
	wrapped  struct{ object any }
)

// GetObjectMeta lets the stock informer find the key and the version.
func (w wrapped) GetObjectMeta() metav1.Object {
	object, _ := meta.Accessor(w.object) // the store has no object without metadata
	return object
}

// translate gives the stock informer what it needs for a store's event. It tells additions from updates itself.
func translate(event store.Event, send func(watch.EventType, any)) {
	switch object := event.Object; event.Type {
	case store.Put:
		send(watch.Modified, object)
	case store.Returned:
		send(watch.Modified, &returned{wrapped{object}})
	case store.Deleted:
		send(watch.Deleted, object)
	case store.Missed:
		send(watch.Deleted, tombstone(object))
	case store.Withdrawn:
		send(watch.Deleted, tombstone(markWithdrawn(object)))
	case store.Hidden:
		send(watch.Deleted, &silent{wrapped{object}})
	case store.WithdrawnWhileOut:
		translate(store.Event{Type: store.DeletedWhileOut, Object: markWithdrawn(object)}, send)
	case store.DeletedWhileOut:
		// The stock informer may drop the deletion of an object that it does not have.
		send(watch.Modified, &silent{wrapped{object}})
		send(watch.Deleted, tombstone(object))
	}
}

func tombstone(object any) cache.DeletedFinalStateUnknown {
	return cache.DeletedFinalStateUnknown{Key: cache.MetaObjectToName(wrapped{object}.GetObjectMeta()).String(), Obj: object}
}

// handler unwraps objects for a caller's handler.
type handler struct{ next cache.ResourceEventHandler }

func (h handler) OnAdd(object any, isInInitialList bool) {
	switch o := object.(type) {
	case *silent:
	case *returned:
		h.next.OnAdd(o.object, true)
	default:
		h.next.OnAdd(object, isInInitialList)
	}
}

func (h handler) OnUpdate(old, object any) {
	if _, ok := object.(*silent); !ok {
		h.next.OnUpdate(unwrap(old), unwrap(object))
	}
}

func (h handler) OnDelete(object any) {
	if _, ok := object.(*silent); !ok {
		h.next.OnDelete(object)
	}
}

func unwrap(object any) any {
	if o, ok := object.(*returned); ok {
		return o.object
	}
	return object
}

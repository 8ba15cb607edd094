package store

import (
	"maps"
	"reflect"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// A remnant is what is kept of an object while its namespace is out: enough to tell whether it
// was deleted, and to route its tombstone by name, labels or owner, but none of its contents.
type remnant struct {
	meta   metav1.ObjectMeta
	goType reflect.Type // what the object pointed to
	kind   schema.GroupVersionKind
	// whole is the object itself, if it is a transform's result whose metadata cannot be set.
	whole any
}

func remnantOf(object any) remnant {
	o, _ := meta.Accessor(object) // the store has no object without metadata
	r := remnant{meta: metav1.ObjectMeta{Namespace: o.GetNamespace(), Name: o.GetName(), UID: o.GetUID()}}
	if !canRebuild(object) {
		r.whole = object
		return r
	}
	copyMeta(&r.meta, o)
	// This annotation repeats the object, a Secret's data included.
	if _, found := r.meta.Annotations[corev1.LastAppliedConfigAnnotation]; found {
		r.meta.Annotations = maps.Clone(r.meta.Annotations)
		delete(r.meta.Annotations, corev1.LastAppliedConfigAnnotation)
	}
	r.goType = reflect.TypeOf(object).Elem()
	if typed, ok := object.(interface{ GetObjectKind() schema.ObjectKind }); ok {
		r.kind = typed.GetObjectKind().GroupVersionKind()
	}
	return r
}

// canRebuild reports whether a new, empty object of this one's type takes metadata.
func canRebuild(object any) bool {
	if _, ok := object.(*unstructured.Unstructured); ok {
		return true
	}
	t := reflect.TypeOf(object)
	if t.Kind() != reflect.Pointer || t.Elem().Kind() != reflect.Struct {
		return false
	}
	field, found := t.Elem().FieldByName("ObjectMeta")
	return found && len(field.Index) == 1 && field.Type == reflect.TypeFor[metav1.ObjectMeta]()
}

// object returns an object of the type that handlers expect, with only the metadata set.
func (r *remnant) object() any {
	if r.whole != nil {
		return r.whole
	}
	object := reflect.New(r.goType).Interface()
	o, _ := meta.Accessor(object)
	copyMeta(o, &r.meta)
	if !r.kind.Empty() {
		object.(interface{ GetObjectKind() schema.ObjectKind }).GetObjectKind().SetGroupVersionKind(r.kind)
	}
	return object
}

// copyMeta leaves out the managed fields, which are large.
func copyMeta(to, from metav1.Object) {
	to.SetNamespace(from.GetNamespace())
	to.SetName(from.GetName())
	to.SetGenerateName(from.GetGenerateName())
	to.SetUID(from.GetUID())
	to.SetResourceVersion(from.GetResourceVersion())
	to.SetGeneration(from.GetGeneration())
	to.SetCreationTimestamp(from.GetCreationTimestamp())
	to.SetDeletionTimestamp(from.GetDeletionTimestamp())
	to.SetLabels(from.GetLabels())
	to.SetAnnotations(from.GetAnnotations())
	to.SetOwnerReferences(from.GetOwnerReferences())
	to.SetFinalizers(from.GetFinalizers())
}

// deletedWhileOut forgets a namespace's remnants, and returns an event for each that
// the store does not hold now, or that another object of the same name has replaced.
func (s *Store) deletedWhileOut(namespace string) (events []Event) {
	for _, r := range s.out[namespace] {
		if e, exists := s.entries[namespace+"/"+r.meta.Name]; exists {
			if o, _ := meta.Accessor(e.object); o.GetUID() == r.meta.UID {
				continue
			}
		}
		events = append(events, Event{DeletedWhileOut, r.object()})
	}
	delete(s.out, namespace)
	return events
}

// NamespaceDeleted announces the deletion of all that is remembered of a namespace which is out.
func (s *Store) NamespaceDeleted(namespace string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if events := s.deletedWhileOut(namespace); len(events) > 0 {
		s.announce(events)
	}
}

// NamespaceWithdrawn announces the withdrawal of a namespace that was asleep, if the store announces withdrawals.
func (s *Store) NamespaceWithdrawn(namespace string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.options.AnnounceWithdrawals && s.partition(namespace) == nil {
		for _, event := range s.deletedWhileOut(namespace) {
			s.emit(Event{WithdrawnWhileOut, event.Object})
		}
	}
}

// Forget drops what is remembered of a namespace which is out.
func (s *Store) Forget(namespace string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.out, namespace)
}

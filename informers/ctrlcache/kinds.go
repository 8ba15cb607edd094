package ctrlcache

import (
	"reflect"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/nsinformer/nsinformer/internal/informer"
)

type kind struct {
	informer   *informer.Informer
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

// kinds holds the latest informer of each kind, which the stock cache does not show without starting one.
type kinds struct {
	scheme *runtime.Scheme

	mu    sync.RWMutex
	byKey map[kindKey]*kind
}

func newKinds(scheme *runtime.Scheme) *kinds {
	return &kinds{scheme: scheme, byKey: map[kindKey]*kind{}}
}

// find returns nil for a kind that has no informer.
func (ks *kinds) find(key kindKey) *kind {
	ks.mu.RLock()
	defer ks.mu.RUnlock()
	return ks.byKey[key]
}

func (ks *kinds) remember(object runtime.Object, gvk schema.GroupVersionKind, k *kind) {
	item, list := ks.keys(object, gvk)
	ks.mu.Lock()
	defer ks.mu.Unlock()
	ks.byKey[item], ks.byKey[list] = k, k
}

func (ks *kinds) forget(object runtime.Object, gvk schema.GroupVersionKind) {
	item, list := ks.keys(object, gvk)
	ks.mu.Lock()
	defer ks.mu.Unlock()
	delete(ks.byKey, item)
	delete(ks.byKey, list)
}

func (ks *kinds) keys(object runtime.Object, gvk schema.GroupVersionKind) (item, list kindKey) {
	item = keyOf(object)
	list, listKind := item, gvk.GroupVersion().WithKind(gvk.Kind+"List")
	if !item.gvk.Empty() {
		list.gvk = listKind
	} else if typed, err := ks.scheme.New(listKind); err == nil {
		list = keyOf(typed)
	}
	return item, list
}

package ctrlcache

import (
	"reflect"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/nsinformer/nsinformer/internal/informer"
)

// A kind holds the informers that the stock cache has made so far for one kind. It is replaced, never changed.
type kind struct {
	namespaced bool
	// scoped follows the scope's namespaces or, for a cluster-scoped kind, the cluster. It is nil if there are only fixed ones.
	scoped *informer.Informer
	fixed  []fixedInformer
}

type fixedInformer struct {
	*informer.Informer
	namespace string
}

// checkList returns the error that a list must give in place of its result. A nil kind has no informer yet, and gives none.
func (k *kind) checkList(namespace string) error {
	switch {
	case k == nil:
		return nil
	case !k.namespaced:
		return k.scoped.CheckList("")
	case namespace == "" && len(k.fixed) > 0:
		// Tenants come and go, but a controller counts on the namespaces that its own code names.
		for _, f := range k.fixed {
			if err := f.CheckList(f.namespace); err != nil {
				return err
			}
		}
		return nil
	}
	for _, f := range k.fixed {
		if f.namespace == namespace {
			return f.CheckList(namespace)
		}
	}
	if k.scoped == nil {
		return k.fixed[0].CheckList(namespace) // says that the kind is cached only there
	}
	return k.scoped.CheckList(namespace)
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

// kinds holds the latest informers of each kind, which the stock cache does not show without starting one.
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

// remember adds an informer to a kind. fixed is its namespace, or "".
func (ks *kinds) remember(object runtime.Object, gvk schema.GroupVersionKind, namespaced bool, fixed string, added *informer.Informer) {
	item, list := ks.keys(object, gvk)
	ks.mu.Lock()
	defer ks.mu.Unlock()
	k := &kind{namespaced: namespaced}
	if old := ks.byKey[item]; old != nil {
		*k = *old
	}
	if fixed == "" {
		k.scoped = added
	} else {
		k.fixed = append(slices.Clone(k.fixed), fixedInformer{added, fixed})
	}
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

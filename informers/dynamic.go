package informers

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/dynamic/dynamiclister"
	clientinformers "k8s.io/client-go/informers"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/metadata/metadatainformer"
	"k8s.io/client-go/metadata/metadatalister"
	"k8s.io/client-go/tools/cache"

	"github.com/nsinformer/nsinformer/internal/generated"
	"github.com/nsinformer/nsinformer/internal/informer"
	"github.com/nsinformer/nsinformer/internal/listwatch"
)

// NewDynamicSharedInformerFactory returns client-go's dynamic factory, over the scope's namespaces.
// Discovery says which resources are cluster-scoped; those are watched once.
func NewDynamicSharedInformerFactory(scope *Scope, client dynamic.Interface, resync time.Duration, options ...Option) dynamicinformer.DynamicSharedInformerFactory {
	lister, unthrottled := generated.Unthrottled(client, dynamic.NewForConfigAndClient)
	return newDynamicFactory(scope, func(resource schema.GroupVersionResource) genericInformer {
		shared := NewInformer(scope, resource, func(namespace string) cache.ListerWatcher {
			return listwatch.Of(lister.Resource(resource).Namespace(namespace).List, client.Resource(resource).Namespace(namespace).Watch)
		}, resync, withClient(options, &unstructured.Unstructured{}, unthrottled)...)
		return genericInformer{shared, dynamiclister.NewRuntimeObjectShim(dynamiclister.New(shared.GetIndexer(), resource))}
	})
}

// NewMetadataSharedInformerFactory is [NewDynamicSharedInformerFactory] for objects' metadata alone.
func NewMetadataSharedInformerFactory(scope *Scope, client metadata.Interface, resync time.Duration, options ...Option) metadatainformer.SharedInformerFactory {
	lister, unthrottled := generated.Unthrottled(client, metadata.NewForConfigAndClient)
	return newDynamicFactory(scope, func(resource schema.GroupVersionResource) genericInformer {
		shared := NewInformer(scope, resource, func(namespace string) cache.ListerWatcher {
			return listwatch.Of(lister.Resource(resource).Namespace(namespace).List, client.Resource(resource).Namespace(namespace).Watch)
		}, resync, withClient(options, &metav1.PartialObjectMetadata{}, unthrottled)...)
		return genericInformer{shared, metadatalister.NewRuntimeObjectShim(metadatalister.New(shared.GetIndexer(), resource))}
	})
}

// withClient adds to a caller's options what the factory knows of its client.
func withClient(options []Option, example runtime.Object, unthrottled bool) []Option {
	return append(slices.Clip(options), func(o *informer.Options) { o.Example, o.Unthrottled = example, unthrottled })
}

// dynamicFactory leaves it to a stock factory to keep, start and wait for informers, but
// makes them itself. The dynamic and the metadata factory have the same methods.
type dynamicFactory struct {
	dynamicinformer.DynamicSharedInformerFactory
	scope  *Scope
	create func(schema.GroupVersionResource) genericInformer
}

const errUnseeded = listwatch.PublicError("nsinformer does not support this version of client-go: see the scope's status")

func newDynamicFactory(scope *Scope, create func(schema.GroupVersionResource) genericInformer) *dynamicFactory {
	return &dynamicFactory{dynamicinformer.NewDynamicSharedInformerFactory(dynamic.New(refusingClient(errUnseeded)), 0), scope, create}
}

func (f *dynamicFactory) ForResource(resource schema.GroupVersionResource) clientinformers.GenericInformer {
	made, err := generated.Seed(f.DynamicSharedInformerFactory, resource, func() clientinformers.GenericInformer { return f.create(resource) })
	if err != nil {
		f.scope.driver.SetProblem(nil, resource.GroupResource().String(), err)
		return f.DynamicSharedInformerFactory.ForResource(resource) // which makes no request, and never syncs
	}
	return made
}

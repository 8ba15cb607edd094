package informers

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/dynamic/dynamiclister"
	clientinformers "k8s.io/client-go/informers"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/metadata/metadatainformer"
	"k8s.io/client-go/metadata/metadatalister"
	"k8s.io/client-go/tools/cache"

	"github.com/nsinformer/nsinformer/internal/generated"
)

// NewDynamicSharedInformerFactory returns client-go's dynamic factory, over the scope's namespaces.
// Discovery says which resources are cluster-scoped; those are watched once.
func NewDynamicSharedInformerFactory(scope *Scope, client dynamic.Interface, resync time.Duration, options ...Option) dynamicinformer.DynamicSharedInformerFactory {
	return &dynamicFactory{dynamicinformer.NewDynamicSharedInformerFactory(nil, resync), func(resource schema.GroupVersionResource) genericInformer {
		informer := NewInformer(scope, resource, func(namespace string) cache.ListerWatcher {
			return listWatchOf(client.Resource(resource).Namespace(namespace))
		}, resync, options...)
		return genericInformer{informer, dynamiclister.NewRuntimeObjectShim(dynamiclister.New(informer.GetIndexer(), resource))}
	}}
}

// NewMetadataSharedInformerFactory is [NewDynamicSharedInformerFactory] for objects' metadata alone.
func NewMetadataSharedInformerFactory(scope *Scope, client metadata.Interface, resync time.Duration, options ...Option) metadatainformer.SharedInformerFactory {
	return &dynamicFactory{metadatainformer.NewSharedInformerFactory(nil, resync), func(resource schema.GroupVersionResource) genericInformer {
		informer := NewInformer(scope, resource, func(namespace string) cache.ListerWatcher {
			return listWatchOf(client.Resource(resource).Namespace(namespace))
		}, resync, options...)
		return genericInformer{informer, metadatalister.NewRuntimeObjectShim(metadatalister.New(informer.GetIndexer(), resource))}
	}}
}

// dynamicFactory leaves it to a stock factory, which has no client, to keep, start and
// wait for informers. The dynamic and the metadata factory have the same methods.
type dynamicFactory struct {
	dynamicinformer.DynamicSharedInformerFactory
	create func(schema.GroupVersionResource) genericInformer
}

func (f *dynamicFactory) ForResource(resource schema.GroupVersionResource) clientinformers.GenericInformer {
	return generated.Seed(f.DynamicSharedInformerFactory, resource, func() clientinformers.GenericInformer { return f.create(resource) })
}

func listWatchOf[List runtime.Object](client interface {
	List(context.Context, metav1.ListOptions) (List, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
},
) cache.ListerWatcher {
	return &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return client.List(ctx, options)
		},
		WatchFuncWithContext: client.Watch,
	}
}

package informers

import (
	"fmt"
	"net/http"
	"net/url"
	"reflect"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	clientinformers "k8s.io/client-go/informers"
	"k8s.io/client-go/informers/internalinterfaces"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/nsinformer/nsinformer/internal/generated"
	"github.com/nsinformer/nsinformer/internal/informer"
	"github.com/nsinformer/nsinformer/internal/listwatch"
)

// NewSharedInformerFactory returns client-go's factory for the built-in kinds, over
// the scope's namespaces. Cluster-scoped kinds are watched once.
//
// For an API group that client-go 0.34 does not have, call ForResource before the
// group's accessor. Without that its informers fail, and say so.
func NewSharedInformerFactory(scope *Scope, client kubernetes.Interface, resync time.Duration, options ...Option) clientinformers.SharedInformerFactory {
	f := &factory{scope: scope, client: client, options: collect(options)}
	f.SharedInformerFactory = clientinformers.NewSharedInformerFactoryWithOptions(kubernetes.New(refusingClient(errUnrouted)), resync,
		clientinformers.WithTransform(f.options.Transform), clientinformers.WithCustomResyncConfig(f.options.Resyncs))
	return f
}

// factory leaves it to the stock factory to keep, start and wait for informers, but makes them itself.
type factory struct {
	clientinformers.SharedInformerFactory
	scope   *Scope
	client  kubernetes.Interface
	options informer.Options
}

// router is the factory as the group accessors see it. What they pass as newFunc is known, and can be replaced.
type router struct{ *factory }

func (r router) InformerFor(object runtime.Object, _ internalinterfaces.NewInformerFunc) cache.SharedIndexInformer {
	return r.SharedInformerFactory.InformerFor(object, func(_ kubernetes.Interface, resync time.Duration) cache.SharedIndexInformer {
		return informer.New(r.scope.driver, typedSpec(object, generated.BuiltIn()[reflect.TypeOf(object)], r.client, resync, r.options, nil))
	})
}

// typedSpec describes the informer for one kind of a generated clientset. adopted is the generated factory, or nil.
func typedSpec(example runtime.Object, kind generated.Kind, clientset any, resync time.Duration, options informer.Options, adopted any) informer.Spec {
	client := kind.Client(clientset)
	options.Example, options.Unthrottled = reflect.New(reflect.TypeOf(example).Elem()).Interface().(runtime.Object), client.Unthrottled()
	spec := informer.Spec{
		Options: options, Resource: client.Resource.GroupResource(), ListWatch: client.ListWatch, Unavailable: unavailable,
		Namespaced: func() (bool, error) { return kind.Namespaced, nil },
		Relay:      cache.SharedIndexInformerOptions{ResyncPeriod: resync},
	}
	if adopted != nil {
		generated.Identify(&spec.Relay, adopted, client.Resource)
	}
	return spec
}

// InformerFor uses a caller's newFunc only where a cluster-wide watch is right, as there is no
// telling what it watches. Otherwise the informer makes no request, never syncs, and says why.
func (f *factory) InformerFor(object runtime.Object, newFunc internalinterfaces.NewInformerFunc) cache.SharedIndexInformer {
	return f.SharedInformerFactory.InformerFor(object, func(_ kubernetes.Interface, resync time.Duration) cache.SharedIndexInformer {
		if kind, known := generated.BuiltIn()[reflect.TypeOf(object)]; f.scope.ClusterWide() || known && !kind.Namespaced {
			return newFunc(f.client, resync)
		}
		const refusal = listwatch.PublicError("InformerFor cannot confine a newFunc to the scope's namespaces: use the factory's accessors or informers.NewInformer")
		f.scope.driver.SetProblem(nil, fmt.Sprintf("%T", object), refusal)
		return cache.NewSharedIndexInformer(&cache.ListWatch{
			ListFunc:  func(metav1.ListOptions) (runtime.Object, error) { return nil, refusal },
			WatchFunc: func(metav1.ListOptions) (watch.Interface, error) { return nil, refusal },
		}, object, resync, cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc})
	})
}

func (f *factory) ForResource(resource schema.GroupVersionResource) (clientinformers.GenericInformer, error) {
	object, _ := generated.BuiltInFor(resource)
	if object == nil {
		return nil, fmt.Errorf("no informer found for %v", resource)
	}
	shared := router{f}.InformerFor(object, nil)
	return genericInformer{shared, cache.NewGenericLister(shared.GetIndexer(), resource.GroupResource())}, nil
}

type genericInformer struct {
	informer cache.SharedIndexInformer
	lister   cache.GenericLister
}

func (g genericInformer) Informer() cache.SharedIndexInformer { return g.informer }
func (g genericInformer) Lister() cache.GenericLister         { return g.lister }

const errUnrouted = listwatch.PublicError("nsinformer cannot route this API group's accessor: call the factory's ForResource for the resource first")

// refusingClient is what a stock factory gets. It would use that only for an informer that we could not
// make in its place, such as that of an accessor which a newer client-go has added: for a cluster-wide watch.
func refusingClient(why error) *rest.RESTClient {
	content := rest.ClientContentConfig{
		GroupVersion: schema.GroupVersion{Version: "v1"},
		Negotiator:   runtime.NewClientNegotiator(scheme.Codecs.WithoutConversion(), schema.GroupVersion{}),
	}
	client, _ := rest.NewRESTClient(&url.URL{}, "", content, nil, &http.Client{Transport: refuse{why}}) // cannot fail
	return client
}

type refuse struct{ why error }

func (r refuse) RoundTrip(*http.Request) (*http.Response, error) { return nil, r.why }

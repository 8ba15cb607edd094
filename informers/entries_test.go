package informers_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	clientinformers "k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	ctrl "sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsinformer/nsinformer/informers"
	"github.com/nsinformer/nsinformer/informers/ctrlcache"
	"github.com/nsinformer/nsinformer/internal/generated"
)

// A request says what informer an entry point should build.
type request struct {
	scope     *informers.Scope
	config    *rest.Config
	resource  schema.GroupVersionResource
	selector  string
	name      string // if set, the only one that is selected
	transform cache.TransformFunc
}

func (r request) tweak(options *metav1.ListOptions) {
	options.LabelSelector, options.FieldSelector = r.selector, r.fields().String()
}

func (r request) fields() fields.Selector {
	if r.name == "" {
		return fields.Everything()
	}
	return fields.OneTermEqualSelector("metadata.name", r.name)
}

func (r request) options() []informers.Option {
	return []informers.Option{informers.WithTweakListOptions(r.tweak), informers.WithTransform(r.transform)}
}

// A subject is an informer with the means that its entry point has to run it.
type subject struct {
	cache.SharedIndexInformer
	run func(context.Context) // returns once it has shut down
}

// start runs the subject until the test ends, or until the returned function is called.
func (s subject) start(t testing.TB) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var wg sync.WaitGroup
	wg.Go(func() { s.run(ctx) })
	stop = func() { cancel(); wg.Wait() }
	t.Cleanup(stop)
	return stop
}

func ofFactory(factory interface {
	Start(<-chan struct{})
	Shutdown()
}, informer clientinformers.GenericInformer,
) subject {
	return subject{informer.Informer(), func(ctx context.Context) {
		factory.Start(ctx.Done())
		<-ctx.Done()
		factory.Shutdown()
	}}
}

func ofTypedFactory(t testing.TB, factory clientinformers.SharedInformerFactory, r request) subject {
	informer, err := factory.ForResource(r.resource)
	require.NoError(t, err)
	return ofFactory(factory, informer)
}

func stockFactory(r request) clientinformers.SharedInformerFactory {
	return clientinformers.NewSharedInformerFactoryWithOptions(kubernetes.NewForConfigOrDie(r.config), time.Hour,
		clientinformers.WithTweakListOptions(r.tweak), clientinformers.WithTransform(r.transform))
}

func ofControllerRuntime(shape func(typed client.Object, gvk schema.GroupVersionKind) client.Object) entry {
	return func(t testing.TB, r request) subject {
		typed, _ := generated.BuiltInFor(r.resource)
		gvk := r.resource.GroupVersion().WithKind(map[string]string{"configmaps": "ConfigMap", "secrets": "Secret", "nodes": "Node"}[r.resource.Resource])
		object := shape(typed.(client.Object), gvk)
		selector, err := labels.Parse(r.selector)
		require.NoError(t, err)
		c, err := ctrlcache.New(r.scope, object)(r.config, ctrl.Options{DefaultLabelSelector: selector, DefaultFieldSelector: r.fields(), DefaultTransform: r.transform})
		require.NoError(t, err)
		informer, err := c.GetInformer(t.Context(), object)
		require.NoError(t, err)
		return subject{informer.(cache.SharedIndexInformer), func(ctx context.Context) { assert.NoError(t, c.Start(ctx)) }}
	}
}

type entry func(testing.TB, request) subject

// entries are all the ways to get one of our informers.
var entries = map[string]entry{
	"typed": func(t testing.TB, r request) subject {
		return ofTypedFactory(t, informers.NewSharedInformerFactory(r.scope, kubernetes.NewForConfigOrDie(r.config), time.Hour, r.options()...), r)
	},
	"adopted": func(t testing.TB, r request) subject {
		factory := stockFactory(r) // it comes from the same generator as a CRD's
		object, _ := generated.BuiltInFor(r.resource)
		require.NoError(t, informers.Adopt(r.scope, factory, object))
		return ofTypedFactory(t, factory, r)
	},
	"dynamic": func(_ testing.TB, r request) subject {
		factory := informers.NewDynamicSharedInformerFactory(r.scope, dynamic.NewForConfigOrDie(r.config), time.Hour, r.options()...)
		return ofFactory(factory, factory.ForResource(r.resource))
	},
	"metadata": func(_ testing.TB, r request) subject {
		factory := informers.NewMetadataSharedInformerFactory(r.scope, metadata.NewForConfigOrDie(r.config), time.Hour, r.options()...)
		return ofFactory(factory, factory.ForResource(r.resource))
	},
	"standalone": func(_ testing.TB, r request) subject {
		core := kubernetes.NewForConfigOrDie(r.config).CoreV1().RESTClient()
		informer := informers.NewInformer(r.scope, r.resource, func(namespace string) cache.ListerWatcher {
			return cache.NewListWatchFromClient(core, r.resource.Resource, namespace, r.fields())
		}, time.Hour, r.options()...)
		return subject{informer, informer.RunWithContext}
	},
	"ctrlcache": ofControllerRuntime(func(typed client.Object, _ schema.GroupVersionKind) client.Object { return typed }),
	"ctrlcache unstructured": ofControllerRuntime(func(_ client.Object, gvk schema.GroupVersionKind) client.Object {
		object := &unstructured.Unstructured{}
		object.SetGroupVersionKind(gvk)
		return object
	}),
	"ctrlcache metadata": ofControllerRuntime(func(_ client.Object, gvk schema.GroupVersionKind) client.Object {
		object := &metav1.PartialObjectMetadata{}
		object.SetGroupVersionKind(gvk)
		return object
	}),
}

// eachEntry runs a test through every entry point. They mostly wait, so they all run at once.
func eachEntry(t *testing.T, entries map[string]entry, test func(*testing.T, entry)) {
	t.Parallel()
	var wg sync.WaitGroup
	for name, build := range entries {
		wg.Go(func() { t.Run(name, func(t *testing.T) { test(t, build) }) })
	}
	wg.Wait()
}

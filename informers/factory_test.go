package informers_test

import (
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	dynamicfake "k8s.io/client-go/dynamic/fake"
	clientinformers "k8s.io/client-go/informers"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/kubernetes/scheme"
	metadatafake "k8s.io/client-go/metadata/fake"
	"k8s.io/client-go/tools/cache"

	"github.com/nsinformer/nsinformer/informers"
	"github.com/nsinformer/nsinformer/internal/dev/testbed"
	"github.com/nsinformer/nsinformer/internal/generated"
	"github.com/nsinformer/nsinformer/namespaces"
)

func fakeScope(t *testing.T) *informers.Scope {
	return newScope(t, nil, namespaces.Static("a", "b"), informers.ScopeOptions{})
}

func fakeObjects() []runtime.Object {
	return []runtime.Object{configMap("a", "one", "1"), configMap("b", "two", "1"), configMap("c", "three", "1")}
}

// start starts a factory, which is shut down when the test ends.
func start(t *testing.T, factory interface {
	Start(<-chan struct{})
	Shutdown()
},
) {
	factory.Start(t.Context().Done())
	t.Cleanup(factory.Shutdown)
}

// accessors calls every chain like factory.Apps().V1().Deployments().Informer() that this client-go has.
func accessors(from reflect.Value, path string, visit func(path string, informer cache.SharedIndexInformer)) {
	if get := from.MethodByName("Informer"); get.IsValid() {
		visit(path, get.Call(nil)[0].Interface().(cache.SharedIndexInformer))
		return
	}
	for i := range from.NumMethod() {
		if method := from.Method(i).Type(); method.NumIn() == 0 && method.NumOut() == 1 && strings.HasPrefix(method.Out(0).PkgPath(), "k8s.io/client-go/informers/") {
			accessors(from.Method(i).Call(nil)[0], path+"."+from.Type().Method(i).Name, visit)
		}
	}
}

// A method that a newer client-go adds to the factory bypasses ours. It must never reach the client.
func TestEveryAccessorIsConfinedOrFailsLoudly(t *testing.T) {
	t.Parallel()
	scope, client := fakeScope(t), fake.NewClientset()
	factory := informers.NewSharedInformerFactory(scope, client, 0)
	var routed []interface{ HasSynced() bool }
	unrouted := map[string]*journal{}
	accessors(reflect.ValueOf(&factory).Elem(), "", func(path string, informer cache.SharedIndexInformer) {
		if strings.Contains(reflect.TypeOf(informer.GetStore()).Elem().PkgPath(), "nsinformer") {
			routed = append(routed, informer)
			return
		}
		assert.True(t, strings.HasPrefix(path, ".Lifecycle."), "%s is not routed, and the docs do not say so", path)
		failures := &journal{}
		unrouted[path] = failures
		require.NoError(t, informer.SetWatchErrorHandler(func(_ *cache.Reflector, err error) { failures.add(err.Error()) }))
	})
	start(t, factory)
	require.Greater(t, len(routed), 100)
	awaitSync(t, routed...)
	for path, failures := range unrouted {
		testbed.Eventually(t, func(c *assert.CollectT) { assert.Contains(c, strings.Join(failures.all(), ""), "ForResource", path) })
	}
	for _, action := range client.Actions() {
		object, kind := generated.BuiltInFor(action.GetResource())
		require.NotNil(t, object, "ForResource does not know %v", action.GetResource())
		assert.Equal(t, kind.Namespaced, action.GetNamespace() != "", action)
	}
}

// A method that a newer client-go adds to the informer must not report a success that we would not honour.
func TestEverySetterIsOursOrFails(t *testing.T) {
	known := []string{"SetTransform", "SetWatchErrorHandler", "SetWatchErrorHandlerWithContext"}
	informer := informers.NewSharedInformerFactory(fakeScope(t), fake.NewClientset(), 0).Core().V1().Pods().Informer()
	value, setters := reflect.ValueOf(&informer).Elem(), 0
	for i := range value.NumMethod() {
		if name := value.Type().Method(i).Name; strings.HasPrefix(name, "Set") {
			setters++
			err := value.Method(i).Call([]reflect.Value{reflect.Zero(value.Method(i).Type().In(0))})[0]
			if err.IsNil() {
				assert.Contains(t, known, name)
			} else {
				assert.NotContains(t, known, name)
			}
		}
	}
	assert.GreaterOrEqual(t, setters, len(known))
}

func TestFakeClients(t *testing.T) {
	t.Parallel()
	scope, client := fakeScope(t), fake.NewClientset(fakeObjects()...)
	partial := metadatafake.NewTestScheme()
	require.NoError(t, metav1.AddMetaToScheme(partial))
	var partials []runtime.Object
	for _, object := range fakeObjects() {
		partials = append(partials, &metav1.PartialObjectMetadata{
			TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"}, ObjectMeta: object.(*corev1.ConfigMap).ObjectMeta,
		})
	}
	typed := informers.NewSharedInformerFactory(scope, client, 0)
	dynamic := informers.NewDynamicSharedInformerFactory(scope, dynamicfake.NewSimpleDynamicClient(scheme.Scheme, fakeObjects()...), 0)
	metadata := informers.NewMetadataSharedInformerFactory(scope, metadatafake.NewSimpleMetadataClient(partial, partials...), 0)
	generic, err := typed.ForResource(configMaps)
	require.NoError(t, err)
	all := []clientinformers.GenericInformer{generic, dynamic.ForResource(configMaps), metadata.ForResource(configMaps)}
	assert.Same(t, all[1].Informer(), dynamic.ForResource(configMaps).Informer())
	start(t, typed)
	start(t, dynamic)
	start(t, metadata)
	assert.True(t, typed.WaitForCacheSync(t.Context().Done())[reflect.TypeFor[*corev1.ConfigMap]()])
	assert.True(t, dynamic.WaitForCacheSync(t.Context().Done())[configMaps])
	assert.True(t, metadata.WaitForCacheSync(t.Context().Done())[configMaps])

	for _, informer := range all {
		objects, err := informer.Lister().List(labels.Everything())
		require.NoError(t, err)
		assert.Len(t, objects, 2)
		_, err = informer.Lister().ByNamespace("b").Get("two")
		assert.NoError(t, err)
	}
	put(t, client, "a", "four", "1") // a fake's watch misses what came before it, so it must be open by now
	awaitKeys(t, typed.Core().V1().ConfigMaps().Informer(), "a/one", "b/two", "a/four")
	_, err = typed.ForResource(corev1.SchemeGroupVersion.WithResource("unicorns"))
	assert.ErrorContains(t, err, "unicorns")
}

func TestCustomResync(t *testing.T) {
	t.Parallel()
	factory := informers.NewSharedInformerFactory(fakeScope(t), fake.NewClientset(fakeObjects()...), 0,
		informers.WithCustomResyncConfig(map[metav1.Object]time.Duration{&corev1.ConfigMap{}: time.Second}))
	events := watchEvents(t, factory.Core().V1().ConfigMaps().Informer())
	start(t, factory)
	testbed.Eventually(t, func(c *assert.CollectT) { assert.Contains(c, events.all(), "resync b/two=1") })
}

func TestInformerForCannotBreakOut(t *testing.T) {
	t.Parallel()
	scope, client := fakeScope(t), fake.NewClientset()
	factory := informers.NewSharedInformerFactory(scope, client, 0)
	pods := factory.InformerFor(&corev1.Pod{}, func(client kubernetes.Interface, resync time.Duration) cache.SharedIndexInformer {
		return coreinformers.NewPodInformer(client, metav1.NamespaceAll, resync, nil)
	})
	nodes := factory.InformerFor(&corev1.Node{}, func(client kubernetes.Interface, resync time.Duration) cache.SharedIndexInformer {
		return coreinformers.NewNodeInformer(client, resync, nil)
	})
	start(t, factory)
	awaitSync(t, nodes)
	assert.False(t, pods.HasSynced())
	assert.Contains(t, strings.Join(scope.Status().Problems, ""), "informers.NewInformer")
	for _, action := range client.Actions() {
		assert.Equal(t, "nodes", action.GetResource().Resource)
	}
}

func TestAdoptRefusesWhatItCannotKeep(t *testing.T) {
	scope, client := fakeScope(t), fake.NewClientset()
	used := clientinformers.NewSharedInformerFactory(client, 0)
	used.Core().V1().Pods().Informer()
	assert.ErrorContains(t, informers.Adopt(scope, used, &corev1.Pod{}), "already has informers")
	limited := clientinformers.NewSharedInformerFactoryWithOptions(client, 0, clientinformers.WithNamespace("a"))
	assert.ErrorContains(t, informers.Adopt(scope, limited, &corev1.Pod{}), `namespace "a"`)
	assert.ErrorContains(t, informers.Adopt(scope, clientinformers.NewSharedInformerFactory(client, 0), &metav1.Status{}), "cannot list and watch")
}

func TestKindLeftOutOfAdoptMakesNoRequest(t *testing.T) {
	t.Parallel()
	user := newUser(t)
	config := user.Config()
	scope := newScope(t, config, namespaces.Static(user.Bound()), informers.ScopeOptions{})
	factory := stockFactory(request{config: config})
	require.NoError(t, informers.Adopt(scope, factory, &corev1.ConfigMap{}))
	var failure atomic.Pointer[error]
	require.NoError(t, factory.Core().V1().Secrets().Informer().SetWatchErrorHandler(func(_ *cache.Reflector, err error) { failure.Store(&err) }))
	start(t, factory)
	testbed.Eventually(t, func(c *assert.CollectT) {
		require.NotNil(c, failure.Load())
		assert.ErrorContains(c, *failure.Load(), "informers.Adopt")
	})
	assert.Empty(t, user.Requests("secrets"))
}

func TestCustomResyncOfOtherFactories(t *testing.T) {
	t.Parallel()
	scope := fakeScope(t)
	factory := informers.NewDynamicSharedInformerFactory(scope, dynamicfake.NewSimpleDynamicClient(scheme.Scheme, fakeObjects()...), 0,
		informers.WithCustomResyncConfig(map[metav1.Object]time.Duration{&corev1.ConfigMap{}: time.Second, &metav1.PartialObjectMetadata{}: time.Second}))
	events := watchEvents(t, factory.ForResource(configMaps).Informer())
	start(t, factory)
	testbed.Eventually(t, func(c *assert.CollectT) { assert.Contains(c, events.all(), "resync b/two=1") })
	assert.Contains(t, strings.Join(scope.Status().Problems, ""), "the key names no kind")
}

package informers_test

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr/funcr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/nsinformer/nsinformer/informers"
	"github.com/nsinformer/nsinformer/namespaces"
)

// A bench is a scope over namespaces a and b of a simulation, in which every resource has one object, x.
type bench struct {
	*testing.T
	*simulation
	set *namespaces.Set
	// report passes a change to the scope as if the set had made it.
	report func(namespaces.Change)
	scope  *informers.Scope
	client kubernetes.Interface
	logs   *journal
	// shutDown ends the scope.
	shutDown context.CancelFunc
}

func onBench(t *testing.T, options informers.ScopeOptions, test func(*bench)) {
	synctest.Test(t, func(t *testing.T) {
		b := &bench{T: t, simulation: newSimulation(0), set: namespaces.NewSet("a", "b"), logs: &journal{}}
		for _, namespace := range tenants {
			for _, resource := range simulated {
				b.write(place{namespace, resource}, "x", watch.Added)
			}
		}
		ctx := klog.NewContext(t.Context(), funcr.New(func(_, line string) { b.logs.add(line) }, funcr.Options{}))
		ctx, b.shutDown = context.WithCancel(ctx)
		defer b.shutDown()
		config := b.config()
		var err error
		b.scope, err = informers.NewScope(ctx, config, tap{b.set, &b.report}, options)
		require.NoError(t, err)
		synctest.Wait()
		b.client = kubernetes.NewForConfigOrDie(config)
		test(b)
	})
}

func (b *bench) start(resource string) cache.SharedIndexInformer {
	informer := b.informer(b.scope, resource)
	run(b, informer)
	synctest.Wait()
	return informer
}

func (b *bench) startOptional(resource string) cache.SharedIndexInformer {
	informer := b.informer(b.scope, resource)
	require.NoError(b, b.scope.Optional(informer))
	run(b, informer)
	synctest.Wait()
	return informer
}

func pass(period time.Duration) {
	time.Sleep(period)
	synctest.Wait()
}

// remove sends a write through the fence.
func (b *bench) remove(at place) error {
	return b.client.CoreV1().RESTClient().Delete().Namespace(at.namespace).Resource(at.resource).Name("x").Do(b.Context()).Error()
}

func (b *bench) fenced(namespace string) bool { return b.remove(place{namespace, "services"}) != nil }

func (b *bench) shows(informer cache.SharedInformer, keys ...string) {
	b.Helper()
	assert.ElementsMatch(b, keys, informer.GetStore().ListKeys())
}

func (b *bench) is(namespace string, state informers.State, reason informers.Reason) informers.NamespaceStatus {
	b.Helper()
	status := b.scope.NamespaceStatus(namespace)
	assert.Equal(b, fmt.Sprint(state, "/", reason), fmt.Sprint(status.State, "/", status.Reason), status.Message)
	return status
}

// A tap is a Source that lends its consumer's report function to a test.
type tap struct {
	namespaces.Source
	report *func(namespaces.Change)
}

func (t tap) Watch(ctx context.Context, report func(namespaces.Change)) {
	*t.report = report
	t.Source.Watch(ctx, report)
}

// get returns how a lister's Get ends: "found", "not found" or "unavailable".
func (b *bench) get(informer cache.SharedInformer, key string) string {
	b.Helper()
	_, exists, err := informer.GetStore().GetByKey(key)
	if err != nil {
		require.ErrorAs(b, err, new(*informers.UnavailableError))
		return "unavailable"
	}
	return map[bool]string{true: "found", false: "not found"}[exists]
}

// list is a generated lister's List in one namespace.
func (b *bench) list(informer cache.SharedIndexInformer, namespace string) []runtime.Object {
	objects, err := cache.NewGenericLister(informer.GetIndexer(), schema.GroupResource{}).ByNamespace(namespace).List(labels.Everything())
	require.NoError(b, err)
	return objects
}

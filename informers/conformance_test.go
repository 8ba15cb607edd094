package informers_test

import (
	"context"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/nsinformer/nsinformer/informers"
	"github.com/nsinformer/nsinformer/internal/dev/testbed"
	"github.com/nsinformer/nsinformer/namespaces"
)

// A world is two namespaces with one ConfigMap each, which a selector tells from all others.
type world struct {
	request
	admin kubernetes.Interface
	a, b  string
	build entry
}

// conform runs a test on client-go's own informer, on ours with All, and through each entry point.
func conform(t *testing.T, test func(*testing.T, *world)) {
	subjects := maps.Clone(entries)
	subjects["client-go"] = func(t testing.TB, r request) subject { return ofTypedFactory(t, stockFactory(r), r) }
	subjects["all"] = entries["typed"]
	eachEntry(t, subjects, func(t *testing.T, build entry) {
		user := newUser(t)
		w := &world{admin: user.Plane.Admin, a: user.Bound(), b: user.Bound(), build: build}
		source := namespaces.Static(w.a, w.b)
		if strings.HasSuffix(t.Name(), "/client-go") || strings.HasSuffix(t.Name(), "/all") {
			user.GrantRules("", testbed.Rule("", "configmaps", "list,watch"))
			source = namespaces.All()
		}
		w.request = request{config: user.Config(), resource: configMaps, selector: "world=" + w.a}
		w.scope = newScope(t, w.config, source, informers.ScopeOptions{})
		w.put(t, w.a, "one", "1")
		w.put(t, w.b, "two", "1")
		put(t, w.admin, w.a, "unselected", "1")
		// client-go's first list may come from the server's cache, so that must have caught up.
		testbed.Eventually(t, func(c *assert.CollectT) {
			list, err := w.admin.CoreV1().ConfigMaps("").List(t.Context(), metav1.ListOptions{ResourceVersion: "0", LabelSelector: w.selector})
			require.NoError(c, err)
			assert.Len(c, list.Items, 2)
		})
		test(t, w)
	})
}

func (w *world) put(t *testing.T, namespace, name, value string) (version uint64) {
	object := configMap(namespace, name, value)
	object.Labels["world"] = w.a
	client := w.admin.CoreV1().ConfigMaps(namespace)
	stored, err := client.Update(t.Context(), object, metav1.UpdateOptions{})
	if apierrors.IsNotFound(err) {
		stored, err = client.Create(t.Context(), object, metav1.CreateOptions{})
	}
	require.NoError(t, err)
	version, err = strconv.ParseUint(stored.ResourceVersion, 10, 64)
	require.NoError(t, err)
	return version
}

func (w *world) informer(t *testing.T) subject { return w.build(t, w.request) }

func valueOf(obj any) string { return obj.(metav1.Object).GetLabels()["value"] }

func byValue(obj any) ([]string, error) { return []string{valueOf(obj)}, nil }

func TestConformanceEvents(t *testing.T) {
	conform(t, func(t *testing.T, w *world) {
		informer := w.informer(t)
		early := &journal{}
		registration, err := informer.AddEventHandler(early)
		require.NoError(t, err)
		assert.False(t, informer.HasSynced() || registration.HasSynced() || informer.GetController().HasSynced())
		stop := informer.start(t)
		awaitSync(t, registration, informer, informer.GetController())
		want := []string{"initial " + w.a + "/one=1", "initial " + w.b + "/two=1"}
		assert.ElementsMatch(t, want, early.all(), "a synced registration has had the initial list")

		w.put(t, w.a, "three", "1")
		w.put(t, w.a, "three", "2")
		require.NoError(t, w.admin.CoreV1().ConfigMaps(w.a).Delete(t.Context(), "one", metav1.DeleteOptions{}))
		want = append(want, "add "+w.a+"/three=1", "update "+w.a+"/three=2", "delete "+w.a+"/one=1")
		early.await(t, want...)
		assert.Equal(t, want[2:], early.all()[2:], "events of one namespace keep their order")

		late := watchEvents(t, informer)
		require.NoError(t, informer.RemoveEventHandler(registration))
		w.put(t, w.b, "two", "2")
		late.await(t, "initial "+w.a+"/three=2", "initial "+w.b+"/two=1", "update "+w.b+"/two=2")
		assert.Len(t, early.all(), len(want), "a removed handler hears no more")

		assert.Error(t, informer.SetTransform(nil))
		assert.Error(t, informer.SetWatchErrorHandler(func(*cache.Reflector, error) {}))
		assert.False(t, informer.IsStopped())
		stop()
		assert.True(t, informer.IsStopped())
		assert.True(t, informer.HasSynced())
		assert.Len(t, late.all(), 3, "stopping sends no tombstones")
		assert.Len(t, informer.GetStore().List(), 2, "nor empties the cache")
		_, err = informer.AddEventHandler(late)
		assert.Error(t, err)
		assert.Error(t, informer.AddIndexers(cache.Indexers{"value": byValue}))
	})
}

func TestConformanceReads(t *testing.T) {
	conform(t, func(t *testing.T, w *world) {
		informer := w.informer(t)
		require.NoError(t, informer.AddIndexers(cache.Indexers{"early": byValue}))
		informer.start(t)
		awaitSync(t, informer)
		require.NoError(t, informer.AddIndexers(cache.Indexers{"late": byValue}))
		require.Error(t, informer.AddIndexers(cache.Indexers{"late": byValue}))
		indexer := informer.GetIndexer()
		lister := cache.NewGenericLister(indexer, configMaps.GroupResource())

		all, err := lister.List(labels.Everything())
		require.NoError(t, err)
		assert.Len(t, all, 2)
		inA, err := lister.ByNamespace(w.a).List(labels.Everything())
		require.NoError(t, err)
		one, err := lister.ByNamespace(w.a).Get("one")
		require.NoError(t, err)
		assert.Equal(t, []runtime.Object{one}, inA)
		_, err = lister.ByNamespace(w.b).Get("one")
		assert.True(t, apierrors.IsNotFound(err), err)
		_, err = lister.ByNamespace("elsewhere").Get("one")
		assert.Equal(t, w.scope.ClusterWide(), apierrors.IsNotFound(err), "only what is watched can be called missing: %v", err)
		assert.ElementsMatch(t, []string{w.a, w.b}, indexer.ListIndexFuncValues(cache.NamespaceIndex))
		keys, err := indexer.IndexKeys(cache.NamespaceIndex, w.b)
		require.NoError(t, err)
		assert.Equal(t, []string{w.b + "/two"}, keys)
		_, err = indexer.ByIndex("unknown", "1")
		require.Error(t, err)

		for _, index := range []string{"early", "late"} {
			alike, err := indexer.Index(index, one)
			require.NoError(t, err)
			assert.ElementsMatch(t, indexer.List(), alike)
		}
		inBoth := []uint64{w.put(t, w.a, "one", "2"), w.put(t, w.b, "two", "3")}
		testbed.Eventually(t, func(c *assert.CollectT) {
			assert.ElementsMatch(c, []string{"2", "3"}, indexer.ListIndexFuncValues("early"))
			assert.ElementsMatch(c, []string{"2", "3"}, indexer.ListIndexFuncValues("late"))
			version, err := strconv.ParseUint(informer.LastSyncResourceVersion(), 10, 64)
			require.NoError(c, err)
			assert.GreaterOrEqual(c, version, inBoth[0])
		})
	})
}

func TestConformanceTransformChangesTypeOnce(t *testing.T) {
	type summary struct{ metav1.ObjectMeta } // no runtime.Object
	conform(t, func(t *testing.T, w *world) {
		w.transform = func(obj any) (any, error) {
			o, err := meta.Accessor(obj)
			if _, again := obj.(*summary); again && strings.HasSuffix(t.Name(), "/client-go") {
				return obj, nil // it asks that transforms be idempotent, and needs that for streaming lists
			}
			return &summary{metav1.ObjectMeta{
				Namespace: o.GetNamespace(), Name: o.GetName(), ResourceVersion: o.GetResourceVersion(),
				Labels: map[string]string{"value": valueOf(o) + "t"},
			}}, err
		}
		informer := w.informer(t)
		events := watchEvents(t, informer)
		informer.start(t)
		awaitSync(t, informer)
		w.put(t, w.a, "one", "2")
		require.NoError(t, w.admin.CoreV1().ConfigMaps(w.b).Delete(t.Context(), "two", metav1.DeleteOptions{}))
		events.await(t, "initial "+w.a+"/one=1t", "initial "+w.b+"/two=1t", "update "+w.a+"/one=2t", "delete "+w.b+"/two=1t")
		assert.IsType(t, &summary{}, informer.GetStore().List()[0])
	})
}

func TestConformanceResync(t *testing.T) {
	conform(t, func(t *testing.T, w *world) {
		informer := w.informer(t)
		resynced, plain := &journal{}, &journal{}
		_, err := informer.AddEventHandlerWithResyncPeriod(resynced, time.Second)
		require.NoError(t, err)
		_, err = informer.AddEventHandlerWithResyncPeriod(plain, 0)
		require.NoError(t, err)
		informer.start(t)
		testbed.Eventually(t, func(c *assert.CollectT) {
			assert.Subset(c, resynced.all(), []string{"resync " + w.a + "/one=1", "resync " + w.b + "/two=1"})
		})
		plain.await(t, "initial "+w.a+"/one=1", "initial "+w.b+"/two=1")
	})
}

func TestConformanceStoreWrites(t *testing.T) {
	conform(t, func(t *testing.T, w *world) {
		informer := w.informer(t)
		require.NoError(t, informer.AddIndexers(cache.Indexers{"value": byValue}))
		indexer := informer.GetIndexer()
		require.NoError(t, indexer.Add(configMap("seeded", "one", "0")))
		seeded, err := indexer.ByIndex(cache.NamespaceIndex, "seeded")
		require.NoError(t, err)
		assert.Len(t, seeded, 1, "tests can seed an informer that has not run")

		informer.start(t)
		awaitSync(t, informer)
		assert.ElementsMatch(t, []string{w.a + "/one", w.b + "/two"}, indexer.ListKeys())
		events := watchEvents(t, informer)
		require.NoError(t, informer.GetStore().Update(configMap(w.a, "one", "written")))
		keys, err := indexer.IndexKeys("value", "written")
		require.NoError(t, err)
		assert.Equal(t, []string{w.a + "/one"}, keys)

		w.put(t, w.a, "one", "2")
		events.await(t, "initial "+w.a+"/one=1", "initial "+w.b+"/two=1", "update "+w.a+"/one=2")
		assert.ElementsMatch(t, []string{"1", "2"}, indexer.ListIndexFuncValues("value"))
	})
}

func TestConformanceHandlerIsNeverConcurrent(t *testing.T) {
	conform(t, func(t *testing.T, w *world) {
		informer := w.informer(t)
		calls, done := 0, atomic.Bool{} // the race detector guards calls
		_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: func(obj any) {
			_, exists, err := informer.GetStore().Get(obj)
			assert.True(t, exists && err == nil, "a handler can read what it is told of")
			calls++
			done.Store(calls == 12)
		}})
		require.NoError(t, err)
		informer.start(t)
		for i := range 10 {
			w.put(t, []string{w.a, w.b}[i%2], "more-"+strconv.Itoa(i), "1")
		}
		testbed.Eventually(t, func(c *assert.CollectT) { assert.True(c, done.Load()) })
	})
}

func TestConformanceWatchErrorHandler(t *testing.T) {
	conform(t, func(t *testing.T, w *world) {
		var failing atomic.Bool
		failing.Store(true)
		w.config.Wrap(func(next http.RoundTripper) http.RoundTripper {
			return testbed.RoundTripper(func(r *http.Request) (*http.Response, error) {
				if failing.Load() && strings.HasSuffix(r.URL.Path, "/configmaps") {
					return respond(http.StatusServiceUnavailable), nil
				}
				return next.RoundTrip(r)
			})
		})
		informer := w.informer(t)
		require.NoError(t, informer.SetWatchErrorHandlerWithContext(func(ctx context.Context, r *cache.Reflector, err error) {
			cache.DefaultWatchErrorHandler(ctx, r, err)
			assert.True(t, apierrors.IsServiceUnavailable(err) || ctx.Err() != nil, err)
			failing.Store(false)
		}))
		informer.start(t)
		awaitSync(t, informer)
		assert.False(t, failing.Load())
	})
}

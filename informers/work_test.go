package informers_test

import (
	"context"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/nsinformer/nsinformer/informers"
	"github.com/nsinformer/nsinformer/namespaces"
)

func (b *bench) reconciles(namespace string) (ran bool) {
	assert.NoError(b, b.scope.Reconcile(b.Context(), namespace, func(context.Context) error { ran = true; return nil }))
	return ran
}

func TestReconcileDropsOnlyWorkWhoseOwnNamespaceIsOut(t *testing.T) {
	onBench(t, informers.ScopeOptions{}, func(b *bench) {
		assert.True(b, b.reconciles("a"), "it may be what starts the first informer")
		b.start("configmaps")
		b.set.Remove("b")
		assert.Equal(b, []bool{true, false, false, true}, []bool{b.reconciles("a"), b.reconciles("b"), b.reconciles("c"), b.reconciles("")})
		err := b.scope.Reconcile(b.Context(), "a", func(context.Context) error { return b.remove(place{"b", "pods"}) })
		assert.ErrorAs(b, err, new(*informers.FencedError), "an error about another namespace is retried")
	})
}

func TestNamespaceDoesNotReturnUnderAnOldReconcile(t *testing.T) {
	onBench(t, informers.ScopeOptions{}, func(b *bench) {
		b.start("configmaps")
		assert.NoError(b, b.scope.Reconcile(b.Context(), "b", func(ctx context.Context) error {
			b.set.Remove("b")
			require.NoError(b, b.set.Add("b"))
			assert.ErrorAs(b, context.Cause(ctx), new(*informers.FencedError))
			pass(time.Hour)
			b.is("b", informers.StatePending, informers.ReasonDraining)
			return b.remove(place{"b", "pods"})
		}))
		b.is("b", informers.StateActive, informers.ReasonWatching)
	})
}

func TestSweepRunsOnlyWhileEveryWantedNamespaceIsVisible(t *testing.T) {
	onBench(t, informers.ScopeOptions{}, func(b *bench) {
		sweep := func(during func()) error {
			return b.scope.Sweep(b.Context(), configMaps.GroupResource(), func(ctx context.Context) error { during(); return ctx.Err() })
		}
		never := func() { assert.Fail(b, "the sweep ran") }
		assert.ErrorContains(b, sweep(never), "no informer")
		b.start("configmaps")
		assert.NoError(b, sweep(func() {}))
		assert.ErrorContains(b, sweep(func() {
			b.fail(place{"b", "configmaps"}, errForbidden)
			pass(time.Minute)
		}), "changed during the sweep")
		assert.ErrorContains(b, sweep(never), `namespace "b" is Parked`)
	})
}

func TestSharedNamespacesAreFencedAndDrained(t *testing.T) {
	onBench(t, informers.ScopeOptions{}, func(b *bench) {
		b.start("configmaps")
		share := func(change namespaces.Change, draining *sync.WaitGroup) {
			change.Share = &namespaces.Membership{Identity: "one", Members: []string{"one", "two"}, Until: time.Now().Add(time.Minute), Draining: draining}
			b.report(change)
		}
		share(namespaces.Change{}, nil)
		assert.Equal(b, []string{"one", "two"}, b.scope.Status().Share.Members)
		assert.False(b, b.fenced("a"))
		assert.True(b, b.fenced("c"), "it may be another replica's")
		pass(time.Minute)
		assert.ErrorContains(b, b.remove(place{"a", "pods"}), "has not renewed its Lease")

		share(namespaces.Change{}, nil)
		var draining sync.WaitGroup
		var drained atomic.Bool
		require.NoError(b, b.scope.Reconcile(b.Context(), "a", func(context.Context) error {
			share(namespaces.Change{Removed: []string{"a"}}, &draining)
			go func() { draining.Wait(); drained.Store(true) }()
			pass(30 * time.Second)
			assert.False(b, drained.Load())
			return nil
		}))
		synctest.Wait()
		assert.True(b, drained.Load())
	})
}

func TestStoreVersionCoversOwnWritesPromptly(t *testing.T) {
	t.Parallel()
	user := newUser(t)
	a, quiet, config := user.Bound(), user.Bound(), user.Config()
	scope := newScope(t, config, namespaces.Static(a, quiet), informers.ScopeOptions{})
	client, release := kubernetes.NewForConfigOrDie(config), make(chan struct{})
	informer := informers.NewSharedInformerFactory(scope, client, 0, informers.WithTransform(func(obj any) (any, error) {
		<-release
		return obj, nil
	})).Core().V1().ConfigMaps().Informer()
	run(t, informer)
	awaitSync(t, informer)
	version := func() int { // as client-go's util/consistency asks
		number, err := strconv.Atoi(informer.GetStore().(interface{ LastStoreSyncResourceVersion() string }).LastStoreSyncResourceVersion())
		require.NoError(t, err)
		return number
	}
	written, err := client.CoreV1().ConfigMaps(a).Create(t.Context(), configMap(a, "one", "1"), metav1.CreateOptions{})
	require.NoError(t, err)
	assert.Less(t, version(), versionOf(written))
	close(release)
	awaitKeys(t, informer, a+"/one")
	assert.GreaterOrEqual(t, version(), versionOf(written), "the quiet namespace does not hold it back")
}

func TestDroppedCleanUpComesBackWithItsNamespace(t *testing.T) {
	for _, dropped := range []bool{false, true} {
		onBench(t, informers.ScopeOptions{}, func(b *bench) {
			events, want := watchEvents(b, b.start("configmaps")), []string{"delete b/x=11"}
			assert.True(b, b.reconciles("b"), "the object's Add")
			synctest.Wait()
			b.write(place{"b", "configmaps"}, "x", watch.Deleted)
			synctest.Wait()
			if b.set.Remove("b"); dropped {
				assert.False(b, b.reconciles("b"))
				want = append(want, "missed b/x=11")
			}
			require.NoError(b, b.set.Add("b"))
			pass(time.Minute)
			assert.Equal(b, want, events.all()[2:])
		})
	}
}

func TestReplicaNeverTakesItsShareForEverything(t *testing.T) {
	onBench(t, informers.ScopeOptions{}, func(b *bench) {
		b.start("configmaps")
		b.report(namespaces.Change{Share: &namespaces.Membership{Until: time.Now().Add(time.Minute)}})
		assert.ErrorContains(b, b.scope.Sweep(b.Context(), configMaps.GroupResource(), func(context.Context) error { return nil }), "its own share")
		b.report(namespaces.Change{Removed: []string{"a", "b"}, Share: &namespaces.Membership{Lapsed: true}})
		assert.False(b, b.scope.Status().NoneWanted)
		assert.ErrorContains(b, b.scope.Ready(nil), "does not hold its share")
	})
}

func TestHandOverOfASleepingNamespaceInterruptsItsWork(t *testing.T) {
	onSleepyBench(t, func(b *bench, _, _ cache.SharedIndexInformer) {
		var draining sync.WaitGroup
		assert.NoError(b, b.scope.Reconcile(b.Context(), "b", func(ctx context.Context) error {
			b.report(namespaces.Change{Removed: []string{"b"}, Share: &namespaces.Membership{Draining: &draining}})
			assert.Error(b, ctx.Err())
			return nil
		}))
		draining.Wait()
	})
}

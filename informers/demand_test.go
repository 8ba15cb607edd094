package informers_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/nsinformer/nsinformer/informers"
	"github.com/nsinformer/nsinformer/internal/dev/testbed"
	"github.com/nsinformer/nsinformer/namespaces"
)

// onDemand makes Pods the controller's own resource.
var onDemand = informers.ScopeOptions{OnDemand: []schema.GroupVersionResource{corev1.SchemeGroupVersion.WithResource("pods")}}

// onSleepyBench has a Pod in a only, and informers for Pods and ConfigMaps.
func onSleepyBench(t *testing.T, test func(b *bench, pods, configMaps cache.SharedIndexInformer)) {
	onBench(t, onDemand, func(b *bench) {
		b.write(place{"b", "pods"}, "x", watch.Deleted)
		test(b, b.start("pods"), b.start("configmaps"))
	})
}

func TestNamespaceSleepsUntilItsFirstObjectAndSomeMinutesAfterItsLast(t *testing.T) {
	onSleepyBench(t, func(b *bench, pods, configMaps cache.SharedIndexInformer) {
		events := watchEvents(b, configMaps)
		b.is("b", informers.StateSleeping, informers.ReasonUnoccupied)
		b.shows(configMaps, "a/x")
		assert.NoError(b, b.scope.Ready(nil))
		assert.EqualValues(b, 4, b.scope.Status().Watches)
		assert.False(b, b.fenced("b"))
		assert.NoError(b, b.scope.Sweep(b.Context(), corev1.Resource("pods"), func(context.Context) error { return nil }))
		assert.Error(b, b.scope.Sweep(b.Context(), corev1.Resource("configmaps"), func(context.Context) error { return nil }))

		for range 10 {
			b.write(place{"b", "pods"}, "x", watch.Added)
			synctest.Wait()
			b.shows(pods, "a/x", "b/x")
			b.write(place{"b", "pods"}, "x", watch.Deleted)
			pass(4 * time.Minute)
			b.shows(configMaps, "a/x", "b/x")
		}
		pass(time.Minute)
		b.is("b", informers.StateSleeping, informers.ReasonUnoccupied)
		assert.EqualValues(b, 4, b.scope.Status().Watches)
		assert.False(b, b.fenced("b"))
		assert.Equal(b, []string{"initial a/x=2", "add b/x=5"}, events.all(), "it never flapped, and sleep is no deletion")
		b.set.Remove("b")
		assert.True(b, b.fenced("b"), "no read can wake it now")
	})
}

func TestReadWakesANamespaceForAsLongAsItIsRead(t *testing.T) {
	onSleepyBench(t, func(b *bench, _, configMaps cache.SharedIndexInformer) {
		assert.Equal(b, "unavailable", b.get(configMaps, "b/x"))
		for range 20 {
			synctest.Wait()
			assert.Equal(b, "found", b.get(configMaps, "b/x"))
			pass(time.Minute)
		}
		pass(10 * time.Minute)
		b.is("b", informers.StateSleeping, informers.ReasonUnoccupied)

		assert.Empty(b, b.list(configMaps, "b"))
		synctest.Wait()
		assert.Len(b, b.list(configMaps, "b"), 1)
		assert.True(b, b.fenced("b"), "the first list was wrongly empty")
	})
}

func TestUnboundNamespaceIsParkedAndThenSleeps(t *testing.T) {
	onBench(t, onDemand, func(b *bench) {
		for _, namespace := range tenants {
			b.write(place{namespace, "pods"}, "x", watch.Deleted)
		}
		b.fail(place{"b", "pods"}, errForbidden)
		b.fail(place{"b", "configmaps"}, errForbidden)
		pods, configMaps := b.start("pods"), b.start("configmaps")
		pass(5 * time.Second)
		assert.Contains(b, b.is("b", informers.StateParked, informers.ReasonDenied).Fix, "configmaps, pods")
		assert.True(b, pods.HasSynced() && configMaps.HasSynced(), "a sleeps, which holds up no sync")
		assert.NoError(b, b.scope.Ready(nil))
		events := watchEvents(b, configMaps)
		b.fail(place{"b", "pods"}, nil)
		b.fail(place{"b", "configmaps"}, nil)
		pass(12 * time.Second)
		b.is("b", informers.StateSleeping, informers.ReasonUnoccupied)
		assert.Empty(b, events.all())
	})
}

func TestOnDemandThroughEachEntry(t *testing.T) {
	eachEntry(t, entries, func(t *testing.T, build entry) {
		user := newUser(t)
		a, b, config := user.Bound(), user.Bound(), user.Config()
		put(t, user.Plane.Admin, a, "one", "1")
		putSecret(t, user.Plane.Admin, a, "one")
		putSecret(t, user.Plane.Admin, b, "one")
		scope := newScope(t, config, namespaces.Static(a, b), informers.ScopeOptions{OnDemand: []schema.GroupVersionResource{configMaps}}.WithLinger(time.Second))
		own, other := build(t, request{scope: scope, config: config, resource: configMaps}), build(t, request{scope: scope, config: config, resource: secrets})
		own.start(t)
		other.start(t)
		awaitSync(t, own, other)
		awaitKeys(t, other, a+"/one")
		assert.Empty(t, user.Requests(b+"/secrets"))

		awaitWhole := testbed.ExpectWhole(t, own, other)
		put(t, user.Plane.Admin, b, "one", "1")
		awaitWhole(2)
		require.NoError(t, user.Plane.Admin.CoreV1().ConfigMaps(b).Delete(t.Context(), "one", metav1.DeleteOptions{}))
		awaitReason(t, scope, b, informers.StateSleeping, informers.ReasonUnoccupied)
		awaitKeys(t, other, a+"/one")
	})
}

func TestOnDemandWithAllNeedsOnlyItsOwnResourceClusterWide(t *testing.T) {
	t.Parallel()
	own := corev1.SchemeGroupVersion.WithResource("podtemplates") // no other test has any
	user := newUser(t)
	user.GrantRules("", testbed.Rule("", own.Resource, "list,watch"))
	a, referenced, unbound, config := user.Bound(), user.Bound(), user.Unbound(), user.Config()
	for _, namespace := range []string{a, referenced} {
		putSecret(t, user.Plane.Admin, namespace, "one")
	}
	occupy := func(namespace string) {
		templates := user.Plane.Admin.CoreV1().PodTemplates(namespace)
		_, err := templates.Create(t.Context(), &corev1.PodTemplate{
			ObjectMeta: metav1.ObjectMeta{Name: "one"},
			Template:   corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "app"}}}},
		}, metav1.CreateOptions{})
		require.NoError(t, err)
		t.Cleanup(func() { assert.NoError(t, templates.Delete(context.Background(), "one", metav1.DeleteOptions{})) })
	}
	occupy(unbound)
	scope := newScope(t, config, namespaces.All(), informers.ScopeOptions{OnDemand: []schema.GroupVersionResource{own}})
	informer := entries["typed"](t, request{scope: scope, config: config, resource: secrets})
	informer.start(t)
	awaitSync(t, informer)
	assert.Contains(t, awaitReason(t, scope, unbound, informers.StateParked, informers.ReasonDenied).Fix, "RoleBinding that grants list, watch on secrets")
	assert.Equal(t, informers.StateSleeping, scope.NamespaceStatus(a).State)
	assert.NoError(t, scope.Ready(nil))

	occupy(a)
	awaitKeys(t, informer, a+"/one")
	_, _, err := informer.GetStore().GetByKey(referenced + "/one")
	require.ErrorAs(t, err, new(*informers.UnavailableError))
	awaitKeys(t, informer, a+"/one", referenced+"/one")
	_, _, err = informer.GetStore().GetByKey("No Name/one")
	require.ErrorAs(t, err, new(*informers.UnavailableError))
	assert.Len(t, scope.Status().Namespaces, 3)
	assert.Empty(t, user.Requests("/api/v1/secrets"))
	assert.Empty(t, user.Requests("/api/v1/namespaces?"))
}

func TestNamespaceThatWasEmptiedWhileOutCatchesUpBeforeItSleeps(t *testing.T) {
	onSleepyBench(t, func(b *bench, pods, _ cache.SharedIndexInformer) {
		events := watchEvents(b, pods)
		synctest.Wait()
		b.set.Remove("a")
		b.write(place{"a", "pods"}, "x", watch.Deleted)
		pass(time.Hour)
		require.NoError(b, b.set.Add("a"))
		pass(6 * time.Minute)
		assert.Equal(b, []string{"initial a/x=4", "missed a/x=4"}, events.all())
		b.is("a", informers.StateSleeping, informers.ReasonUnoccupied)
	})
}

func TestSleepSendsNoWithdrawalTombstones(t *testing.T) {
	onBench(t, informers.ScopeOptions{OnDemand: onDemand.OnDemand, WithdrawalTombstones: true}, func(b *bench) {
		events := watchEvents(b, b.start("configmaps"))
		b.write(place{"b", "pods"}, "x", watch.Deleted)
		pass(time.Hour)
		b.is("b", informers.StateSleeping, informers.ReasonUnoccupied)
		assert.Len(b, events.all(), 2)
		b.set.Remove("b")
		synctest.Wait()
		assert.Equal(b, []string{"withdrawn b/x=5"}, events.all()[2:])
	})
}

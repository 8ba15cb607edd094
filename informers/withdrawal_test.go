package informers_test

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"

	"github.com/nsinformer/nsinformer/informers"
	"github.com/nsinformer/nsinformer/internal/dev/controlplane"
	"github.com/nsinformer/nsinformer/internal/dev/testbed"
	"github.com/nsinformer/nsinformer/namespaces"
)

func TestWithdrawalIsNotDeletion(t *testing.T) {
	onBench(t, informers.ScopeOptions{PollQPS: -1}, func(b *bench) {
		informer, transitions := b.start("configmaps"), &journal{}
		events := &journal{}
		_, err := informer.AddEventHandlerWithResyncPeriod(events, rareResync)
		require.NoError(b, err)
		b.scope.Subscribe(b.Context(), func(t informers.Transition) {
			if t.Namespace == "b" {
				transitions.add(fmt.Sprint(t.From, ">", t.State, "/", t.Reason))
			}
		})
		synctest.Wait()
		b.set.Remove("b")
		assert.ErrorAs(b, informer.GetStore().Update(configMap("b", "x", "1")), new(*informers.UnavailableError))
		_, err = informer.GetIndexer().ByIndex(cache.NamespaceIndex, "b")
		assert.ErrorAs(b, err, new(*informers.UnavailableError))
		b.shows(informer, "a/x")

		pass(rareResync + time.Hour)
		assert.Equal(b, "unavailable", b.get(informer, "b/x"))
		assert.Equal(b, "unavailable", b.get(informer, "c/x"), "it was never wanted")
		assert.Equal(b, "not found", b.get(informer, "a/y"))
		assert.True(b, b.fenced("b"), "the fence never lapses")
		assert.Equal(b, 1, b.scope.Records(), "but only the name is kept")
		assert.NotContains(b, strings.Join(events.all()[2:], ""), "b/x", "no tombstone and no resync")
		assert.Equal(b, []string{">Active/Watching", "Active>Removed/NotWanted"}, transitions.all())
		watchEvents(b, informer).await(b, "initial a/x=2")
	})
}

func TestReturnLooksLikeAStart(t *testing.T) {
	onBench(t, informers.ScopeOptions{PollQPS: -1}, func(b *bench) {
		at := place{"b", "configmaps"}
		b.write(at, "deleted", watch.Added, func(c *corev1.ConfigMap) {
			c.Data, c.OwnerReferences = map[string]string{"password": "secret"}, []metav1.OwnerReference{{Name: "owner"}}
			c.Annotations = map[string]string{corev1.LastAppliedConfigAnnotation: "secret"}
		})
		b.write(at, "replaced", watch.Added)
		informer := b.start("configmaps")
		events := watchEvents(b, informer)
		var tombstones []*corev1.ConfigMap
		_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{DeleteFunc: func(obj any) {
			tombstones = append(tombstones, obj.(cache.DeletedFinalStateUnknown).Obj.(*corev1.ConfigMap))
		}})
		require.NoError(b, err)
		synctest.Wait()

		b.set.Remove("b")
		b.write(at, "deleted", watch.Deleted)
		b.write(at, "replaced", watch.Deleted)
		b.write(at, "replaced", watch.Added)
		pass(23 * time.Hour)
		require.NoError(b, b.set.Add("b"))
		synctest.Wait()
		after := events.all()[4:]
		require.Len(b, after, 4)
		assert.ElementsMatch(b, []string{"missed b/deleted=11", "missed b/replaced=12"}, after[:2])
		assert.ElementsMatch(b, []string{"initial b/x=5", "initial b/replaced=15"}, after[2:])
		deleted := tombstones[slices.IndexFunc(tombstones, func(c *corev1.ConfigMap) bool { return c.Name == "deleted" })]
		assert.Equal(b, "owner", deleted.OwnerReferences[0].Name)
		assert.NotContains(b, deleted.String(), "secret", "only metadata was kept")
		assert.False(b, b.fenced("b"))
	})
}

func TestDeletedNamespaceGivesRealDeletes(t *testing.T) {
	for _, parkedFirst := range []bool{false, true} {
		onBench(t, informers.ScopeOptions{}, func(b *bench) {
			informer := b.start("configmaps")
			events := watchEvents(b, informer)
			if parkedFirst { // deleting a namespace deletes its RoleBinding first
				b.fail(place{"b", "configmaps"}, errForbidden)
				pass(time.Minute)
			}
			synctest.Wait()
			b.report(namespaces.Change{Removed: []string{"b"}, Deleted: []string{"b"}})
			synctest.Wait()
			assert.Equal(b, []string{"missed b/x=5"}, events.all()[2:])
			assert.Equal(b, "not found", b.get(informer, "b/x"))
			assert.True(b, apierrors.IsNotFound(b.remove(place{"b", "secrets"})), "so that a clean-up ends")
			ran := false
			require.NoError(b, b.scope.Reconcile(b.Context(), "b", func(ctx context.Context) error { ran = true; return ctx.Err() }))
			assert.True(b, ran)
			pass(time.Hour)
			assert.Equal(b, 1, b.scope.Records())
		})
	}
}

func TestWithdrawalTombstones(t *testing.T) {
	onBench(t, informers.ScopeOptions{WithdrawalTombstones: true}, func(b *bench) {
		informer := b.start("configmaps")
		events := watchEvents(b, informer)
		held, _, err := informer.GetStore().GetByKey("b/x")
		require.NoError(b, err)
		require.NoError(b, informer.GetStore().Delete(held)) // handlers must still hear of its end
		synctest.Wait()
		b.set.Remove("b")
		synctest.Wait()
		assert.Equal(b, []string{"withdrawn b/x=5"}, events.all()[2:])
		assert.False(b, informers.IsWithdrawn(held), "readers' objects are not changed")
		assert.Equal(b, "not found", b.get(informer, "b/x"))
		assert.True(b, b.fenced("b"))
		assert.Equal(b, assert.AnError, b.scope.Reconcile(b.Context(), "b", func(ctx context.Context) error {
			return cmp.Or(ctx.Err(), assert.AnError)
		}), "the tombstone's work runs")
	})
}

func TestTenantCannotForgeAWithdrawal(t *testing.T) {
	forged := configMap("a", "x", "1")
	forged.Annotations = map[string]string{"nsinformer.io/withdrawn": "true"}
	for _, obj := range []any{forged, cache.DeletedFinalStateUnknown{Obj: forged}, cache.DeletedFinalStateUnknown{}, nil, "a/x"} {
		assert.False(t, informers.IsWithdrawn(obj))
	}
}

func TestEmptyListJustBeforeAReturnLeadsToNoWrite(t *testing.T) {
	onBench(t, informers.ScopeOptions{}, func(b *bench) {
		informer := b.start("configmaps")
		b.set.Remove("b")
		require.NoError(b, b.set.Add("b"))
		pass(4 * time.Second)
		assert.Empty(b, b.list(informer, "b"))
		pass(time.Second)
		require.Len(b, b.list(informer, "b"), 1)
		assert.True(b, b.fenced("b"))
		events := watchEvents(b, informer)
		pass(4 * time.Second)
		assert.False(b, b.fenced("b"))
		assert.Equal(b, []string{"initial b/x=5"}, events.all()[2:], "work that the pause refused is queued again")
	})
}

func TestOnlyTheControllersOwnParkedNamespaceIsWritable(t *testing.T) {
	t.Setenv("POD_NAMESPACE", "c")
	onBench(t, informers.ScopeOptions{}, func(b *bench) {
		b.fail(place{"b", "configmaps"}, errForbidden)
		b.fail(place{"c", "configmaps"}, errForbidden)
		require.NoError(b, b.set.Add("c"))
		assert.False(b, b.fenced("b"), "no informer runs yet")
		b.start("configmaps")
		pass(time.Minute)
		assert.True(b, b.fenced("b"))
		assert.False(b, b.fenced("c"))
	})
}

func TestInformerThatNeverStartedCallsNothingMissing(t *testing.T) {
	onBench(t, informers.ScopeOptions{}, func(b *bench) {
		assert.Equal(b, "unavailable", b.get(b.informer(b.scope, "pods"), "a/y"))
		inUnitTest := b.informer(newScope(b, nil, b.set, informers.ScopeOptions{}), "pods")
		assert.Equal(b, "not found", b.get(inUnitTest, "a/y"))
	})
}

var churned = flag.Int("churn", 20, "how many namespaces TestNamespacesAreCreatedAndDeleted passes through")

// The controller here has no line of this library: on NotFound it deletes a companion, and it retries every error.
// The test is not parallel, as it weighs the whole process.
func TestNamespacesAreCreatedAndDeleted(t *testing.T) {
	plane := testbed.Own(t, controlplane.Options{Controllers: []string{"namespace"}})
	user, ctx := testbed.NewUser(t, plane, testbed.Rule("", "configmaps", "list,watch"), testbed.Rule("", "secrets", "delete")), t.Context()
	user.GrantRules("", testbed.Rule("", "namespaces", "list,watch"))
	config, err := plane.User(user.Name) // it keeps no record of requests
	require.NoError(t, err)
	config.QPS = -1
	pattern, err := namespaces.Parse("churn-*")
	require.NoError(t, err)
	scope := newScope(t, config, namespaces.Discover(config, namespaces.Filter{Pattern: pattern}), informers.ScopeOptions{})
	client := kubernetes.NewForConfigOrDie(config)
	informer := informers.NewSharedInformerFactory(scope, client, 0).Core().V1().ConfigMaps()
	queue := workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[cache.ObjectName](5*time.Millisecond, time.Second))
	var deletes, cleanedUp atomic.Int64
	_, err = informer.Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{DeleteFunc: func(obj any) {
		name, _ := cache.DeletionHandlingObjectToName(obj)
		deletes.Add(1)
		queue.Add(name)
	}})
	require.NoError(t, err)
	var worker sync.WaitGroup
	defer worker.Wait()
	defer queue.ShutDown()
	worker.Go(func() {
		for key, closed := queue.Get(); !closed; key, closed = queue.Get() {
			_, err := informer.Lister().ConfigMaps(key.Namespace).Get(key.Name)
			if apierrors.IsNotFound(err) {
				err = client.CoreV1().Secrets(key.Namespace).Delete(ctx, key.Name, metav1.DeleteOptions{})
			}
			if queue.Done(key); apierrors.IsNotFound(err) {
				cleanedUp.Add(1)
				queue.Forget(key)
			} else {
				queue.AddRateLimited(key)
			}
		}
	})
	run(t, informer.Informer())
	awaitSync(t, informer.Informer())

	const batches = 10
	var baseHeap int
	for batch := range batches {
		var names []string
		for i := range *churned / batches {
			name := fmt.Sprintf("churn-%d-%d", batch, i)
			names = append(names, name)
			require.NoError(t, errors.Join(plane.CreateNamespace(ctx, name), plane.Bind(ctx, name, user.Name, user.Name)))
			put(t, plane.Admin, name, "one", "1")
			put(t, plane.Admin, name, "two", "1")
		}
		for _, name := range names {
			testbed.Eventually(t, func(c *assert.CollectT) {
				objects, _ := informer.Informer().GetIndexer().ByIndex(cache.NamespaceIndex, name)
				assert.Len(c, objects, 2)
			})
			require.NoError(t, plane.Admin.CoreV1().Namespaces().Delete(ctx, name, metav1.DeleteOptions{}))
		}
		if *churned > 100 || batch == batches-1 {
			require.EventuallyWithT(t, func(c *assert.CollectT) { assert.Empty(c, scope.Status().Namespaces) }, 10*time.Minute, 100*time.Millisecond)
		}
		if batch == 0 {
			baseHeap, _ = footprint()
		}
	}
	testbed.Eventually(t, func(c *assert.CollectT) { assert.EqualValues(c, 2**churned, cleanedUp.Load()) })
	assert.EqualValues(t, 2**churned, deletes.Load())
	assert.Zero(t, queue.Len())
	heap, _ := footprint()
	assert.LessOrEqual(t, heap, baseHeap+baseHeap/10+*churned<<10, "a deleted namespace's record, kept for an hour, is under 1 kB")
	t.Logf("%d namespaces, %d deletes: heap %.2f MB after the first tenth, %.2f MB at the end", *churned, deletes.Load(), float64(baseHeap)/1e6, float64(heap)/1e6)
}

func TestClientFromBeforeTheScopeIsAProblem(t *testing.T) {
	eachEntry(t, entries, func(t *testing.T, build entry) {
		user := newUser(t)
		scope := newScope(t, user.Config(), namespaces.Static(user.Bound()), informers.ScopeOptions{})
		informer := build(t, request{scope: scope, config: user.Config(), resource: configMaps})
		informer.start(t)
		awaitSync(t, informer)
		require.Len(t, scope.Status().Problems, 1)
		assert.Contains(t, scope.Status().Problems[0], "the client of configmaps: its writes are not fenced")
	})
}

func TestSourceThatWrapsAllIsAProblem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		scope := newScope(t, nil, struct{ namespaces.Source }{namespaces.All()}, informers.ScopeOptions{})
		run(t, newSimulation(0).informer(scope, "pods"))
		pass(time.Minute)
		assert.ErrorContains(t, scope.Ready(nil), "pass All itself")
	})
}

// Kubernetes' garbage collector builds a graph from its handlers. If it hears of a Deployment that is being deleted with
// the orphan policy before it hears of the ReplicaSet, it lets the Deployment go, and then collects the ReplicaSet.
func TestNamespaceThatAppearsWithAnObjectBeingDeletedTakesNoWriteUntilAllHandlersHaveHeard(t *testing.T) {
	onBench(t, informers.ScopeOptions{}, func(b *bench) {
		b.start("configmaps")
		b.write(place{"c", "configmaps"}, "x", watch.Modified, func(c *corev1.ConfigMap) { c.DeletionTimestamp = &metav1.Time{Time: time.Now()} })
		require.NoError(b, b.set.Add("c"))
		synctest.Wait()
		assert.True(b, b.scope.Active("c") && b.fenced("c"))
		pass(5 * time.Second)
		assert.False(b, b.fenced("c"))
	})
}

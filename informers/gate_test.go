package informers_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr/funcr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/nsinformer/nsinformer/informers"
	"github.com/nsinformer/nsinformer/internal/dev/testbed"
	"github.com/nsinformer/nsinformer/namespaces"
)

// A bench is a scope over namespaces a and b of a simulation, in which every resource has one object, x.
type bench struct {
	*testing.T
	*simulation
	set    *namespaces.Set
	scope  *informers.Scope
	client kubernetes.Interface
	logs   *journal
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
		config := b.config()
		var err error
		b.scope, err = informers.NewScope(ctx, config, b.set, options)
		require.NoError(t, err)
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
	return informer
}

func pass(period time.Duration) {
	time.Sleep(period)
	synctest.Wait()
}

func (b *bench) fenced(namespace string) bool {
	err := b.client.CoreV1().RESTClient().Delete().Namespace(namespace).Resource("pods").Name("x").Do(b.Context()).Error()
	return err != nil
}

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

func TestRequiredInformerParksForAll(t *testing.T) {
	onBench(t, informers.ScopeOptions{}, func(b *bench) {
		b.fail(place{"b", "secrets"}, errForbidden)
		first, second := b.informer(b.scope, "configmaps"), b.informer(b.scope, "secrets")
		run(b, first)
		pass(50 * time.Millisecond)
		b.shows(first) // it waits for the informer that is about to start
		run(b, second)
		pass(time.Second)
		assert.False(b, first.HasSynced(), "the denial is not confirmed yet")
		pass(2 * time.Second)
		assert.True(b, first.HasSynced() && second.HasSynced())
		b.shows(first, "a/x")
		assert.Equal(b, "denied: list on secrets", b.is("b", informers.StateParked, informers.ReasonDenied).Message)
		assert.False(b, b.fenced("b"), "it was never active")

		pass(time.Hour)
		assert.Equal(b, 1, strings.Count(strings.Join(b.logs.all(), ""), `"state"="Parked"`), "retries are not logged")
		b.fail(place{"b", "secrets"}, nil)
		pass(6 * time.Second)
		b.shows(first, "a/x", "b/x")
		b.shows(second, "a/x", "b/x")
	})
}

func TestLateInformerWithdrawsBeforeItSyncs(t *testing.T) {
	onBench(t, informers.ScopeOptions{}, func(b *bench) {
		first := b.start("configmaps")
		b.fail(place{"b", "secrets"}, errForbidden)
		late := b.start("secrets")
		for !late.HasSynced() {
			b.shows(first, "a/x", "b/x")
			pass(100 * time.Millisecond)
		}
		b.shows(first, "a/x")
		assert.True(b, b.fenced("b"))
	})
}

func TestLateInformerWithTheWrongRoleWithdrawsNothing(t *testing.T) {
	onBench(t, informers.ScopeOptions{}, func(b *bench) {
		first := b.start("configmaps")
		for _, namespace := range tenants {
			b.fail(place{namespace, "secrets"}, errForbidden)
		}
		late := b.start("secrets")
		pass(time.Minute)
		assert.ErrorContains(b, b.scope.Ready(nil), "secrets: denied in every active namespace")
		require.NoError(b, b.set.Add("c"))
		for _, namespace := range tenants {
			pass(time.Minute)
			b.shows(first, "a/x", "b/x", "c/x")
			assert.False(b, late.HasSynced())
			b.fail(place{namespace, "secrets"}, nil)
		}
		pass(time.Minute)
		assert.NoError(b, b.scope.Ready(nil))
		b.shows(late, "a/x", "b/x", "c/x")
	})
}

func TestOptionalInformer(t *testing.T) {
	onBench(t, informers.ScopeOptions{}, func(b *bench) {
		b.fail(place{"b", "pods"}, errForbidden)
		required := b.informer(b.scope, "configmaps")
		optional := b.startOptional("pods")
		run(b, required)
		pass(time.Second)
		b.shows(required, "a/x") // b waits for the verdict
		pass(2 * time.Second)
		b.shows(required, "a/x", "b/x")
		assert.True(b, optional.HasSynced())
		assert.False(b, b.scope.Holds(optional, "b"))
		b.is("b", informers.StateActive, informers.ReasonPartial)
		_, _, err := optional.GetStore().GetByKey("b/x")
		require.ErrorAs(b, err, new(*informers.UnavailableError))
		assert.ErrorContains(b, err, "denied: list on pods")
		assert.False(b, apierrors.IsNotFound(err))
		assert.Error(b, b.scope.Optional(required), "it has started")

		b.fail(place{"b", "pods"}, nil)
		b.fail(place{"a", "pods"}, errForbidden)
		effects, cancel := b.scope.Context(b.Context(), "a")
		defer cancel()
		<-effects.Done()
		synctest.Wait()
		b.shows(optional, "b/x")
		b.shows(required, "a/x", "b/x")
		assert.True(b, b.fenced("a"))
		assert.NotErrorAs(b, context.Cause(effects), new(*informers.FencedError), "nothing will queue the work again")
		pass(5 * time.Second)
		assert.False(b, b.fenced("a"), "only for the drain period")
	})
}

func TestOptionalClusterScopedInformerBlocksNoWait(t *testing.T) {
	onBench(t, informers.ScopeOptions{}, func(b *bench) {
		b.fail(place{"", "nodes"}, errForbidden)
		optional := b.startOptional("nodes")
		pass(3 * time.Second)
		assert.True(b, optional.HasSynced())
		_, _, err := optional.GetStore().GetByKey("x")
		require.ErrorAs(b, err, new(*informers.UnavailableError))

		events := watchEvents(b, optional)
		b.write(place{"", "nodes"}, "x", watch.Added)
		b.fail(place{"", "nodes"}, nil)
		pass(6 * time.Second)
		assert.Equal(b, []string{"add x=11"}, events.all())
	})
}

func TestStoppedInformerLeavesTheGate(t *testing.T) {
	onBench(t, informers.ScopeOptions{}, func(b *bench) {
		b.fail(place{"b", "secrets"}, errForbidden)
		staying, leaving := b.informer(b.scope, "configmaps"), b.informer(b.scope, "secrets")
		events := watchEvents(b, leaving)
		stopStaying, stop := run(b, staying), run(b, leaving)
		pass(3 * time.Second)
		stop()
		synctest.Wait()
		b.shows(staying, "a/x", "b/x")
		assert.Equal(b, []string{"initial a/x=3"}, events.all())

		stopStaying()
		b.is("a", informers.StatePending, informers.ReasonNoInformer)
		assert.False(b, b.fenced("a"))
		assert.NoError(b, b.scope.Ready(nil))
		assert.Zero(b, b.scope.Status().Watches)
		b.shows(b.start("configmaps"), "a/x", "b/x")
	})
}

func TestRequireAll(t *testing.T) {
	onBench(t, informers.ScopeOptions{RequireAll: true}, func(b *bench) {
		b.fail(place{"b", "configmaps"}, errForbidden)
		informer := b.start("configmaps")
		pass(time.Minute)
		assert.False(b, informer.HasSynced())
		b.shows(informer)
		b.is("a", informers.StatePending, informers.ReasonIncomplete)

		b.fail(place{"b", "configmaps"}, nil)
		pass(time.Minute)
		assert.True(b, informer.HasSynced())
		require.NoError(b, b.set.Add("c"))
		synctest.Wait()
		b.shows(informer, "a/x", "b/x", "c/x")

		b.fail(place{"c", "configmaps"}, errForbidden)
		pass(time.Minute)
		b.shows(informer)
		assert.True(b, b.fenced("a"))
		b.set.Remove("c")
		synctest.Wait()
		b.shows(informer, "a/x", "b/x")
	})
}

func TestFailuresParkOnlyWhileOthersAnswer(t *testing.T) {
	onBench(t, informers.ScopeOptions{}, func(b *bench) {
		b.fail(place{"a", "configmaps"}, apierrors.NewServiceUnavailable("down"))
		b.fail(place{"b", "configmaps"}, apierrors.NewServiceUnavailable("down"))
		informer := b.start("configmaps")
		pass(time.Hour)
		assert.False(b, informer.HasSynced(), "never synced but empty")
		assert.ErrorContains(b, b.scope.Ready(nil), "cannot list configmaps: down")

		b.fail(place{"a", "configmaps"}, nil)
		require.NoError(b, b.scope.WaitActive(b.Context(), "a"))
		pass(29 * time.Second)
		assert.False(b, informer.HasSynced())
		pass(3 * time.Second)
		assert.True(b, informer.HasSynced())
		b.is("b", informers.StateParked, informers.ReasonFailing)
		ctx, cancel := context.WithTimeout(b.Context(), time.Minute)
		defer cancel()
		assert.ErrorContains(b, b.scope.WaitActive(ctx, "b"), `namespace "b" is Parked (cannot list configmaps: down)`)
	})
}

func TestPassingDenialWithdrawsNothing(t *testing.T) {
	onBench(t, informers.ScopeOptions{}, func(b *bench) {
		events := watchEvents(b, b.start("configmaps"))
		pass(time.Minute)
		b.change(func() { b.lying = time.Now().Add(1900 * time.Millisecond) })
		b.drop(everywhere)
		pass(time.Minute)
		assert.Len(b, events.all(), 2)
		b.is("a", informers.StateActive, informers.ReasonWatching)
	})
}

func TestWithdrawalIsNotDeletion(t *testing.T) {
	for _, silent := range []bool{false, true} {
		onBench(t, informers.ScopeOptions{SilentWithdrawal: silent}, func(b *bench) {
			informer := b.start("configmaps")
			events, transitions := watchEvents(b, informer), &journal{}
			b.scope.Subscribe(b.Context(), func(t informers.Transition) {
				if t.Namespace == "b" {
					transitions.add(fmt.Sprint(t.From, ">", t.State, "/", t.Reason))
				}
			})
			held, _, err := informer.GetStore().GetByKey("b/x")
			require.NoError(b, err)
			require.NoError(b, informer.GetStore().Delete(held)) // handlers must still hear of its end
			synctest.Wait()
			b.set.Remove("b")
			assert.ErrorAs(b, informer.GetStore().Update(held), new(*informers.UnavailableError))
			b.shows(informer, "a/x")
			pass(59 * time.Minute)
			assert.True(b, b.fenced("b"))
			assert.False(b, informers.IsWithdrawn(held), "readers' objects are not changed")
			assert.Equal(b, map[bool][]string{false: {"withdrawn b/x=5"}, true: {}}[silent], events.all()[2:])
			assert.Equal(b, []string{">Active/Watching", "Active>Removed/NotWanted"}, transitions.all())

			assert.Equal(b, 2, b.scope.Records())
			pass(time.Minute)
			assert.False(b, b.fenced("b"))
			assert.Equal(b, 1, b.scope.Records(), "no record outlives its fence")
		})
	}
}

func TestTenantCannotForgeAWithdrawal(t *testing.T) {
	forged := configMap("a", "x", "1")
	forged.Annotations = map[string]string{"nsinformer.io/withdrawn": "true"}
	for _, obj := range []any{forged, cache.DeletedFinalStateUnknown{Obj: forged}, cache.DeletedFinalStateUnknown{}, nil, "a/x"} {
		assert.False(t, informers.IsWithdrawn(obj))
	}
}

func TestHandlerMayChangeTheSource(t *testing.T) {
	onBench(t, informers.ScopeOptions{}, func(b *bench) {
		informer := b.start("configmaps")
		_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: func(any) {
			b.set.Remove("a")
			assert.NoError(b, b.set.Add("c"))
		}})
		require.NoError(b, err)
		synctest.Wait()
		b.shows(informer, "b/x", "c/x")
	})
}

func TestResourceVersionIsTheOldestNamespaces(t *testing.T) {
	onBench(t, informers.ScopeOptions{}, func(b *bench) {
		informer := b.start("configmaps")
		b.write(place{"a", "configmaps"}, "x", watch.Modified)
		synctest.Wait()
		assert.Equal(b, "10", informer.LastSyncResourceVersion())
		b.write(place{"b", "configmaps"}, "x", watch.Modified)
		synctest.Wait()
		assert.Equal(b, "11", informer.GetController().LastSyncResourceVersion())
	})
}

func TestSteadyProbingStaysWithinItsBudget(t *testing.T) {
	onBench(t, informers.ScopeOptions{}, func(b *bench) {
		for i := range 2000 {
			namespace := fmt.Sprint("parked-", i)
			b.fail(place{namespace, "configmaps"}, errForbidden)
			b.fail(place{namespace, "secrets"}, errForbidden)
			require.NoError(b, b.set.Add(namespace))
		}
		first, second := b.informer(b.scope, "configmaps"), b.informer(b.scope, "secrets")
		run(b, first)
		run(b, second)
		pass(10 * time.Second)
		require.True(b, first.HasSynced())
		b.change(func() { b.requests = 0 })
		for range 1000 {
			b.scope.Recheck("a", "b", "parked-1")
			pass(100 * time.Millisecond)
		}
		b.change(func() { assert.InDelta(b, 1000, b.requests, 2) })
	})
}

func TestSyncWaitsForTheSource(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source, server := make(testbed.Script), newSimulation(0)
		scope := newScope(t, nil, source, informers.ScopeOptions{})
		informer := server.informer(scope, "configmaps")
		run(t, informer)
		source <- namespaces.Change{Pending: true, Problems: map[string]error{"the list": assert.AnError}}
		pass(time.Hour)
		assert.False(t, informer.HasSynced())
		assert.ErrorContains(t, scope.Ready(nil), "the list: "+assert.AnError.Error())

		source <- namespaces.Change{Added: []string{"", "team-*"}, Problems: map[string]error{"the list": nil}}
		synctest.Wait()
		assert.True(t, informer.HasSynced(), "an empty answer syncs")
		assert.Len(t, scope.Status().Problems, 2)
		assert.Zero(t, server.requests, "neither reached a URL")
	})
}

func TestTouchedNamespaceIsCheckedAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source, server, at := make(testbed.Script), newSimulation(0), place{"a", "configmaps"}
		scope := newScope(t, server.config(), source, informers.ScopeOptions{})
		server.fail(at, errForbidden)
		run(t, server.informer(scope, "configmaps"))
		source <- namespaces.Change{Added: []string{"a"}}
		pass(5100 * time.Millisecond) // just after a regular visit
		source <- namespaces.Change{Touched: []string{"a"}}
		pass(time.Second)
		server.fail(at, nil)
		pass(time.Second)
		assert.True(t, scope.Active("a"))
	})
}

func TestBadSettingsAreErrors(t *testing.T) {
	for want, settings := range map[string]struct {
		source  namespaces.Source
		options informers.ScopeOptions
	}{
		"no namespace source": {},
		`"Team-A"`:            {source: namespaces.Static("Team-A")},
		`"a_b"`:               {namespaces.Static("a"), informers.ScopeOptions{FenceExempt: []string{"a_b"}}},
		"negative":            {namespaces.Static("a"), informers.ScopeOptions{DrainPeriod: -1}},
	} {
		_, err := informers.NewScope(t.Context(), nil, settings.source, settings.options)
		assert.ErrorContains(t, err, want)
	}
}

package informers_test

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/nsinformer/nsinformer/informers"
	"github.com/nsinformer/nsinformer/internal/dev/testbed"
	"github.com/nsinformer/nsinformer/namespaces"
)

func TestRequiredInformerParksForAll(t *testing.T) {
	onBench(t, informers.ScopeOptions{}, func(b *bench) {
		b.fail(place{"b", "secrets"}, errForbidden)
		second, first := b.start("secrets"), b.start("configmaps")
		pass(time.Second)
		assert.False(b, first.HasSynced(), "the denial is not confirmed yet")
		pass(2 * time.Second)
		assert.True(b, first.HasSynced() && second.HasSynced())
		b.shows(first, "a/x")
		assert.Equal(b, "denied: list on secrets", b.is("b", informers.StateParked, informers.ReasonDenied).Message)
		assert.True(b, b.fenced("b"), "a list there is wrongly empty")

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

func TestKindThatIsDeniedEverywhereStaysUnsyncedWheneverItStarts(t *testing.T) {
	for _, order := range [][]string{{"configmaps", "secrets"}, {"secrets", "configmaps"}} {
		onBench(t, informers.ScopeOptions{}, func(b *bench) {
			for _, namespace := range tenants {
				b.fail(place{namespace, "secrets"}, errForbidden)
			}
			started := map[string]cache.SharedIndexInformer{}
			for _, resource := range order {
				started[resource] = b.start(resource)
				pass(time.Second)
			}
			allowed, denied := started["configmaps"], started["secrets"]
			require.NoError(b, b.set.Add("c"))
			pass(time.Hour)
			b.shows(allowed, "a/x", "b/x", "c/x")
			assert.False(b, denied.HasSynced())
			assert.ErrorContains(b, b.scope.Ready(nil), "secrets: denied in every namespace")
			_, _, err := denied.GetStore().GetByKey("a/x")
			require.ErrorAs(b, err, new(*informers.UnavailableError))

			b.fail(place{"a", "secrets"}, nil)
			pass(time.Minute)
			assert.NoError(b, b.scope.Ready(nil))
			assert.Empty(b, b.scope.Status().Problems)
			b.shows(allowed, "a/x") // now the fault is the other tenants'
		})
	}
}

func TestKindThatIsNoLongerServedHoldsNothingBack(t *testing.T) {
	onBench(t, informers.ScopeOptions{}, func(b *bench) {
		served, removed := b.start("configmaps"), b.start("secrets")
		for _, namespace := range tenants {
			b.fail(place{namespace, "secrets"}, errUnserved)
		}
		b.drop(func(at place) bool { return at.resource == "secrets" })
		require.NoError(b, b.set.Add("c"))
		pass(10 * time.Second)
		b.shows(served, "a/x", "b/x", "c/x")
		assert.Equal(b, []string{"resource secrets: the server does not serve it: install its CRD or API, or stop watching it"}, b.scope.Status().Problems)

		for _, namespace := range tenants {
			b.fail(place{namespace, "secrets"}, nil)
		}
		pass(10 * time.Second)
		b.shows(removed, "a/x", "b/x", "c/x")
		assert.Empty(b, b.scope.Status().Problems)
	})
}

func TestOptionalInformer(t *testing.T) {
	onBench(t, informers.ScopeOptions{}, func(b *bench) {
		b.fail(place{"b", "pods"}, errForbidden)
		optional := b.startOptional("pods")
		required := b.start("configmaps")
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

		assert.ErrorContains(b, b.remove(place{"b", "pods"}), "cannot see the pods", "an empty list of them must lead to no write")
		assert.NotErrorAs(b, b.remove(place{"b", "pods"}), new(*informers.FencedError), "the namespace is not out")
		assert.False(b, b.fenced("b"), "other kinds are not fenced")

		b.fail(place{"b", "pods"}, nil)
		pass(time.Minute)
		b.fail(place{"a", "pods"}, errForbidden)
		pass(time.Hour)
		b.shows(optional, "b/x")
		b.shows(required, "a/x", "b/x")
		assert.Error(b, b.remove(place{"a", "pods"}))
		assert.NoError(b, b.remove(place{"b", "pods"}))
	})
}

func TestWritesOfAnUnseenKindStayFencedDuringShutdown(t *testing.T) {
	onBench(t, informers.ScopeOptions{}, func(b *bench) {
		optional, fixed := place{"b", "pods"}, place{"c", "secrets"}
		b.fail(optional, errForbidden)
		b.start("configmaps")
		b.startOptional("pods")
		b.startFixed(fixed)
		b.fail(fixed, errForbidden)
		pass(time.Minute)
		b.shutDown()
		pass(time.Second)
		assert.ErrorContains(b, b.remove(optional), "cannot see")
		assert.ErrorContains(b, b.remove(fixed), "cannot see")
		assert.NoError(b, b.remove(place{"a", "pods"}))
	})
}

func TestGrantOfAnOptionalKindAddsTheOthersAgain(t *testing.T) {
	for _, hasObjects := range []bool{false, true} {
		onBench(t, informers.ScopeOptions{}, func(b *bench) {
			at := place{"b", "pods"}
			if b.fail(at, errForbidden); !hasObjects {
				b.write(at, "x", watch.Deleted)
			}
			optional, events := b.startOptional("pods"), watchEvents(b, b.start("configmaps"))
			pass(time.Minute)
			b.fail(at, nil)
			for !b.scope.Holds(optional, "b") {
				pass(100 * time.Millisecond)
			}
			if hasObjects {
				assert.Error(b, b.remove(at), "a reconcile may just have found none")
				assert.Len(b, events.all(), 2)
				pass(5 * time.Second)
			}
			assert.NoError(b, b.remove(at))
			assert.Equal(b, []string{"initial b/x=5"}, events.all()[2:])
		})
	}
}

func TestOptionalClusterScopedInformerBlocksNoWait(t *testing.T) {
	onBench(t, informers.ScopeOptions{}, func(b *bench) {
		b.fail(place{"", "nodes"}, errForbidden)
		optional := b.startOptional("nodes")
		pass(3 * time.Second)
		assert.True(b, optional.HasSynced())
		_, _, err := optional.GetStore().GetByKey("x")
		require.ErrorAs(b, err, new(*informers.UnavailableError))
		assert.ErrorContains(b, err, "no RoleBinding can grant it")

		events := watchEvents(b, optional)
		b.write(place{"", "nodes"}, "x", watch.Added)
		b.fail(place{"", "nodes"}, nil)
		assert.Empty(b, b.scope.Status().Problems, "it is optional")
		pass(6 * time.Second)
		assert.Equal(b, []string{"add x=11"}, events.all())
	})
}

func TestStoppedInformerHoldsNothingBack(t *testing.T) {
	onBench(t, informers.ScopeOptions{}, func(b *bench) {
		b.fail(place{"b", "secrets"}, errForbidden)
		staying, leaving := b.informer(b.scope, "configmaps"), b.informer(b.scope, "secrets")
		events := watchEvents(b, leaving)
		stop := run(b, leaving)
		synctest.Wait()
		stopStaying := run(b, staying)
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
		assert.ErrorContains(b, b.scope.Ready(nil), "cannot list configmaps: the server answered 503 Service Unavailable")

		b.fail(place{"a", "configmaps"}, nil)
		require.NoError(b, b.scope.WaitActive(b.Context(), "a"))
		pass(29 * time.Second)
		assert.False(b, informer.HasSynced())
		pass(3 * time.Second)
		assert.True(b, informer.HasSynced())
		b.is("b", informers.StateParked, informers.ReasonFailing)
		ctx, cancel := context.WithTimeout(b.Context(), time.Minute)
		defer cancel()
		assert.ErrorContains(b, b.scope.WaitActive(ctx, "b"), `namespace "b" is Parked (cannot list configmaps: the server answered 503 Service Unavailable)`)
	})
}

func TestPassingDenialWithdrawsNothing(t *testing.T) {
	onBench(t, informers.ScopeOptions{}, func(b *bench) {
		events := watchEvents(b, b.start("configmaps"))
		pass(time.Minute)
		b.change(func() { b.lying = time.Now().Add(1900 * time.Millisecond) })
		b.drop(everywhere)
		pass(time.Minute)
		assert.NotRegexp(b, "missed|delete|add|initial", strings.Join(events.all()[2:], " "))
		assert.NotContains(b, strings.Join(b.logs.all(), ""), "Parked")
		b.is("a", informers.StateActive, informers.ReasonWatching)
	})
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

func TestBadSettingsAreErrors(t *testing.T) {
	for want, settings := range map[string]struct {
		source  namespaces.Source
		options informers.ScopeOptions
	}{
		"no namespace source":    {},
		`"Team-A"`:               {source: namespaces.Static("Team-A")},
		`"a_b"`:                  {namespaces.Static("a"), informers.ScopeOptions{FenceExempt: []string{"a_b"}}},
		"a plural in lower case": {namespaces.Static("a"), informers.ScopeOptions{OnDemand: []schema.GroupVersionResource{{Version: "v1", Resource: "Rollout"}}}},
		"negative":               {namespaces.Static("a"), informers.ScopeOptions{DrainPeriod: -1}},
	} {
		_, err := informers.NewScope(t.Context(), nil, settings.source, settings.options)
		assert.ErrorContains(t, err, want)
	}
}

package informers_test

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/cache"

	"github.com/nsinformer/nsinformer/informers"
	"github.com/nsinformer/nsinformer/namespaces"
)

func TestKindThatFailsEverywhereHoldsUpNoNamespace(t *testing.T) {
	for name, start := range map[string]func(*bench, string) cache.SharedIndexInformer{"optional": (*bench).startOptional, "late": (*bench).start} {
		t.Run(name, func(t *testing.T) {
			onBench(t, informers.ScopeOptions{}, func(b *bench) {
				for _, namespace := range tenants {
					b.fail(place{namespace, "pods"}, errUnavailable)
				}
				healthy := b.start("configmaps")
				failing := start(b, "pods")
				require.NoError(b, b.set.Add("c"))
				pass(time.Hour)
				b.shows(healthy, "a/x", "b/x", "c/x")
				assert.Equal(b, name == "optional", failing.HasSynced(), "a required one never syncs empty")
				_, _, err := failing.GetStore().GetByKey("a/x")
				require.ErrorAs(b, err, new(*informers.UnavailableError))

				for _, namespace := range tenants {
					b.fail(place{namespace, "pods"}, nil)
				}
				pass(time.Minute)
				assert.True(b, failing.HasSynced())
				b.shows(failing, "a/x", "b/x", "c/x")
			})
		})
	}
}

func TestOptionalInformerSyncsPastOneFailingTenant(t *testing.T) {
	onBench(t, informers.ScopeOptions{}, func(b *bench) {
		b.fail(place{"b", "pods"}, errUnavailable)
		b.start("configmaps")
		optional := b.startOptional("pods")
		pass(time.Minute)
		assert.True(b, optional.HasSynced())
		b.is("b", informers.StateActive, informers.ReasonPartial)
	})
}

func TestClusterWideScopeThatCanReadNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, everything := &bench{T: t, simulation: newSimulation(0)}, place{"", "pods"}
		b.scope = newScope(t, b.config(), namespaces.All(), informers.ScopeOptions{})
		b.fail(everything, errUnavailable)
		optional := b.startOptional("pods")
		pass(time.Hour)
		assert.False(t, optional.HasSynced(), "never synced but empty")
		b.fail(everything, errForbidden)
		pass(time.Minute)
		assert.True(t, optional.HasSynced())
		assert.ErrorContains(t, b.scope.Ready(nil), "ClusterRoleBinding")
		b.fail(everything, nil)
		pass(time.Minute)
		assert.NoError(t, b.scope.Ready(nil))
	})
}

func TestWithoutReadyzADenialMustOutlastEachRestart(t *testing.T) {
	onBench(t, informers.ScopeOptions{}, func(b *bench) {
		b.change(func() { b.opaque = true })
		informer := b.start("configmaps")
		pass(time.Minute)
		// The server denies falsely, is down for a while, and comes back denying falsely again.
		b.change(func() { b.lying = time.Now().Add(50 * time.Second) })
		b.drop(everywhere)
		pass(5 * time.Second)
		b.change(func() { b.unready = time.Now().Add(28 * time.Second) })
		pass(2 * time.Minute)
		assert.NotContains(b, strings.Join(b.logs.all(), ""), "Parked")

		b.fail(place{"b", "configmaps"}, errForbidden)
		pass(25 * time.Second)
		b.shows(informer, "a/x", "b/x")
		pass(time.Minute)
		b.shows(informer, "a/x")
	})
}

func TestGrantThatNoReviewShowsIsNoticed(t *testing.T) {
	onBench(t, informers.ScopeOptions{}, func(b *bench) {
		b.fail(place{"b", "services"}, errForbidden) // the simulation's reviews never name Services
		b.start("configmaps")
		optional := b.startOptional("services")
		pass(time.Minute)
		require.False(b, b.scope.Holds(optional, "b"))
		b.fail(place{"b", "services"}, nil)
		pass(time.Hour)
		assert.True(b, b.scope.Holds(optional, "b"))
	})
}

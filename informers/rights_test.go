package informers_test

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/nsinformer/nsinformer/informers"
	"github.com/nsinformer/nsinformer/namespaces"
)

// add wants so many more namespaces, in which every resource fails in the given way, or not at all.
func (b *bench) add(prefix string, count int, failure error) {
	var names []string
	for i := range count {
		names = append(names, fmt.Sprint(prefix, "-", i))
		for _, resource := range simulated {
			b.fail(place{names[i], resource}, failure)
		}
	}
	require.NoError(b, b.set.Add(names...))
}

// until returns how long it takes for a namespace to become active, or to stop being so.
func (b *bench) until(namespace string, active bool) time.Duration {
	began := time.Now()
	for b.scope.Active(namespace) != active && time.Since(began) < time.Hour {
		pass(100 * time.Millisecond)
	}
	return time.Since(began)
}

func (b *bench) deny(namespace string, failure error) {
	for _, resource := range simulated {
		b.fail(place{namespace, resource}, failure)
	}
}

// eachAuthorizer runs a test with RBAC alone, and with a webhook that rules reviews are blind to.
func eachAuthorizer(t *testing.T, options informers.ScopeOptions, test func(*bench)) {
	for name, webhook := range map[string]bool{"RBAC": false, "webhook": true} {
		t.Run(name, func(t *testing.T) {
			onBench(t, options, func(b *bench) {
				b.change(func() { b.webhook = webhook })
				test(b)
			})
		})
	}
}

func TestChecksGoWhereSomethingHappens(t *testing.T) {
	eachAuthorizer(t, informers.ScopeOptions{Rules: declared}, func(b *bench) {
		const tenants, missing = 100, 1000
		for _, resource := range simulated {
			b.start(resource)
		}
		b.add("tenant", tenants, nil)
		b.add("missing", missing, errForbidden)
		pass(10 * time.Second)

		b.deny("tenant-7", errForbidden)
		b.write(place{"tenant-7", "secrets"}, "x", watch.Added)
		assert.LessOrEqual(b, b.until("tenant-7", false), 8*time.Second)
		pass(45 * time.Second)
		b.deny("tenant-7", nil)
		assert.LessOrEqual(b, b.until("tenant-7", true), 6*time.Second)

		pass(3 * time.Minute)
		requests, forbidden := b.count(func() { pass(2 * time.Minute) })
		assert.LessOrEqual(b, requests, 121)
		assert.LessOrEqual(b, forbidden, 7)

		b.deny("tenant-8", errForbidden)
		b.deny("missing-8", nil)
		assert.Less(b, b.until("tenant-8", false), 8*time.Minute, "a quiet revocation is noticed in its turn")
		assert.Less(b, b.until("missing-8", true), 25*time.Minute)
	})
}

func TestMissingNamespaceIsAskedForOneKindOnly(t *testing.T) {
	onBench(t, informers.ScopeOptions{}, func(b *bench) {
		const missing = 1000
		for _, resource := range simulated {
			b.start(resource)
		}
		b.change(func() { b.latency = 500 * time.Millisecond })
		_, forbidden := b.count(func() {
			b.add("missing", missing, errForbidden)
			pass(18 * time.Second)
		})
		b.change(func() { b.latency = 0 })
		pass(time.Second) // no list may be asleep when the test ends
		b.is("missing-999", informers.StateParked, informers.ReasonDenied)
		assert.Less(b, forbidden, 3*missing, "two confirm a denial, and a few are in flight together")
	})
}

func TestPromptedChecksStayWithinTheirBudget(t *testing.T) {
	onBench(t, informers.ScopeOptions{PollQPS: -1}, func(b *bench) {
		b.add("tenant", 200, nil)
		b.start("configmaps")
		requests, _ := b.count(func() { pass(4 * time.Minute) })
		assert.Zero(b, requests, "polling is off")
		requests, _ = b.count(func() {
			for range 10 {
				for i := range 200 {
					b.scope.Recheck(fmt.Sprint("tenant-", i))
				}
				pass(time.Second)
			}
		})
		assert.InDelta(b, 100, requests, 2)
	})
}

func TestTouchedNamespaceIsCheckedAtOnce(t *testing.T) {
	onBench(t, informers.ScopeOptions{PollQPS: -1}, func(b *bench) {
		b.deny("b", errForbidden)
		b.start("configmaps")
		pass(time.Hour)
		b.report(namespaces.Change{Touched: []string{"b"}})
		pass(time.Second)
		b.deny("b", nil)
		assert.Less(b, b.until("b", true), time.Second)
	})
}

func TestDeclaredRuleIsRevoked(t *testing.T) {
	eachAuthorizer(t, informers.ScopeOptions{Rules: declared}, func(b *bench) {
		b.start("configmaps")
		b.fail(place{"b", "endpoints"}, errForbidden)
		assert.Less(b, b.until("b", false), time.Minute)
		assert.Equal(b, declared, b.scope.NamespaceStatus("b").Missing)
		pass(time.Hour)
		assert.False(b, b.scope.Active("b"))
		b.fail(place{"b", "endpoints"}, nil)
		assert.Less(b, b.until("b", true), 7*time.Second)
	})
}

func TestRevocationWhileTheWebhookIsDownStopsDelivery(t *testing.T) {
	onBench(t, informers.ScopeOptions{}, func(b *bench) {
		b.change(func() { b.webhook, b.webhookDown = true, true })
		informer := b.start("configmaps")
		b.deny("b", errForbidden)
		pass(10 * time.Second)
		b.write(place{"b", "configmaps"}, "y", watch.Added)
		pass(10 * time.Second)
		b.shows(informer, "a/x", "b/x")
		b.is("b", informers.StateActive, informers.ReasonStale)
		assert.Contains(b, strings.Join(b.scope.Status().Problems, ""), "the webhook is down")
	})
}

func TestGapInTheRoleWithdrawsNothing(t *testing.T) {
	eachAuthorizer(t, informers.ScopeOptions{}, func(b *bench) {
		b.add("tenant", 400, nil)
		b.start("configmaps")
		pass(time.Minute)
		b.change(func() { b.lying = time.Now().Add(20 * time.Second) })
		b.drop(everywhere)
		pass(22 * time.Second)
		assert.NotContains(b, strings.Join(b.logs.all(), ""), "Parked")
		assert.EqualValues(b, 402, b.scope.Status().Watches, "when one was back, the rest tried at once")
	})
}

func TestRoleThatReturnsBringsAllBackAtOnce(t *testing.T) {
	onBench(t, informers.ScopeOptions{}, func(b *bench) {
		b.add("tenant", 400, nil)
		informer := b.start("configmaps")
		pass(time.Minute)
		b.change(func() { b.lying = time.Now().Add(10 * time.Minute) })
		b.drop(everywhere)
		pass(time.Minute)
		b.shows(informer)
		pass(9*time.Minute + 5*time.Second)
		assert.EqualValues(b, 402, b.scope.Status().Watches)
	})
}

func TestGrantAfterParkingIsPromptWhereAnOptionalKindWasDeniedAllAlong(t *testing.T) {
	onBench(t, informers.ScopeOptions{PollQPS: -1}, func(b *bench) {
		b.fail(place{"b", "pods"}, errForbidden)
		b.start("configmaps")
		b.startOptional("pods")
		pass(time.Hour)
		b.fail(place{"b", "configmaps"}, errForbidden)
		b.scope.Recheck("b")
		b.until("b", false)
		pass(10 * time.Second)
		b.fail(place{"b", "configmaps"}, nil)
		assert.Less(b, b.until("b", true), 12*time.Second)
	})
}

func TestServerThatIsNeverReadyStillConfirmsDenialsAndIsNotFlooded(t *testing.T) {
	onBench(t, informers.ScopeOptions{}, func(b *bench) {
		informer := b.start("configmaps")
		pass(time.Minute)
		b.change(func() { b.lying, b.latency = time.Now().Add(time.Hour), 10*time.Millisecond })
		b.drop(everywhere)
		pass(5 * time.Second)
		b.change(func() { b.unready = time.Now().Add(time.Hour) })
		_, forbidden := b.count(func() { pass(4 * time.Minute) })
		assert.Less(b, forbidden, 100)
		b.shows(informer, "a/x", "b/x")
		pass(2 * time.Minute)
		b.shows(informer)
		b.change(func() { b.latency = 0 })
		pass(time.Second) // no list may be asleep when the test ends
	})
}

func TestTenantsThatCannotBeLoadedAreRetriedSlowly(t *testing.T) {
	onBench(t, informers.ScopeOptions{PollQPS: -1}, func(b *bench) {
		b.add("broken", 100, io.ErrNoProgress)
		b.start("configmaps")
		pass(3 * time.Minute)
		requests, _ := b.count(func() { pass(time.Minute) })
		assert.LessOrEqual(b, requests, 7)
	})
}

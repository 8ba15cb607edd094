package informers_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/nsinformer/nsinformer/informers"
	"github.com/nsinformer/nsinformer/internal/dev/controlplane"
	"github.com/nsinformer/nsinformer/internal/dev/testbed"
	"github.com/nsinformer/nsinformer/namespaces"
)

// BenchmarkNotice measures the checks of rights, with default options, for three kinds in
// 2,000 namespaces among 10,000 missing ones. Each half takes about five minutes. Run it with -benchtime 1x.
func BenchmarkNotice(b *testing.B) {
	b.Run("RBAC", func(b *testing.B) { benchmarkNotice(b, nil) })
	b.Run("webhook", func(b *testing.B) { benchmarkNotice(b, testbed.NewWebhook(b).Flags) })
}

func benchmarkNotice(b *testing.B, flags map[string]string) {
	const tenants, missing, trials = 2000, 10_000, 20
	plane, ctx := testbed.Own(b, controlplane.Options{Flags: flags}), b.Context()
	user, set := testbed.NewUser(b, plane, testbed.Rule("", "configmaps,secrets,services", "list,watch")), namespaces.NewSet()
	name := func(i int) string { return fmt.Sprint("team-", i) }
	for i := range tenants + missing {
		require.NoError(b, set.Add(name(i)))
		if i < tenants {
			require.NoError(b, plane.CreateNamespace(ctx, name(i)))
			require.NoError(b, plane.Bind(ctx, name(i), user.Name, user.Name))
		}
	}
	config, err := plane.User(user.Name)
	require.NoError(b, err)
	var requests, forbidden atomic.Int64 // without watch renewals
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return testbed.RoundTripper(func(r *http.Request) (*http.Response, error) {
			response, err := next.RoundTrip(r)
			if !r.URL.Query().Has("watch") {
				requests.Add(1)
			}
			if err == nil && response.StatusCode == http.StatusForbidden {
				forbidden.Add(1)
			}
			return response, err
		})
	})
	began, scope := time.Now(), newScope(b, config, set, informers.ScopeOptions{})
	var started []interface{ HasSynced() bool }
	for _, resource := range []schema.GroupVersionResource{configMaps, secrets, corev1.SchemeGroupVersion.WithResource("services")} {
		informer := entries["typed"](b, request{scope: scope, config: config, resource: resource})
		informer.start(b)
		started = append(started, informer)
	}
	awaitSync(b, started...)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(time.Since(began).Seconds(), "s-sync")
	b.ReportMetric(float64(forbidden.Load()), "403s-start")

	// Each trial has a namespace of its own, and starts at a random moment. Its time runs from when act returns.
	var revocations, grants [trials]float64
	until := func(namespace string, active bool) float64 {
		began := time.Now()
		assert.Eventually(b, func() bool { return scope.Active(namespace) == active }, 5*time.Minute, 10*time.Millisecond)
		return time.Since(began).Seconds()
	}
	var running sync.WaitGroup
	for i := range trials {
		running.Go(func() {
			time.Sleep(rand.N(20 * time.Second))
			user.Revoke(name(i))
			put(b, plane.Admin, name(i), "one", "1")
			revocations[i] = until(name(i), false)
			time.Sleep(rand.N(50 * time.Second))
			assert.NoError(b, plane.Bind(ctx, name(i), user.Name, user.Name))
			grants[i] = until(name(i), true)
		})
	}
	running.Wait()
	b.ReportMetric(slices.Max(revocations[:]), "s-worst-revocation")
	b.ReportMetric(slices.Max(grants[:]), "s-worst-grant")

	time.Sleep(time.Until(began.Add(3 * time.Minute)))
	requests.Store(0)
	forbidden.Store(0)
	time.Sleep(time.Minute)
	b.ReportMetric(float64(requests.Load())/60, "idle-requests/s")
	b.ReportMetric(float64(forbidden.Load()), "idle-403s/min")
}

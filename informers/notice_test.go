package informers_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/nsinformer/nsinformer/informers"
	"github.com/nsinformer/nsinformer/internal/dev/testbed"
	"github.com/nsinformer/nsinformer/namespaces"
)

// BenchmarkNotice times how soon grants and revocations take effect among 100 namespaces, with default options.
// Each trial has a namespace of its own and starts at a random moment, so they overlap. Run it with -benchtime 1x.
func BenchmarkNotice(b *testing.B) {
	const trials = 20
	user := newUser(b)
	user.GrantRules("", testbed.Rule("", "namespaces", "list,watch"))
	plane, ctx, config := user.Plane, b.Context(), user.Config()
	name := func(i int) string { return fmt.Sprintf("%s-notice-%d", user.Name, i) }
	for i := range 100 {
		require.NoError(b, plane.CreateNamespace(ctx, name(i)))
		user.Grant(name(i))
	}
	pattern, err := namespaces.Parse(user.Name + "-notice-*")
	require.NoError(b, err)
	scope := newScope(b, config, namespaces.Discover(config, namespaces.Filter{Pattern: pattern}), informers.ScopeOptions{})
	client := kubernetes.NewForConfigOrDie(config)
	first := entries["typed"](b, request{scope: scope, config: config, resource: configMaps})
	second := entries["typed"](b, request{scope: scope, config: config, resource: secrets})
	first.start(b)
	second.start(b)
	awaitSync(b, first, second)

	// The time runs from when act returns.
	measure := func(title string, offset int, active bool, act func(namespace string) error) {
		b.Run(title, func(b *testing.B) {
			require.Equal(b, 1, b.N, "run with -benchtime 1x")
			times := make([]float64, trials)
			var wg sync.WaitGroup
			for i := range trials {
				wg.Go(func() {
					time.Sleep(rand.N(30 * time.Second))
					assert.NoError(b, act(name(offset+i)))
					began := time.Now()
					assert.Eventually(b, func() bool { return scope.Active(name(offset+i)) == active }, 2*time.Minute, 10*time.Millisecond)
					times[i] = time.Since(began).Seconds()
				})
			}
			wg.Wait()
			slices.Sort(times)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(times[trials/2], "s-median")
			b.ReportMetric(times[trials-1], "s-worst")
		})
	}
	revoke := func(namespace string) error { return plane.Unbind(ctx, namespace, user.Name) }
	grant := func(namespace string) error { return plane.Bind(ctx, namespace, user.Name, user.Name) }
	measure("revocation", 0, false, revoke)
	measure("revocation and a 403", trials, false, func(namespace string) error {
		user.Revoke(namespace)
		_, err := client.CoreV1().ConfigMaps(namespace).List(ctx, metav1.ListOptions{})
		assert.Error(b, err)
		return nil
	})
	measure("grant", 0, true, grant)
	measure("grant within a second of a new namespace", 100, true, func(namespace string) error {
		if err := plane.CreateNamespace(ctx, namespace); err != nil {
			return err
		}
		time.Sleep(rand.N(time.Second))
		return grant(namespace)
	})
}

// BenchmarkParked counts the steady requests for 2,000 namespaces that are all denied. Run it with -benchtime 1x.
func BenchmarkParked(b *testing.B) {
	const period = 30 * time.Second
	user, set := newUser(b), namespaces.NewSet()
	for i := range 2000 {
		require.NoError(b, set.Add(fmt.Sprint("missing-", i)))
	}
	config := user.Config()
	scope := newScope(b, config, set, informers.ScopeOptions{})
	informer := entries["typed"](b, request{scope: scope, config: config, resource: configMaps})
	informer.start(b)
	awaitSync(b, informer)
	before := len(user.Requests())
	time.Sleep(period)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(len(user.Requests())-before)/period.Seconds(), "requests/s")
}

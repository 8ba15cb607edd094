package informers_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/time/rate"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/nsinformer/nsinformer/informers"
	"github.com/nsinformer/nsinformer/internal/dev/testbed"
	"github.com/nsinformer/nsinformer/namespaces"
)

var fullSoak = flag.Bool("soak", false, "make TestSoak pass 10,000 namespaces through a window of 500, in 30 minutes")

// footprint returns the live heap in bytes, and the number of goroutines.
func footprint() (heap, goroutines int) {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // pools take two collections to empty
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc), runtime.NumGoroutine()
}

// TestSoak is not parallel, as it weighs the whole process.
func TestSoak(t *testing.T) {
	window, passing, period, retention := 10, 40, 2*time.Second, 2*time.Second
	if *fullSoak {
		window, passing, period, retention = 500, 10000, 30*time.Minute, 30*time.Second
	}
	user, set := newUser(t), namespaces.NewSet()
	plane, ctx := user.Plane, t.Context()
	config, err := plane.User(user.Name) // it keeps no record of requests
	require.NoError(t, err)
	scope := newScope(t, config, set, informers.ScopeOptions{DrainPeriod: time.Second}.WithRetention(retention))
	typed := entries["typed"](t, request{scope: scope, config: config, resource: configMaps})
	partial := entries["metadata"](t, request{scope: scope, config: config, resource: secrets})
	var events, deletions atomic.Int64
	_, err = typed.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(any) { events.Add(1) },
		UpdateFunc: func(_, _ any) { events.Add(1) },
		DeleteFunc: func(any) { deletions.Add(1) },
	})
	require.NoError(t, err)
	typed.start(t)
	partial.start(t)

	name := func(i int) string { return fmt.Sprintf("%s-soak-%d", user.Name, i) }
	// A namespace is wanted before it is bound, so that some first requests are denied.
	arrive := func(i int) {
		require.NoError(t, plane.CreateNamespace(ctx, name(i)))
		require.NoError(t, set.Add(name(i)))
		require.NoError(t, plane.Bind(ctx, name(i), user.Name, user.Name))
		put(t, plane.Admin, name(i), "one", "0")
		putSecret(t, plane.Admin, name(i), "one")
	}
	converge := func(first int) {
		testbed.Eventually(t, func(c *assert.CollectT) {
			require.Equal(c, window, scope.Records(), "no record outlives its retention")
			require.EqualValues(c, 2*window, scope.Status().Watches)
			require.Len(c, typed.GetStore().ListKeys(), window)
			require.Len(c, partial.GetStore().ListKeys(), window)
		})
		for i := first; i < first+window; i++ {
			truth, err := plane.Admin.CoreV1().ConfigMaps(name(i)).Get(ctx, "one", metav1.GetOptions{})
			require.NoError(t, err)
			testbed.Eventually(t, func(c *assert.CollectT) {
				cached, exists, _ := typed.GetStore().Get(truth)
				require.True(c, exists)
				assert.Equal(c, versionOf(truth), versionOf(cached))
			})
		}
	}
	for i := range window {
		arrive(i)
	}
	converge(0)
	baseHeap, baseGoroutines := footprint()

	began, random := time.Now(), rand.New(rand.NewPCG(1, 1))
	pace := rate.NewLimiter(rate.Every(period/time.Duration(passing)), passing/20)
	pace.AllowN(began, pace.Burst())
	for oldest := range passing {
		require.NoError(t, pace.Wait(ctx))
		arrive(oldest + window)
		set.Remove(name(oldest))
		someone := name(oldest + 1 + random.IntN(window))
		put(t, plane.Admin, someone, "one", fmt.Sprint(oldest))
		switch doomed := oldest + window; {
		case oldest%10 == 0:
			set.Remove(someone)
			require.NoError(t, set.Add(someone))
		case oldest%10 == 5 && doomed-window/10 < passing:
			require.NoError(t, plane.Unbind(ctx, name(doomed-window/10), user.Name))
		}
	}
	converge(passing)
	assert.Zero(t, deletions.Load(), "nothing was deleted")

	// The slack is for requests in flight and for buffers: HTTP/2 keeps 1 kB for each watch once it has delivered anything.
	// The fence never lapses, so the name of each namespace that has left stays in a set.
	const bytesPerName = 80
	var heap, goroutines int
	testbed.Eventually(t, func(c *assert.CollectT) {
		heap, goroutines = footprint()
		assert.LessOrEqual(c, goroutines, baseGoroutines+10)
		assert.LessOrEqual(c, heap, baseHeap+baseHeap/10+passing*bytesPerName)
	})
	t.Logf("%d namespaces and %d events in %s: goroutines %d to %d, heap %.1f MB to %.1f MB",
		passing, events.Load(), time.Since(began).Round(time.Second), baseGoroutines, goroutines, float64(baseHeap)/1e6, float64(heap)/1e6)
}

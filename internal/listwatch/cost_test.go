package listwatch_test

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apiruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/nsinformer/nsinformer/internal/listwatch"
)

// BenchmarkCost weighs an idle Loop and an idle Reflector, without the connection that both need. Run it with -benchtime 1x.
// The Reflector's watch goes through watch.Filter, as that is what it takes to see the errors which it keeps to itself.
func BenchmarkCost(b *testing.B) {
	const watches = 2000
	pacer, err := listwatch.NewPacer(nil, listwatch.DefaultGrace)
	require.NoError(b, err)
	for _, name := range []string{"Loop", "Reflector"} {
		b.Run(name, func(b *testing.B) {
			var open atomic.Int64
			source := &cache.ListWatch{
				ListWithContextFunc: func(context.Context, metav1.ListOptions) (apiruntime.Object, error) { return &corev1.PodList{}, nil },
				WatchFuncWithContext: func(context.Context, metav1.ListOptions) (watch.Interface, error) {
					if open.Add(1); name == "Loop" {
						return watch.NewFake(), nil
					}
					return watch.Filter(watch.NewFake(), func(e watch.Event) (watch.Event, bool) { return e, true }), nil
				},
			}
			weigh := func() (bytes, goroutines float64) {
				var stats runtime.MemStats
				runtime.GC()
				runtime.GC()
				runtime.ReadMemStats(&stats)
				return float64(stats.HeapAlloc + stats.StackInuse), float64(runtime.NumGoroutine())
			}
			ctx, cancel := context.WithCancel(b.Context())
			var running sync.WaitGroup
			defer running.Wait()
			defer cancel()
			kind, shared := &listwatch.Kind{}, cache.NewStore(cache.MetaNamespaceKeyFunc)
			bytesBefore, goroutinesBefore := weigh()
			for range watches {
				if name == "Loop" {
					loop := &listwatch.Loop{Retrier: listwatch.Retrier{Pacer: pacer, Kind: kind}, Source: source, Sink: discard{}, Current: func() {}}
					running.Go(func() { _ = loop.Run(ctx) })
				} else {
					running.Go(func() { cache.NewNamedReflector(name, source, &corev1.Pod{}, shared, 0).RunWithContext(ctx) })
				}
			}
			require.Eventually(b, func() bool { return open.Load() >= watches }, time.Minute, 100*time.Millisecond)
			bytes, goroutines := weigh()
			b.ReportMetric(0, "ns/op")
			b.ReportMetric((bytes-bytesBefore)/watches, "B/watch")
			b.ReportMetric((goroutines-goroutinesBefore)/watches, "goroutines/watch")
		})
	}
}

package informers_test

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/nsinformer/nsinformer/informers"
)

// TestDifferential gives the same faults to client-go's informer and to ours.
// Ours must end up to date, and no later, give or take the jitter of both back-offs.
func TestDifferential(t *testing.T) {
	at := place{"a", "configmaps"}
	failFor := func(period time.Duration, err error) func(*bench) {
		return func(b *bench) {
			b.fail(at, err)
			b.drop(everywhere)
			b.write(at, "x", watch.Deleted)
			pass(period)
			b.fail(at, nil)
		}
	}
	failWatches := func(err error) func(*bench) {
		return func(b *bench) {
			b.change(func() { b.shelf(at).watchFailure = err })
			b.drop(everywhere)
			pass(5 * time.Minute)
		}
	}
	for name, script := range map[string]struct {
		fault         func(*bench)
		stockIsFooled bool
	}{
		"dropped watch": {fault: func(b *bench) { b.drop(everywhere) }},
		"503s":          {fault: failFor(10*time.Minute, errUnavailable)},
		"429s":          {fault: failFor(time.Minute, apierrors.NewTooManyRequests("", 1))},
		"401s":          {fault: failFor(time.Minute, apierrors.NewUnauthorized(""))},
		"403s":          {fault: failFor(10*time.Minute, errForbidden)},
		"404s":          {fault: failFor(10*time.Minute, errUnserved)},
		"refused":       {fault: failFor(time.Minute, &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED})},
		"undecodable":   {fault: failFor(time.Minute, errors.New("cannot decode"))},
		"watch is 405":  {fault: failWatches(apierrors.NewMethodNotSupported(schema.GroupResource{}, "watch"))},
		"watch is 500":  {fault: failWatches(apierrors.NewInternalError(io.EOF))},
		"compacted history": {fault: func(b *bench) {
			b.drop(everywhere)
			b.write(at, "x", watch.Deleted)
			b.change(func() { b.compacted = b.version })
		}},
		"restored storage": {stockIsFooled: true, fault: func(b *bench) {
			for i := range 50 {
				b.write(at, fmt.Sprint("lost-", i), watch.Added)
			}
			pass(time.Minute)
			b.restore(10)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			onBench(t, informers.ScopeOptions{}, func(b *bench) {
				ours, stock := b.start("configmaps"), cache.NewSharedIndexInformer(b.listWatch(at), &corev1.ConfigMap{}, rareResync, nil)
				// The default handler limits its rate by the real clock.
				require.NoError(b, stock.SetWatchErrorHandler(func(*cache.Reflector, error) {}))
				run(b, stock)
				pass(time.Minute)
				script.fault(b)
				b.write(at, "y", watch.Added)
				lag := map[cache.SharedIndexInformer]time.Duration{}
				for range 120 {
					for _, informer := range []cache.SharedIndexInformer{ours, stock} {
						contents := (&modelled{SharedIndexInformer: informer}).contents()
						if delete(contents, "b/x"); !maps.Equal(contents, b.truth(at)) {
							lag[informer] += time.Second
						}
					}
					pass(time.Second)
				}
				assert.LessOrEqual(b, lag[ours], min(lag[stock]+15*time.Second, 16*time.Second))
				assert.Equal(b, script.stockIsFooled, lag[stock] == 2*time.Minute)
			})
		})
	}
}

func TestKindThatCannotBeWatchedIsPolled(t *testing.T) {
	onBench(t, informers.ScopeOptions{}, func(b *bench) {
		for _, namespace := range tenants {
			b.change(func() {
				b.shelf(place{namespace, "pods"}).watchFailure = apierrors.NewMethodNotSupported(schema.GroupResource{}, "watch")
			})
		}
		assert.True(b, b.start("pods").HasSynced())
		b.is("a", informers.StateActive, informers.ReasonWatching)
	})
}

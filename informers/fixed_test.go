package informers_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/nsinformer/nsinformer/informers"
	"github.com/nsinformer/nsinformer/internal/informer"
	"github.com/nsinformer/nsinformer/namespaces"
)

// startFixed starts an informer as ctrlcache does for a name in ByObject.Namespaces.
func (b *bench) startFixed(at place) cache.SharedIndexInformer {
	fixed := b.informer(b.scope, at.resource, func(o *informer.Options) { o.Fixed = at.namespace })
	run(b, fixed)
	pass(time.Second)
	return fixed
}

func TestRevokedFixedNamespaceIsNeverCalledGone(t *testing.T) {
	for _, tombstones := range []bool{false, true} {
		onBench(t, informers.ScopeOptions{WithdrawalTombstones: tombstones}, func(b *bench) {
			home := place{"c", "secrets"}
			b.start("secrets")
			fixed := b.startFixed(home)
			b.fail(home, errForbidden)
			pass(20 * time.Second)
			b.fail(home, nil)
			assert.Equal(b, "found", b.get(fixed, "c/x"), "a restarting server denies for some seconds")
			pass(time.Minute)

			assert.ErrorContains(b, b.scope.Sweep(b.Context(), secrets.GroupResource(), func(ctx context.Context) error {
				b.fail(home, errForbidden)
				pass(time.Minute)
				return ctx.Err()
			}), "changed during the sweep")
			assert.Equal(b, "unavailable", b.get(fixed, "c/x"))
			assert.ErrorContains(b, b.remove(home), "cannot see")

			b.fail(home, errUnavailable)
			pass(time.Minute)
			assert.Equal(b, "unavailable", b.get(fixed, "c/x"), "another failure is no list")
			b.fail(home, nil)
			pass(time.Minute)
			assert.Equal(b, "found", b.get(fixed, "c/x"))
		})
	}
}

func TestFixedNamespaceThatIsDeletedAsATenant(t *testing.T) {
	for _, seenAfter := range []time.Duration{10 * time.Second, 5 * time.Minute} { // before and after the denial is confirmed
		onBench(t, informers.ScopeOptions{}, func(b *bench) {
			home := place{"a", "secrets"}
			b.start("configmaps")
			fixed, deletions := b.startFixed(home), make(chan any, 10)
			_, err := fixed.AddEventHandler(cache.ResourceEventHandlerFuncs{DeleteFunc: func(obj any) { deletions <- obj }})
			assert.NoError(b, err)
			b.fail(home, errForbidden)
			b.write(home, "x", watch.Modified)
			pass(seenAfter)
			b.report(namespaces.Change{Removed: []string{"a"}, Deleted: []string{"a"}})
			pass(time.Minute)
			assert.Len(b, deletions, 1)
			assert.Equal(b, "not found", b.get(fixed, "a/x"))
		})
	}
}

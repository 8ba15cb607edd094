package informers_test

import (
	"errors"
	"fmt"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/nsinformer/nsinformer/informers"
	"github.com/nsinformer/nsinformer/namespaces"
)

// The race detector judges this one.
func TestCallbacksNeedNoLocks(t *testing.T) {
	onBench(t, informers.ScopeOptions{}, func(b *bench) {
		const more = 50
		for i := range more {
			b.write(place{fmt.Sprint("n", i), "pods"}, "x", watch.Added)
			require.NoError(b, b.set.Add(fmt.Sprint("n", i)))
		}
		var tweaks, transforms, indexings int
		count := func(calls *int) {
			before := *calls
			runtime.Gosched()
			*calls = before + 1
		}
		informer := b.informer(b.scope, "pods", informers.WithTweakListOptions(func(*metav1.ListOptions) { count(&tweaks) }),
			informers.WithTransform(func(obj any) (any, error) { count(&transforms); return obj, nil }))
		require.NoError(b, informer.AddIndexers(cache.Indexers{"counted": func(any) ([]string, error) { count(&indexings); return nil, nil }}))
		run(b, informer)
		synctest.Wait()
		assert.Equal(b, []int{2 * (more + 2), more + 2, more + 2}, []int{tweaks, transforms, indexings})
	})
}

func TestLateIndexMayReadTheScope(t *testing.T) {
	onBench(t, informers.ScopeOptions{}, func(b *bench) {
		indexed, other := b.start("configmaps"), b.start("secrets")
		b.fail(place{"c", "secrets"}, errors.New("not yet"))
		require.NoError(b, b.set.Add("c"))
		synctest.Wait() // c's ConfigMaps are loaded, and unseen
		require.NoError(b, indexed.AddIndexers(cache.Indexers{"curious": func(obj any) ([]string, error) {
			b.scope.Active("a")
			b.get(other, cache.MetaObjectToName(obj.(metav1.Object)).String())
			return []string{"all"}, nil
		}}))
		b.fail(place{"c", "secrets"}, nil)
		require.NoError(b, b.scope.WaitActive(b.Context(), "c"))
		keys, err := indexed.GetIndexer().IndexKeys("curious", "all")
		require.NoError(b, err)
		assert.Equal(b, []string{"a/x", "b/x", "c/x"}, keys)
	})
}

func TestClusterWideWatchSkipsARejectedEvent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := newSimulation(0)
		scope := newScope(t, server.config(), namespaces.All(), informers.ScopeOptions{})
		informer := server.informer(scope, "pods", informers.WithTransform(func(obj any) (any, error) {
			if obj.(metav1.Object).GetName() == "bad" {
				return nil, errors.New("rejected")
			}
			return obj, nil
		}))
		run(t, informer)
		pass(time.Second)
		server.write(place{"", "pods"}, "bad", watch.Added)
		server.write(place{"", "pods"}, "good", watch.Added)
		synctest.Wait()
		assert.Equal(t, []string{"good"}, informer.GetStore().ListKeys())
		assert.EqualValues(t, 1, scope.Status().Errors)
	})
}

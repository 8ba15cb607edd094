package relay_test

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"

	"github.com/nsinformer/nsinformer/internal/relay"
	"github.com/nsinformer/nsinformer/internal/store"
)

func pod(name, version string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "a", Name: name, ResourceVersion: version}}
}

// eachExample runs a test with objects that the stock reflector passes, and with ones that need carriers.
// events returns what a handler has heard since the last call.
func eachExample(t *testing.T, test func(t *testing.T, s *store.Store, events func() []string)) {
	for _, example := range []runtime.Object{&corev1.Pod{}, &corev1.Node{}} {
		synctest.Test(t, func(t *testing.T) {
			s, heard := store.New(store.Options{}), make(chan string, 2000)
			r := relay.New(s, example, cache.SharedIndexInformerOptions{ResyncPeriod: time.Hour})
			_, err := r.AddEventHandlerWithOptions(cache.ResourceEventHandlerDetailedFuncs{
				AddFunc: func(obj any, initial bool) { heard <- fmt.Sprint("add ", obj.(*corev1.Pod).Name, " ", initial) },
				UpdateFunc: func(old, obj any) {
					heard <- old.(*corev1.Pod).ResourceVersion + ">" + obj.(*corev1.Pod).ResourceVersion
				},
				DeleteFunc: func(obj any) { heard <- "tombstone " + obj.(cache.DeletedFinalStateUnknown).Obj.(*corev1.Pod).Name },
			}, cache.HandlerOptions{})
			require.NoError(t, err)
			go r.RunWithContext(t.Context())
			synctest.Wait()
			test(t, s, func() (events []string) {
				for synctest.Wait(); len(heard) > 0; {
					events = append(events, <-heard)
				}
				return events
			})
		})
	}
}

func show(t *testing.T, s *store.Store, returning bool, objects ...any) *store.Partition {
	p := s.Partition("a", returning)
	require.NoError(t, p.Replace(objects, nil, "1"))
	store.Show(p)
	return p
}

func TestWithdrawalAndReturn(t *testing.T) {
	eachExample(t, func(t *testing.T, s *store.Store, events func() []string) {
		store.Hide(show(t, s, false, pod("x", "1"), pod("y", "2")))
		time.Sleep(2 * time.Hour)
		assert.Equal(t, []string{"add x false", "add y false"}, events(), "no delete, and no resync")

		p := show(t, s, true, pod("x", "1"))
		assert.Equal(t, []string{"tombstone y", "add x true"}, events())
		time.Sleep(time.Hour)
		synctest.Wait()
		require.NoError(t, p.Put(pod("x", "3"), "3"))
		p.Replay()
		assert.Equal(t, []string{"1>1", "1>3", "add x true"}, events())
	})
}

func TestBurstKeepsItsOrder(t *testing.T) {
	eachExample(t, func(t *testing.T, s *store.Store, events func() []string) {
		p, want := show(t, s, false, pod("x", "0")), []string{"add x false"}
		for i := range 1000 {
			require.NoError(t, p.Put(pod("x", fmt.Sprint(i+1)), "1"))
			want = append(want, fmt.Sprint(i, ">", i+1))
		}
		assert.Equal(t, want, events())
	})
}

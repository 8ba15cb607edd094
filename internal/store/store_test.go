package store_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/tools/cache"

	"github.com/nsinformer/nsinformer/internal/store"
)

func pod(namespace, name, node string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, Spec: corev1.PodSpec{NodeName: node}}
}

var indexers = cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc, "node": func(obj any) ([]string, error) {
	if p, ok := obj.(*corev1.Pod); ok && p.Spec.NodeName == "bad" {
		return nil, errors.New("bad node")
	} else if ok {
		return []string{p.Spec.NodeName}, nil
	}
	return nil, nil
}}

func newStore(t *testing.T) (*store.Store, *[]store.Event) {
	s, events := store.New(store.Options{}), &[]store.Event{}
	require.NoError(t, s.AddIndexers(indexers))
	s.Seal()
	s.Subscribe(func(emitted ...store.Event) { *events = append(*events, emitted...) })
	return s, events
}

func show(t *testing.T, s *store.Store, namespace, version string, objects ...any) *store.Partition {
	p := s.Partition(namespace, false)
	require.NoError(t, p.Replace(objects, nil, version))
	store.Show(p)
	return p
}

func TestReadsEqualThoseOfClientGosIndexer(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	s, _ := newStore(t)
	stock, shown := cache.NewIndexer(cache.MetaNamespaceKeyFunc, indexers), map[string]*store.Partition{}
	for range 2000 {
		object := pod(fmt.Sprint("team-", random.IntN(3)), fmt.Sprint(random.IntN(5)), fmt.Sprint(random.IntN(2)))
		switch p, action := shown[object.Namespace], random.IntN(10); {
		case p == nil:
			shown[object.Namespace] = show(t, s, object.Namespace, "1", object)
			require.NoError(t, stock.Add(object))
		case action == 0:
			for _, hidden := range p.Objects() {
				require.NoError(t, stock.Delete(hidden))
			}
			store.Hide(p)
			delete(shown, object.Namespace)
			require.NoError(t, p.Put(object, "2"), "a late write is ignored")
			_, _, err := s.Get(object)
			require.ErrorAs(t, err, new(store.NotHeldError))
		case action < 4:
			p.Delete(cache.MetaObjectToName(object).String(), object, "2")
			require.NoError(t, stock.Delete(object))
		default:
			require.NoError(t, errors.Join(p.Put(object, "2"), stock.Add(object)))
		}
		require.ElementsMatch(t, stock.ListKeys(), s.ListKeys())
		require.Len(t, s.List(), len(stock.List()))
		want, _ := stock.IndexKeys("node", "1")
		got, err := s.IndexKeys("node", "1")
		require.NoError(t, err)
		require.ElementsMatch(t, want, got)
	}
}

func TestTombstoneOfAHiddenObjectHasItsTypeAndOnlyItsMetadata(t *testing.T) {
	type summary struct {
		metav1.ObjectMeta
		Secret string
	}
	type wrapper struct{ *corev1.Pod }
	untyped := func(fields map[string]any) *unstructured.Unstructured {
		u := &unstructured.Unstructured{Object: fields}
		u.SetAPIVersion("v1")
		u.SetKind("Pod")
		u.SetNamespace("a")
		u.SetName("x")
		return u
	}
	for _, test := range []struct{ stored, want any }{
		{pod("a", "x", "node"), pod("a", "x", "")},
		{untyped(map[string]any{"spec": "secret"}), untyped(nil)},
		{&summary{pod("a", "x", "").ObjectMeta, "secret"}, &summary{ObjectMeta: pod("a", "x", "").ObjectMeta}},
		{wrapper{pod("a", "x", "node")}, wrapper{pod("a", "x", "node")}}, // an empty one could not take metadata
	} {
		s, events := newStore(t)
		store.Hide(show(t, s, "a", "1", test.stored))
		show(t, s, "a", "2")
		assert.Equal(t, []store.Event{
			{Type: store.Put, Object: test.stored}, {Type: store.Hidden, Object: test.stored}, {Type: store.DeletedWhileOut, Object: test.want},
		}, *events)
	}
}

func TestObjectThatAnIndexRejects(t *testing.T) {
	s, events := newStore(t)
	p := show(t, s, "a", "1", pod("a", "old", "good"))
	list := []any{pod("a", "old", "bad"), pod("a", "new", "bad"), pod("a", "fine", "good")}
	require.ErrorAs(t, p.Replace(list, nil, "2"), new(*store.ObjectError))
	assert.Equal(t, []string{"a/old"}, s.ListKeys(), "nothing has changed")

	require.NoError(t, p.Replace(list, map[string]error{}, "2"))
	assert.ElementsMatch(t, []string{"a/old", "a/fine"}, s.ListKeys())
	_, _, err := s.GetByKey("a/new")
	require.ErrorIs(t, err, store.ErrRejected)
	for _, event := range *events {
		assert.Equal(t, store.Put, event.Type)
	}
}

func TestVersions(t *testing.T) {
	s, _ := newStore(t)
	assert.Empty(t, s.LastStoreSyncResourceVersion())
	a, b := show(t, s, "a", "10"), show(t, s, "b", "10")
	s.NoteWrite("a", 20)
	b.Advance("30")
	assert.Equal(t, []string{"10", "19"}, []string{s.OldestVersion(), s.LastStoreSyncResourceVersion()})
	a.Advance("20")
	assert.Equal(t, []string{"20", "30"}, []string{s.OldestVersion(), s.LastStoreSyncResourceVersion()})
}

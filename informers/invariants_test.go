package informers_test

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/nsinformer/nsinformer/informers"
)

// A replica is a handler that replays its events.
type replica struct {
	exists func(metav1.Object) bool // on the server, now

	mu      sync.Mutex
	objects map[string]int
	newest  map[string]int
	faults  []string
}

func newReplica(exists func(metav1.Object) bool) *replica {
	return &replica{exists: exists, objects: map[string]int{}, newest: map[string]int{}}
}

// apply takes an event, which may be about an object that the replica knows, or one that it does not.
func (r *replica) apply(obj any, mayBeKnown, mayBeUnknown, deleted bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	object := obj.(*corev1.ConfigMap)
	key, version := cache.MetaObjectToName(object).String(), versionOf(obj)
	if _, known := r.objects[key]; known && !mayBeKnown || !known && !mayBeUnknown || version < r.newest[key] {
		r.faults = append(r.faults, fmt.Sprintf("%s at %d: known %t, newest %d", key, version, known, r.newest[key]))
	}
	if r.objects[key], r.newest[key] = version, version; deleted {
		if delete(r.objects, key); r.exists(object) {
			r.faults = append(r.faults, fmt.Sprintf("a delete of %s, which exists", key))
		}
	}
}

func (r *replica) OnAdd(obj any, initial bool) { r.apply(obj, initial, true, false) }
func (r *replica) OnUpdate(_, obj any)         { r.apply(obj, true, false, false) }

// A handler that was added while a namespace was out hears of deletions there too.
func (r *replica) OnDelete(obj any) {
	tombstone, missed := obj.(cache.DeletedFinalStateUnknown)
	if missed {
		obj = tombstone.Obj
	}
	r.apply(obj, true, missed, true)
}

// check holds after every step.
func (m *model) check() {
	synctest.Wait()
	for _, namespace := range tenants {
		m.checkNamespace(namespace)
	}
	for resource, i := range m.running {
		contents := i.contents()
		m.must(len(contents) == len(i.GetStore().ListKeys()), "%s lists other keys than objects", resource)
		for key, version := range contents {
			m.must(m.scope.Active(key[:1]), "%s shows %s of an inactive namespace", resource, key)
			m.must(version >= i.newest[key], "%s: %s went back in time", resource, key)
			i.newest[key] = version
		}
		for _, r := range i.replicas {
			r.mu.Lock()
			replayed, faults := maps.Clone(r.objects), slices.Clone(r.faults)
			r.mu.Unlock()
			m.must(len(faults) == 0, "%s: impossible events: %v", resource, faults)
			// Handlers keep what is out. Once it is back or deleted, they have heard of every deletion.
			maps.DeleteFunc(replayed, func(key string, _ int) bool { return !m.scope.Holds(i, key[:1]) && !m.deleted[key[:1]] })
			m.must(!i.HasSynced() || maps.Equal(replayed, contents), "%s: events replay to %v, but the store has %v", resource, replayed, contents)
		}
	}
}

func (m *model) checkNamespace(namespace string) {
	active := m.scope.Active(namespace)
	m.must(!active || m.wanted[namespace], "%s is active but not wanted", namespace)
	if m.wasActive[namespace] && !active {
		m.must(m.excused[namespace], "%s was withdrawn without a cause", namespace)
	}
	if m.wasActive[namespace] && !active && !m.deleted[namespace] {
		request, _ := http.NewRequest(http.MethodDelete, "/api/v1/namespaces/"+namespace+"/services/x", nil)
		_, err := m.fence.RoundTrip(request) //nolint:bodyclose // there must be no response
		m.must(errors.As(err, new(*informers.FencedError)), "%s was withdrawn without a fence", namespace)
	}
	m.wasActive[namespace] = active
	for resource, i := range m.running {
		held := m.scope.Holds(i, namespace)
		m.must(active || !held, "%s holds inactive %s", resource, namespace)
		m.must(held || !active || resource == "pods" || !i.HasSynced() || m.everUnserved[resource], "synced %s lacks active %s", resource, namespace)
		_, _, err := i.GetStore().GetByKey(namespace + "/x")
		m.must(held || err != nil || m.deleted[namespace], "%s says NotFound in %s, which it does not hold", resource, namespace)
	}
}

// healthy reports whether nothing is wrong with a namespace, for the informers that run. A kind that is not served is not its fault.
func (m *model) healthy(namespace string) (healthy bool) {
	for resource := range m.running {
		at := place{namespace, resource}
		if m.faults[at] != nil || len(m.poisoned(at)) > 0 {
			return false
		}
		healthy = healthy || !m.unserved[resource]
	}
	return healthy && (m.options.Rules == nil || m.faults[place{namespace, "endpoints"}] == nil)
}

// settle lets time pass, after which the caches must be the truth.
func (m *model) settle() {
	m.trace = append(m.trace, "settle")
	m.server.change(func() { m.server.latency = 0 })
	time.Sleep(150 * time.Second)
	m.check()
	blocked := m.options.RequireAll && slices.ContainsFunc(tenants, func(namespace string) bool { return m.wanted[namespace] && !m.healthy(namespace) })
	for _, namespace := range tenants {
		status, active := m.scope.NamespaceStatus(namespace), m.scope.Active(namespace)
		m.must(active || !m.wanted[namespace] || !m.healthy(namespace) || blocked, "%s is wanted and healthy, but %+v", namespace, status)
		m.must(!active || m.options.Rules == nil || m.faults[place{namespace, "endpoints"}] == nil, "%s is active without the declared rules", namespace)
		for resource, i := range m.running {
			at, held := place{namespace, resource}, m.scope.Holds(i, namespace)
			m.must(!held || !errors.Is(m.faults[at], errForbidden), "%v is held although it is denied", at)
			if m.faults[at] != nil || m.unserved[resource] {
				continue
			}
			contents, truth := i.contents(), m.server.truth(at)
			maps.DeleteFunc(contents, func(key string, _ int) bool { return key[:1] != namespace })
			for _, name := range m.poisoned(at) {
				_, exists, err := i.GetStore().GetByKey(namespace + "/" + name)
				m.must(exists || err != nil, "%v says NotFound for %s, which it rejected", at, name)
				m.must(status.Reason != informers.ReasonWatching, "%v is up to date although it rejected %s", at, name)
				delete(contents, namespace+"/"+name)
				delete(truth, namespace+"/"+name)
			}
			m.must(held == active || len(m.poisoned(at)) > 0, "%v is held: %t, but %+v", at, held, status)
			m.must(!held || maps.Equal(contents, truth), "%v has %v, but the server has %v", at, contents, truth)
		}
	}
}

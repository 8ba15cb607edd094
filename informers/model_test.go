package informers_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/nsinformer/nsinformer/informers"
	"github.com/nsinformer/nsinformer/namespaces"
)

var (
	sequences = flag.Int("model.sequences", 300, "how many random sequences TestModel runs")
	firstSeed = flag.Uint64("model.seed", 0, "the seed of the first")
)

var tenants = []string{"a", "b", "c"}

// A model drives a scope with random actions, and knows what may and must follow.
type model struct {
	*testing.T
	random  *rand.Rand
	server  *simulation
	set     *namespaces.Set
	scope   *informers.Scope
	fence   http.RoundTripper
	trace   []string
	running map[string]*modelled // by resource; "pods" is optional

	wanted    map[string]bool
	denied    map[place]bool
	wasActive map[string]bool
	// excused namespaces have had a true cause to become inactive since they were last seen settled.
	excused map[string]bool
}

type modelled struct {
	cache.SharedIndexInformer
	stop     context.CancelFunc
	replicas map[cache.ResourceEventHandlerRegistration]*replica
	newest   map[string]int // the highest version that the store has shown of each key
}

// A replica is a handler that replays its events.
type replica struct {
	mu      sync.Mutex
	objects map[string]int
	newest  map[string]int
	faults  []string
}

func (r *replica) apply(obj any, wantKnown, keep bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if tombstone, ok := obj.(cache.DeletedFinalStateUnknown); ok {
		obj = tombstone.Obj
	}
	key, version := cache.MetaObjectToName(obj.(*corev1.ConfigMap)).String(), versionOf(obj)
	if _, known := r.objects[key]; known != wantKnown || version < r.newest[key] {
		r.faults = append(r.faults, fmt.Sprintf("%s at %d: known %t, newest %d", key, version, known, r.newest[key]))
	}
	if r.objects[key], r.newest[key] = version, version; !keep {
		delete(r.objects, key)
	}
}

func (r *replica) OnAdd(obj any, _ bool) { r.apply(obj, false, true) }
func (r *replica) OnUpdate(_, obj any)   { r.apply(obj, true, true) }
func (r *replica) OnDelete(obj any)      { r.apply(obj, true, false) }

func TestModel(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+uint64(*sequences) && !t.Failed(); seed++ {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			defer time.Sleep(time.Minute) // slow lists end; the bubble fails if anything else is left
			defer cancel()
			m := &model{
				T: t, random: rand.New(rand.NewPCG(seed, 0)), server: newSimulation(seed), set: namespaces.NewSet("a", "b"),
				trace: []string{fmt.Sprintf("-model.seed=%d", seed)}, running: map[string]*modelled{},
				wanted: map[string]bool{"a": true, "b": true}, denied: map[place]bool{}, wasActive: map[string]bool{}, excused: map[string]bool{},
			}
			m.server.lagging = true
			config := m.server.config()
			var err error
			m.scope, err = informers.NewScope(ctx, config, m.set, informers.ScopeOptions{})
			require.NoError(t, err)
			m.fence = config.WrapTransport(m.server)
			m.toggle("configmaps")
			for range 40 {
				m.step()
				m.check()
			}
			m.settle()
			for at := range m.denied {
				m.allow(at, true)
			}
			m.settle()
		})
	}
}

func (m *model) must(ok bool, format string, args ...any) {
	if !ok {
		m.Fatalf("%s\n%s", fmt.Sprintf(format, args...), strings.Join(m.trace, "\n"))
	}
}

func (m *model) step() {
	at := place{tenants[m.random.IntN(len(tenants))], simulated[m.random.IntN(len(simulated))]}
	name := string(rune('x' + m.random.IntN(2)))
	period := time.Duration(m.random.IntN(8000)) * time.Millisecond
	sleep := func() { time.Sleep(period) }
	write := func() { m.server.write(at, name, watch.Modified) }
	actions := []struct {
		name   string
		weight int
		do     func()
	}{
		{"write", 8, write},
		{"delete", 2, func() { m.server.write(at, name, watch.Deleted) }},
		{"sleep", 6, sleep},
		{"blink", 3, func() { time.Sleep(period / 20) }},
		{"want or unwant", 3, func() { m.want(at.namespace, !m.wanted[at.namespace]) }},
		{"re-create", 1, func() {
			m.want(at.namespace, false)
			for _, resource := range simulated {
				m.server.write(place{at.namespace, resource}, "x", watch.Deleted)
				m.server.write(place{at.namespace, resource}, "y", watch.Deleted)
			}
			m.want(at.namespace, true)
		}},
		{"grant or revoke", 3, func() { m.allow(at, m.denied[at]) }},
		{"start or stop", 3, func() { m.toggle(at.resource) }},
		{"add or remove a handler", 2, func() { m.toggleHandler(at.resource) }},
		{"drop a watch", 2, func() { m.server.drop(func(other place) bool { return other == at }) }},
		{"compact", 2, func() {
			m.server.drop(func(other place) bool { return other.namespace == at.namespace })
			write()
			m.server.change(func() { m.server.compacted = m.server.version })
		}},
		{"set the latency", 1, func() { m.server.change(func() { m.server.latency = period / 3 }) }},
		{"restart with false 403s", 1, func() {
			m.server.drop(everywhere)
			m.server.change(func() { m.server.unready = time.Now().Add(time.Hour) })
			time.Sleep(time.Second) // no server is back sooner
			m.server.change(func() { m.server.lying, m.server.unready = time.Now().Add(period), time.Now().Add(period) })
			m.server.drop(everywhere)
			sleep()
		}},
	}
	total := 0
	for _, action := range actions {
		total += action.weight
	}
	for pick, i := m.random.IntN(total), 0; pick >= 0; i++ {
		if pick -= actions[i].weight; pick < 0 {
			m.trace = append(m.trace, fmt.Sprint(time.Now().Format("04:05.000 "), actions[i].name, " ", at, " ", name, " ", period))
			actions[i].do()
		}
	}
}

func (m *model) want(namespace string, wanted bool) {
	if m.wanted[namespace] = wanted; wanted {
		require.NoError(m, m.set.Add(namespace))
	} else {
		m.excused[namespace] = true
		m.set.Remove(namespace)
	}
}

func (m *model) allow(at place, allowed bool) {
	if m.denied[at] = !allowed; allowed {
		m.server.fail(at, nil)
	} else {
		m.excused[at.namespace] = true
		m.server.fail(at, errForbidden)
	}
}

func (m *model) toggle(resource string) {
	if i := m.running[resource]; i != nil {
		i.stop()
		delete(m.running, resource)
		synctest.Wait()
		clear(m.wasActive) // losing the last informer is no withdrawal
		return
	}
	ctx, stop := context.WithCancel(m.Context())
	i := &modelled{m.server.informer(m.scope, resource), stop, map[cache.ResourceEventHandlerRegistration]*replica{}, map[string]int{}}
	if resource == "pods" {
		require.NoError(m, m.scope.Optional(i))
	}
	m.running[resource] = i
	m.toggleHandler(resource)
	go i.RunWithContext(ctx)
}

func (m *model) toggleHandler(resource string) {
	i := m.running[resource]
	if i == nil {
		return
	}
	if len(i.replicas) < 2 {
		r := &replica{objects: map[string]int{}, newest: map[string]int{}}
		registration, err := i.AddEventHandler(r)
		require.NoError(m, err)
		i.replicas[registration] = r
		return
	}
	registration := slices.Collect(maps.Keys(i.replicas))[0]
	require.NoError(m, i.RemoveEventHandler(registration))
	delete(i.replicas, registration)
}

func (i *modelled) contents() map[string]int {
	versions := map[string]int{}
	for _, obj := range i.GetStore().List() {
		versions[cache.MetaObjectToName(obj.(*corev1.ConfigMap)).String()] = versionOf(obj)
	}
	return versions
}

// check holds after every step.
func (m *model) check() {
	synctest.Wait()
	for _, namespace := range tenants {
		active := m.scope.Active(namespace)
		m.must(!active || m.wanted[namespace], "%s is active but not wanted", namespace)
		if m.wasActive[namespace] && !active {
			m.must(m.excused[namespace], "%s was withdrawn without a cause", namespace)
			request, _ := http.NewRequest(http.MethodDelete, "/api/v1/namespaces/"+namespace+"/pods/x", nil)
			_, err := m.fence.RoundTrip(request) //nolint:bodyclose // there must be no response
			m.must(errors.As(err, new(*informers.FencedError)), "%s was withdrawn without a fence", namespace)
		}
		m.wasActive[namespace] = active
		for resource, i := range m.running {
			held := m.scope.Holds(i, namespace)
			m.must(active || !held, "%s holds inactive %s", resource, namespace)
			m.must(held || !active || resource == "pods" || !i.HasSynced(), "synced %s lacks active %s", resource, namespace)
		}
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
			m.must(!i.HasSynced() || maps.Equal(replayed, contents), "%s: events replay to %v, but the store has %v", resource, replayed, contents)
		}
	}
}

// settle lets time pass, after which the caches must be the truth.
func (m *model) settle() {
	m.trace = append(m.trace, "settle")
	m.server.change(func() { m.server.latency = 0 })
	time.Sleep(40 * time.Second)
	m.check()
	for _, namespace := range tenants {
		allowed := m.wanted[namespace] && len(m.running) > 0
		for resource := range m.running {
			allowed = allowed && !m.denied[place{namespace, resource}]
		}
		m.must(!allowed || m.scope.Active(namespace), "%s is wanted and allowed, but %+v", namespace, m.scope.NamespaceStatus(namespace))
		for resource, i := range m.running {
			at := place{namespace, resource}
			held := m.scope.Holds(i, namespace)
			m.must(held == (m.scope.Active(namespace) && !m.denied[at]), "%s holds %s: %t", resource, namespace, held)
			contents := i.contents()
			maps.DeleteFunc(contents, func(key string, _ int) bool { return key[:1] != namespace })
			m.must(!held || maps.Equal(contents, m.server.truth(at)), "%v has %v, but the server has %v", at, contents, m.server.truth(at))
		}
	}
	if !slices.Contains(slices.Collect(maps.Values(m.denied)), true) {
		m.must(len(m.scope.Status().Unsynced) == 0, "unsynced with all rights")
	}
}

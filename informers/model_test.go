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
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
	options informers.ScopeOptions
	report  func(namespaces.Change)
	scope   *informers.Scope
	fence   http.RoundTripper
	trace   []string
	running map[string]*modelled // by resource; "pods" is optional

	wanted, deleted map[string]bool
	faults          map[place]error // a 403 or a 503
	unserved        map[string]bool // by resource
	everUnserved    map[string]bool
	wasActive       map[string]bool
	// excused namespaces have had a true cause to become inactive.
	excused map[string]bool
}

type modelled struct {
	cache.SharedIndexInformer
	stop     context.CancelFunc
	replicas map[cache.ResourceEventHandlerRegistration]*replica
	newest   map[string]int // the highest version that the store has shown of each key
}

// poison makes the informers' transform reject an object.
func poison(object *corev1.ConfigMap) { object.Data = map[string]string{"poisoned": ""} }

func rejectPoisoned(obj any) (any, error) {
	if obj.(*corev1.ConfigMap).Data != nil {
		return nil, errors.New("poisoned")
	}
	return obj, nil
}

func TestModel(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+uint64(*sequences) && !t.Failed(); seed++ {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			defer time.Sleep(time.Minute) // slow lists end; the bubble fails if anything else is left
			defer cancel()
			m := &model{
				T: t, random: rand.New(rand.NewPCG(seed, 0)), server: newSimulation(seed),
				trace: []string{fmt.Sprintf("-model.seed=%d", seed)}, running: map[string]*modelled{},
				wanted: map[string]bool{"a": true, "b": true}, deleted: map[string]bool{}, faults: map[place]error{},
				unserved: map[string]bool{}, everUnserved: map[string]bool{}, wasActive: map[string]bool{}, excused: map[string]bool{},
			}
			if m.options.RequireAll = seed%5 == 4; seed%3 == 2 {
				m.options.Rules = declared
			}
			m.server.lagging, m.server.webhook = true, seed%4 == 3
			config := m.server.config()
			var err error
			m.scope, err = informers.NewScope(ctx, config, tap{namespaces.Static("a", "b"), &m.report}, m.options)
			require.NoError(t, err)
			synctest.Wait()
			m.fence = config.WrapTransport(m.server)
			m.toggle("configmaps")
			for range 40 {
				m.step()
				m.check()
			}
			m.settle()
			m.mend()
			m.settle()
			m.must(len(m.scope.Status().Unsynced)+len(m.scope.Status().Problems) == 0, "all is mended, but %+v", m.scope.Status())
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
	write := func(changes ...func(*corev1.ConfigMap)) {
		if !m.deleted[at.namespace] && !m.unserved[at.resource] {
			m.server.write(at, name, watch.Modified, changes...)
		}
	}
	actions := []struct {
		name   string
		weight int
		do     func()
	}{
		{"write", 8, func() { write() }},
		{"write what the transform rejects", 1, func() { m.excuse(at.namespace); write(poison) }},
		{"delete", 2, func() { m.server.write(at, name, watch.Deleted) }},
		{"sleep", 6, sleep},
		{"blink", 3, func() { time.Sleep(period / 20) }},
		{"want or unwant", 3, func() { m.want(at.namespace, !m.wanted[at.namespace]) }},
		{"delete the namespace", 1, func() { m.deleteNamespace(at.namespace) }},
		{"grant or revoke", 3, func() { m.toggleFault(at, errForbidden) }},
		{"grant or revoke the declared rules", 1, func() { m.toggleFault(place{at.namespace, "endpoints"}, errForbidden) }},
		{"start or end a tenant's 503s", 1, func() { m.toggleFault(at, errUnavailable) }},
		{"install or remove a kind", 1, func() { m.serve(at.resource, m.unserved[at.resource]) }},
		{"wait out a deadline", 1, func() { time.Sleep(35 * time.Second) }},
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

func (m *model) excuse(namespace string) {
	for _, other := range tenants {
		m.excused[other] = m.excused[other] || other == namespace || m.options.RequireAll
	}
}

func (m *model) want(namespace string, wanted bool) {
	if m.wanted[namespace] = wanted; wanted {
		m.deleted[namespace] = false
		m.report(namespaces.Change{Added: []string{namespace}})
	} else {
		m.excuse(namespace)
		m.report(namespaces.Change{Removed: []string{namespace}})
	}
}

func (m *model) empty(at place) {
	m.server.write(at, "x", watch.Deleted)
	m.server.write(at, "y", watch.Deleted)
}

func (m *model) deleteNamespace(namespace string) {
	for _, resource := range simulated {
		m.empty(place{namespace, resource})
	}
	change := namespaces.Change{Deleted: []string{namespace}}
	if m.wanted[namespace] {
		change.Removed = change.Deleted
	}
	m.excuse(namespace)
	m.wanted[namespace], m.deleted[namespace] = false, true
	m.report(change)
}

func (m *model) toggleFault(at place, fault error) {
	if m.faults[at] != nil {
		delete(m.faults, at)
	} else {
		m.faults[at] = fault
		m.excuse(at.namespace)
	}
	m.applyFaults(at)
}

func (m *model) applyFaults(at place) {
	fault := m.faults[at]
	if fault == nil && m.unserved[at.resource] {
		fault = errUnserved
	}
	m.server.fail(at, fault)
}

func (m *model) serve(resource string, served bool) {
	m.unserved[resource], m.everUnserved[resource] = !served, true
	m.excuse("") // a new namespace that no informer can load is parked, which matters to RequireAll
	for _, namespace := range tenants {
		if at := (place{namespace, resource}); !served {
			m.empty(at)
		}
		m.applyFaults(place{namespace, resource})
	}
	m.server.drop(func(at place) bool { return at.resource == resource })
}

func (m *model) mend() {
	m.trace = append(m.trace, "mend")
	for at := range m.faults {
		m.toggleFault(at, nil)
	}
	for _, resource := range simulated {
		if m.unserved[resource] {
			m.serve(resource, true)
		}
		for _, namespace := range tenants {
			for _, name := range m.poisoned(place{namespace, resource}) {
				m.server.write(place{namespace, resource}, name, watch.Modified)
			}
		}
	}
}

func (m *model) poisoned(at place) []string {
	return slices.DeleteFunc([]string{"x", "y"}, func(name string) bool {
		object := m.server.object(at, name)
		return object == nil || object.Data == nil
	})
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
	i := &modelled{m.server.informer(m.scope, resource, informers.WithTransform(rejectPoisoned)), stop, map[cache.ResourceEventHandlerRegistration]*replica{}, map[string]int{}}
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
		r := newReplica(func(deleted metav1.Object) bool {
			now := m.server.object(place{deleted.GetNamespace(), resource}, deleted.GetName())
			return now != nil && now.UID == deleted.GetUID()
		})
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

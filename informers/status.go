package informers

import (
	"cmp"
	"slices"
	"sync/atomic"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/nsinformer/nsinformer/internal/gate"
)

// A State is where a namespace stands.
type State string

const (
	// StatePending is a wanted namespace that has no verdict yet.
	StatePending = State(gate.Pending)
	// StateActive is a namespace that is visible in the informers.
	StateActive = State(gate.Active)
	// StateParked is a wanted namespace that is denied or keeps failing. It is retried.
	StateParked = State(gate.Parked)
	// StateRemoved is a namespace that the source does not want.
	StateRemoved = State(gate.Removed)
)

// A Reason says why a namespace is in its State.
type Reason string

const (
	// ReasonWatching is an active namespace that is up to date.
	ReasonWatching = Reason(gate.Watching)
	// ReasonStale is an active namespace in which a list or watch is failing.
	ReasonStale = Reason(gate.Stale)
	// ReasonPartial is an active namespace that lacks an informer which it can do without.
	ReasonPartial = Reason(gate.Partial)
	// ReasonNoInformer is a pending namespace of a scope in which no informer runs.
	ReasonNoInformer = Reason(gate.NoInformer)
	// ReasonLoading is a pending namespace that is being listed.
	ReasonLoading = Reason(gate.Loading)
	// ReasonDraining is a pending namespace that waits out ScopeOptions.DrainPeriod.
	ReasonDraining = Reason(gate.Draining)
	// ReasonIncomplete is a pending namespace that ScopeOptions.RequireAll holds back.
	ReasonIncomplete = Reason(gate.Incomplete)
	// ReasonDenied is a parked namespace that lacks rights, or does not exist.
	ReasonDenied = Reason(gate.Denied)
	// ReasonFailing is a pending or parked namespace whose requests fail.
	ReasonFailing = Reason(gate.Failing)
	// ReasonNotWanted is a removed namespace.
	ReasonNotWanted = Reason(gate.NotWanted)
)

// A NamespaceStatus describes one namespace. It holds no object's contents.
type NamespaceStatus struct {
	Namespace string    `json:"namespace"`
	State     State     `json:"state"`
	Since     time.Time `json:"since,omitzero"`
	Reason    Reason    `json:"reason"`
	// Message names the resources and verbs that fail, and why.
	Message string `json:"message"`
	// Fix says what to do, if anything can be done.
	Fix string `json:"fix,omitempty"`
	// Missing holds the rights that were refused.
	Missing []rbacv1.PolicyRule `json:"missing,omitempty"`
}

// A Status describes a whole scope.
type Status struct {
	// ClusterWide is true if the source is namespaces.All. Namespaces is then empty.
	ClusterWide bool `json:"clusterWide"`
	// Informers counts those that run, and Unsynced names those of them that have not synced.
	Informers int      `json:"informers"`
	Unsynced  []string `json:"unsynced,omitempty"`
	// Problems are faults of the source, or of an informer as a whole.
	Problems []string `json:"problems,omitempty"`
	// Namespaces has every wanted namespace, sorted by name.
	Namespaces []NamespaceStatus `json:"namespaces"`

	// Watches counts the open watches. The others count up from the scope's start.
	Watches      int64 `json:"watches"`
	Errors       int64 `json:"errors"`
	Probes       int64 `json:"probes"`
	FencedWrites int64 `json:"fencedWrites"`
}

type counters struct{ watches, errors, probes, fenced atomic.Int64 }

// Status describes the scope as it is now.
func (s *Scope) Status() Status {
	status := Status{
		ClusterWide: s.all, Namespaces: []NamespaceStatus{},
		Watches: s.counters.watches.Load(), Errors: s.counters.errors.Load(),
		Probes: s.counters.probes.Load(), FencedWrites: s.counters.fenced.Load(),
	}
	s.mu.RLock()
	running := s.running.UnsortedList()
	status.Problems = s.describeProblems()
	var snapshots []snapshot
	for namespace := range s.gate.Statuses() {
		snapshots = append(snapshots, s.snapshot(namespace))
	}
	s.mu.RUnlock()

	for _, snapshot := range snapshots {
		status.Namespaces = append(status.Namespaces, snapshot.explain())
	}
	status.Informers = len(running)
	for _, i := range running {
		if !i.HasSynced() {
			status.Unsynced = append(status.Unsynced, i.resource.String())
		}
	}
	slices.Sort(status.Unsynced)
	slices.Sort(status.Problems)
	status.Problems = slices.Compact(status.Problems)
	slices.SortFunc(status.Namespaces, func(a, b NamespaceStatus) int { return cmp.Compare(a.Namespace, b.Namespace) })
	return status
}

// NamespaceStatus describes one namespace, wanted or not.
func (s *Scope) NamespaceStatus(namespace string) NamespaceStatus {
	if s.all {
		return NamespaceStatus{Namespace: namespace, State: StateActive, Reason: ReasonWatching, Message: "watched cluster-wide"}
	}
	s.mu.RLock()
	snapshot := s.snapshot(s.gate.Status(namespace))
	s.mu.RUnlock()
	return snapshot.explain()
}

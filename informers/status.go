package informers

import (
	"slices"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/nsinformer/nsinformer/internal/driver"
	"github.com/nsinformer/nsinformer/internal/lifecycle"
)

// A State is where a namespace stands.
type State string

const (
	// StatePending is a wanted namespace that has no verdict yet.
	StatePending = State(lifecycle.Pending)
	// StateActive is a namespace that is visible in the informers.
	StateActive = State(lifecycle.Active)
	// StateParked is a wanted namespace that is denied or keeps failing. It is retried.
	StateParked = State(lifecycle.Parked)
	// StateSleeping is a wanted namespace that has none of the resources in ScopeOptions.OnDemand. It is no fault.
	StateSleeping = State(lifecycle.Sleeping)
	// StateRemoved is a namespace that the source does not want.
	StateRemoved = State(lifecycle.Removed)
)

// A Reason says why a namespace is in its State.
type Reason string

const (
	// ReasonWatching is an active namespace that is up to date.
	ReasonWatching = Reason(lifecycle.Watching)
	// ReasonStale is an active or sleeping namespace in which a list or watch is failing.
	ReasonStale = Reason(lifecycle.Stale)
	// ReasonPartial is an active namespace that lacks an informer which it can do without.
	ReasonPartial = Reason(lifecycle.Partial)
	// ReasonNoInformer is a pending namespace of a scope in which no informer runs.
	ReasonNoInformer = Reason(lifecycle.NoInformer)
	// ReasonLoading is a pending namespace that is being listed.
	ReasonLoading = Reason(lifecycle.Loading)
	// ReasonDraining is a pending namespace that waits out ScopeOptions.DrainPeriod, or a reconcile from before its withdrawal.
	ReasonDraining = Reason(lifecycle.Draining)
	// ReasonIncomplete is a pending namespace that ScopeOptions.RequireAll holds back.
	ReasonIncomplete = Reason(lifecycle.Incomplete)
	// ReasonDenied is a parked namespace that lacks rights, or does not exist.
	ReasonDenied = Reason(lifecycle.Denied)
	// ReasonFailing is a pending or parked namespace whose requests fail.
	ReasonFailing = Reason(lifecycle.Failing)
	// ReasonUnoccupied is a sleeping namespace.
	ReasonUnoccupied = Reason(lifecycle.Unoccupied)
	// ReasonDeleted is a removed namespace that the source saw deleted in the last hour.
	ReasonDeleted = Reason(lifecycle.Deleted)
	// ReasonNotWanted is a removed namespace.
	ReasonNotWanted = Reason(lifecycle.NotWanted)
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
	// ClusterWide is true if each informer watches the whole cluster. Namespaces is then empty.
	ClusterWide bool `json:"clusterWide"`
	// OthersSleep is true for namespaces.All with OnDemand. Namespaces then has only those that are awake.
	OthersSleep bool `json:"othersSleep,omitempty"`
	// NoneWanted is true if the source has answered, and names no namespace.
	NoneWanted bool `json:"noneWanted,omitempty"`
	// Share is set if the source is namespaces.Share.
	Share *ShareStatus `json:"share,omitempty"`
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

// A ShareStatus describes a replica's place in a group that shares namespaces. Its share is Status.Namespaces.
type ShareStatus struct {
	Group string `json:"group"`
	// Identity names this replica, and Members all live ones.
	Identity string   `json:"identity"`
	Members  []string `json:"members"`
}

// Status describes the scope as it is now.
func (s *Scope) Status() Status {
	from := s.driver.Status()
	status := Status{
		ClusterWide: s.ClusterWide(), NoneWanted: from.NoneWanted, OthersSleep: s.driver.Options.Lifecycle.Everywhere,
		Informers: from.Informers, Unsynced: from.Unsynced, Problems: from.Problems,
		Namespaces: make([]NamespaceStatus, len(from.Namespaces)),
		Watches:    from.Watches, Errors: from.Errors, Probes: from.Probes, FencedWrites: from.FencedWrites,
	}
	for i, namespace := range from.Namespaces {
		status.Namespaces[i] = namespaceStatusOf(namespace)
	}
	if from.Share != nil {
		status.Share = &ShareStatus{from.Share.Group.String(), from.Share.Identity, slices.Clone(from.Share.Members)}
	}
	return status
}

// NamespaceStatus describes one namespace, wanted or not.
func (s *Scope) NamespaceStatus(namespace string) NamespaceStatus {
	return namespaceStatusOf(s.driver.NamespaceStatus(namespace))
}

func namespaceStatusOf(s driver.NamespaceStatus) NamespaceStatus {
	return NamespaceStatus{
		Namespace: s.Namespace, State: State(s.State), Since: s.Since, Reason: Reason(s.Reason), Message: s.Message, Fix: s.Fix, Missing: s.Missing,
	}
}

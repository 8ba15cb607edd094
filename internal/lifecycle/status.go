package lifecycle

import (
	"iter"
	"time"
)

// A State is where a namespace stands. Package informers documents the values.
type State string

// The states.
const (
	Pending  State = "Pending"
	Active   State = "Active"
	Parked   State = "Parked"
	Sleeping State = "Sleeping"
	Removed  State = "Removed"
)

// A Reason says why a namespace is in its State. Package informers documents the values.
type Reason string

// The reasons.
const (
	Watching   Reason = "Watching"
	Stale      Reason = "Stale"
	Partial    Reason = "Partial"
	NoInformer Reason = "NoInformer"
	Loading    Reason = "Loading"
	Draining   Reason = "Draining"
	Incomplete Reason = "Incomplete"
	Denied     Reason = "Denied"
	Failing    Reason = "Failing"
	Unoccupied Reason = "Unoccupied"
	NotWanted  Reason = "NotWanted"
	Deleted    Reason = "Deleted"
)

// Status describes one namespace.
type Status struct {
	Namespace string
	State     State
	Reason    Reason
	Since     time.Time // when State last changed
	Faults    []Fault
}

// A Fault is why one member is not following a namespace.
type Fault struct {
	Member *Member
	Err    error
}

// A Change is a new State or Reason, or a change in the number of denials.
type Change struct {
	Status
	Previous       State // empty for a namespace that was not wanted
	PreviousReason Reason
	// Wanted says whether the Machine keeps feeds there, Denial whether one of them is denied, and NewDenial whether one more is.
	Wanted, Denial, NewDenial bool
}

func (m *Machine) describe(n *namespace, now time.Time) {
	state, reason := m.classify(n)
	denials := 0
	for _, f := range n.feeds {
		if f.isDenied() {
			denials++
		}
	}
	if state == n.state && reason == n.reason && denials == n.denials {
		return
	}
	change := Change{Previous: n.state, PreviousReason: n.reason, Wanted: n.wanted, Denial: denials > 0, NewDenial: denials > n.denials}
	if n.state == Removed {
		change.Previous = ""
	}
	if state != n.state {
		n.since = now
	}
	n.state, n.reason, n.denials = state, reason, denials
	change.Status = n.status()
	m.out.Changed = append(m.out.Changed, change)
}

func (m *Machine) classify(n *namespace) (State, Reason) {
	stale := n.has(func(f *Feed) bool { return f.isLoaded() && f.err != nil })
	failing := n.has(func(f *Feed) bool { return f.err != nil })
	switch {
	case !n.deletedUntil.IsZero():
		return Removed, Deleted
	case !n.wanted:
		return m.unwanted()
	case n.demand == asleep && stale:
		return Sleeping, Stale
	case n.demand == asleep:
		return Sleeping, Unoccupied
	case n.active && stale:
		return Active, Stale
	case n.active && failing:
		return Active, Partial
	case n.active:
		return Active, Watching
	case m.parked.Has(n.name) && n.has((*Feed).isDenied):
		return Parked, Denied
	case m.parked.Has(n.name):
		return Parked, Failing
	case !m.covered(n.name):
		return Pending, NoInformer
	case !m.mayStay, !m.mayEnter && !m.incomplete.Has(n.name):
		return Pending, Incomplete
	case failing:
		return Pending, Failing
	case m.draining(n):
		return Pending, Draining
	default:
		return Pending, Loading
	}
}

func (m *Machine) unwanted() (State, Reason) {
	if m.config.Everywhere {
		return Sleeping, Unoccupied
	}
	return Removed, NotWanted
}

func (n *namespace) status() Status {
	status := Status{Namespace: n.name, State: n.state, Reason: n.reason, Since: n.since}
	for _, f := range n.feeds {
		if f.err != nil {
			status.Faults = append(status.Faults, Fault{f.Member, f.err})
		}
	}
	return status
}

// Status describes a namespace, wanted or not.
func (m *Machine) Status(name string) Status {
	if n := m.namespaces[name]; n != nil {
		return n.status()
	}
	state, reason := m.unwanted()
	return Status{Namespace: name, State: state, Reason: reason}
}

// Statuses describes every wanted namespace, in no order.
func (m *Machine) Statuses() iter.Seq[Status] {
	return func(yield func(Status) bool) {
		for name := range m.wanted {
			if !yield(m.namespaces[name].status()) {
				return
			}
		}
	}
}

// Answered reports whether the source has answered.
func (m *Machine) Answered() bool { return m.answered }

// Wanted reports whether a namespace is wanted. With Config.Everywhere, only those that are awake count.
func (m *Machine) Wanted(name string) bool { return m.wanted.Has(name) }

// Active reports whether a namespace is active.
func (m *Machine) Active(name string) bool { return m.active.Has(name) }

// Counts holds numbers of namespaces. Records also counts unwanted ones about which something has yet to run out.
type Counts struct{ Wanted, Asleep, Records int }

// Counts counts namespaces.
func (m *Machine) Counts() Counts { return Counts{len(m.wanted), len(m.asleep), len(m.namespaces)} }

// Feeds returns a namespace's feeds that have loaded, and those that wait for Retry.
func (m *Machine) Feeds(name string) (loadedFeeds, deniedFeeds []*Feed) {
	if n := m.namespaces[name]; n != nil {
		for _, f := range n.feeds {
			if f.isLoaded() {
				loadedFeeds = append(loadedFeeds, f)
			} else if f.is(denied) {
				deniedFeeds = append(deniedFeeds, f)
			}
		}
	}
	return loadedFeeds, deniedFeeds
}

// LoadedIn yields, in random order, the namespaces that a member has loaded.
func (m *Machine) LoadedIn(member *Member) iter.Seq[string] {
	return func(yield func(string) bool) {
		for name, n := range m.namespaces {
			if n.feed(member).isLoaded() && !yield(name) {
				return
			}
		}
	}
}

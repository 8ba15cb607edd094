package gate

import (
	"iter"
	"slices"
	"time"
)

// A State is where a namespace stands. Package informers documents the values.
type State string

// The states.
const (
	Pending State = "Pending"
	Active  State = "Active"
	Parked  State = "Parked"
	Removed State = "Removed"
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
	NotWanted  Reason = "NotWanted"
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

// A Change is a new State or Reason.
type Change struct {
	Status
	Previous State // empty for a namespace that was not wanted
}

func (g *Gate) describe(n *namespace, now time.Time) {
	state, reason := g.classify(n, now)
	if state == n.state && reason == n.reason {
		return
	}
	previous := n.state
	if previous == Removed {
		previous = ""
	}
	if state != n.state {
		n.since = now
	}
	n.state, n.reason = state, reason
	g.out.Changed = append(g.out.Changed, Change{n.status(), previous})
}

func (g *Gate) classify(n *namespace, now time.Time) (State, Reason) {
	has := func(match func(*Feed) bool) bool { return slices.ContainsFunc(n.feeds, match) }
	failing := has(func(f *Feed) bool { return f.err != nil })
	switch {
	case !n.wanted:
		return Removed, NotWanted
	case n.active && has(func(f *Feed) bool { return f.err != nil && (f.loaded || f.Member.Gates()) }):
		return Active, Stale
	case n.active && failing:
		return Active, Partial
	case n.active:
		return Active, Watching
	case g.parked.Has(n.name) && has(func(f *Feed) bool { return f.denied }):
		return Parked, Denied
	case g.parked.Has(n.name):
		return Parked, Failing
	case !g.hasInformer():
		return Pending, NoInformer
	case !g.mayStay, !g.mayEnter && !g.incomplete.Has(n.name):
		return Pending, Incomplete
	case failing:
		return Pending, Failing
	case now.Before(n.drained):
		return Pending, Draining
	default:
		return Pending, Loading
	}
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
func (g *Gate) Status(name string) Status {
	if n := g.namespaces[name]; n != nil {
		return n.status()
	}
	return Status{Namespace: name, State: Removed, Reason: NotWanted}
}

// Statuses describes every wanted namespace, in no order.
func (g *Gate) Statuses() iter.Seq[Status] {
	return func(yield func(Status) bool) {
		for _, n := range g.namespaces {
			if n.wanted && !yield(n.status()) {
				return
			}
		}
	}
}

// Answered reports whether the source has answered.
func (g *Gate) Answered() bool { return g.answered }

// Wanted reports whether the source wants a namespace.
func (g *Gate) Wanted(name string) bool {
	n := g.namespaces[name]
	return n != nil && n.wanted
}

// Active reports whether a namespace is active.
func (g *Gate) Active(name string) bool { return g.active.Has(name) }

// Counts returns how many namespaces are active, and how many records the Gate keeps.
func (g *Gate) Counts() (active, records int) { return len(g.active), len(g.namespaces) }

// Fenced reports whether writes to a namespace must fail.
func (g *Gate) Fenced(name string) bool {
	n := g.namespaces[name]
	return n != nil && g.config.Now().Before(n.fenced)
}

// Feeds returns a namespace's feeds that have loaded, and those that wait for Retry.
func (g *Gate) Feeds(name string) (loaded, resting []*Feed) {
	if n := g.namespaces[name]; n != nil {
		for _, f := range n.feeds {
			if f.loaded {
				loaded = append(loaded, f)
			} else if f.resting() {
				resting = append(resting, f)
			}
		}
	}
	return loaded, resting
}

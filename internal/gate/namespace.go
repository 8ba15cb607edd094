package gate

import (
	"slices"
	"time"
)

type namespace struct {
	name   string
	feeds  []*Feed // at most one for each member
	wanted bool
	active bool // implies wanted, and that some feed is visible
	// exposed: it has been active since it was last withdrawn. returning: it has ever been active.
	exposed, returning bool
	// Until drained nothing more of it is shown. Until fenced, writes to it fail.
	drained, fenced time.Time

	state  State
	reason Reason
	since  time.Time
}

func (n *namespace) feed(m *Member) *Feed {
	for _, f := range n.feeds {
		if f.Member == m {
			return f
		}
	}
	return nil
}

// denied reports whether a member that gates the namespace is denied in it.
func (n *namespace) denied() bool {
	return slices.ContainsFunc(n.feeds, func(f *Feed) bool { return f.denied && f.Member.Gates() })
}

// reconcile draws every conclusion that concerns one namespace.
func (g *Gate) reconcile(n *namespace) {
	lost := n.active && (n.denied() || !g.mayStay || !slices.ContainsFunc(n.feeds, (*Feed).shown))
	if lost || !n.wanted {
		g.withdraw(n)
	}
	if n.wanted {
		g.load(n)
	}

	now := g.config.Now()
	draining := now.Before(n.drained)
	complete := n.active || n.wanted && !draining && g.complete(n)
	if complete && !draining && (n.active || g.mayEnter && !g.paused) {
		g.publish(n)
	}
	parked := n.wanted && !n.active && g.refused(n)
	mark(g.active, n.name, n.active)
	mark(g.parked, n.name, parked)
	mark(g.incomplete, n.name, n.wanted && !complete)
	for _, m := range g.members {
		m.note(n, parked && !g.config.RequireAll)
	}
	g.describe(n, now)

	switch {
	case n.wanted && draining:
		g.wake(n, n.drained)
	case !n.wanted && now.Before(n.fenced):
		g.wake(n, n.fenced)
	case !n.wanted:
		delete(g.namespaces, n.name)
	}
}

func (g *Gate) withdraw(n *namespace) {
	if n.exposed {
		g.fence(n, g.config.Fence)
	}
	n.active, n.exposed = false, false
	for _, f := range slices.Clone(n.feeds) {
		g.retire(n, f)
	}
}

func (g *Gate) fence(n *namespace, period time.Duration) {
	now := g.config.Now()
	n.drained, n.fenced = now.Add(g.config.Drain), now.Add(period)
	g.out.Fence = append(g.out.Fence, n.name)
}

// load starts the feeds that a namespace needs. One that is denied keeps no
// watch open and no object in memory, and neither does a scope without informers.
func (g *Gate) load(n *namespace) {
	idle := !g.hasInformer()
	blocked := slices.ContainsFunc(n.feeds, func(f *Feed) bool { return f.resting() && f.Member.Gates() })
	for _, m := range g.members {
		switch f := n.feed(m); {
		case idle, blocked && f.ready():
			g.discard(n, f)
		case f == nil && !n.denied():
			g.start(n, m, nil)
		}
	}
}

func (g *Gate) hasInformer() bool {
	return slices.ContainsFunc(g.members, func(m *Member) bool { return m.Role != Check })
}

// complete reports whether every member has loaded the namespace or can be done without, and one holds it.
func (g *Gate) complete(n *namespace) (held bool) {
	for _, m := range g.members {
		switch f := n.feed(m); {
		case f.ready():
			held = held || m.Role != Check
		case f == nil, !m.dispensable(f):
			return false
		}
	}
	return held
}

// refused reports whether a member that gates the namespace cannot load it, or no informer can.
func (g *Gate) refused(n *namespace) bool {
	some, all := false, true
	for _, m := range g.members {
		f := n.feed(m)
		if f.refused() && m.Gates() {
			return true
		}
		some, all = some || f.refused(), all && (f.givenUp() || m.Role == Check)
	}
	return some && all
}

func (g *Gate) publish(n *namespace) {
	n.active, n.exposed, n.returning, n.fenced = true, true, true, time.Time{}
	for _, f := range n.feeds {
		if f.loaded && !f.visible && f.Member.Role != Check {
			f.visible = true
			g.out.Show = append(g.out.Show, f)
		}
	}
}

func (g *Gate) wake(n *namespace, at time.Time) {
	if g.out.Wake == nil {
		g.out.Wake = map[string]time.Time{}
	}
	g.out.Wake[n.name] = at
}

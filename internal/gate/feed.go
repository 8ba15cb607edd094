package gate

import (
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// A Feed is one attempt of a member to load and follow a namespace. Its address
// is its generation: the Gate ignores reports about a Feed that it has stopped.
type Feed struct {
	Namespace string
	Member    *Member
	// Returning says that the namespace has been shown before, so a list from a lagging cache will not do.
	Returning bool
	// Retries is the denial that this feed tries again, or nil.
	Retries error

	running bool
	loaded  bool  // it has listed and opened its watch
	visible bool  // implies loaded and running
	err     error // why it is not live now
	denied  bool  // confirmed; a retry inherits this until it loads
	// It has failed for the deadline while the server answered: any feed, or one of its own member.
	// The first lets its namespace go on without a member that it can spare. Only the second is a verdict.
	overdue, blamed bool
}

// A nil Feed stands for one that is not started, in the next four methods.

func (f *Feed) shown() bool   { return f != nil && f.visible }
func (f *Feed) ready() bool   { return f != nil && f.loaded }
func (f *Feed) refused() bool { return f != nil && (f.denied || f.blamed) }
func (f *Feed) givenUp() bool { return f != nil && (f.denied || f.overdue) }

func (f *Feed) live() bool { return f.running && f.loaded && f.err == nil }

// resting reports whether the feed is denied and waits for Retry.
func (f *Feed) resting() bool { return f.denied && !f.running }

// Ready reports that a feed has listed and that its watch is open.
func (g *Gate) Ready(f *Feed) {
	g.report(f, func(n *namespace) {
		if f.denied {
			// One grant usually covers every resource.
			for _, sibling := range slices.Clone(n.feeds) {
				g.retry(n, sibling)
			}
		}
		g.edit(f, func() { f.loaded, f.err, f.denied, f.overdue, f.blamed = true, nil, false, false, false })
	})
}

// Failed reports an error that the feed will retry itself.
func (g *Gate) Failed(f *Feed, err error) {
	g.report(f, func(*namespace) { g.edit(f, func() { f.err = err }) })
}

// Overdue reports that a feed has tried for the deadline without loading. That
// counts only if others were answering meanwhile, so the feed should repeat it.
func (g *Gate) Overdue(f *Feed, err error) {
	g.report(f, func(*namespace) {
		if f.loaded {
			return
		}
		if f.err == nil {
			f.err = err
		}
		began := g.config.Now().Add(-g.config.Deadline)
		f.overdue = f.overdue || g.live.throughout(began)
		f.blamed = f.blamed || f.Member.live.throughout(began)
	})
}

// Denied reports a confirmed denial, after which the feed has ended.
func (g *Gate) Denied(f *Feed, err error) {
	g.report(f, func(n *namespace) {
		if f.visible {
			// A reconcile may be reading what is about to vanish, even if the namespace stays.
			g.fence(n, g.config.Drain)
		}
		g.edit(f, func() { f.err, f.denied = err, true })
		g.hide(f)
		g.stop(f)
	})
}

// Retry starts a denied feed again.
func (g *Gate) Retry(f *Feed) {
	if n := g.namespaces[f.Namespace]; n != nil && n.feed(f.Member) == f {
		g.retry(n, f)
	}
}

func (g *Gate) report(f *Feed, apply func(*namespace)) {
	if f.running {
		n := g.namespaces[f.Namespace]
		apply(n)
		g.reconcile(n)
	}
}

// edit changes a feed, and keeps the counts of live feeds true.
func (g *Gate) edit(f *Feed, change func()) {
	was := f.live()
	change()
	if f.live() == was {
		return
	}
	delta, now := 1, g.config.Now()
	if was {
		delta = -1
	}
	f.Member.live.add(delta, now)
	g.live.add(delta, now)
}

func (g *Gate) start(n *namespace, m *Member, denial error) {
	f := &Feed{Namespace: n.name, Member: m, Returning: n.returning, Retries: denial, running: true, err: denial, denied: denial != nil}
	n.feeds = append(n.feeds, f)
	g.out.Start = append(g.out.Start, f)
}

func (g *Gate) retry(n *namespace, f *Feed) {
	if f.resting() {
		g.discard(n, f)
		g.start(n, f.Member, f.err)
	}
}

func (g *Gate) hide(f *Feed) {
	if f.visible {
		f.visible = false
		g.out.Hide = append(g.out.Hide, f)
	}
}

func (g *Gate) stop(f *Feed) {
	if f.running {
		g.edit(f, func() { f.running, f.loaded = false, false })
		g.out.Stop = append(g.out.Stop, f)
	}
}

// discard stops a feed, if there is one, and forgets it.
func (g *Gate) discard(n *namespace, f *Feed) {
	if f != nil {
		g.stop(f)
		n.feeds = slices.DeleteFunc(n.feeds, func(other *Feed) bool { return other == f })
	}
}

// retire ends a feed whose namespace is withdrawn. If it had met a 403 too, it
// stays on as denied, so that the status names all that is missing.
func (g *Gate) retire(n *namespace, f *Feed) {
	g.hide(f)
	if n.wanted && (f.denied || n.denied() && apierrors.IsForbidden(f.err)) {
		g.stop(f)
		f.denied = true
	} else {
		g.discard(n, f)
	}
}

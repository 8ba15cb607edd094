package gate

import (
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
)

// A Role says what follows when a member is denied in a namespace.
type Role int

const (
	// Required parks the namespace for all.
	Required Role = iota
	// Optional lets the namespace be active without this member.
	Optional
	// Check is like Required, for a member that proves rights and holds no objects.
	Check
)

// A standing says whether a Required member's denials count.
type standing int

const (
	trusted standing = iota
	// onProbation: it joined late, and has yet to hold an active namespace.
	onProbation
	// wrongRole: it joined late and was denied in every active namespace. That lasts until it holds them all.
	wrongRole
)

// A Member is a running informer, or a check of rights.
type Member struct {
	Role Role

	standing standing
	live     liveness
	synced   bool
	waiting  sets.Set[string] // namespaces that keep it from being synced
	// While not trusted: the active namespaces that it does not hold, and those of them that deny it.
	lacks, refused sets.Set[string]
}

// WrongRole reports whether the member started late and was denied in every active namespace.
func (m *Member) WrongRole() bool { return m.standing == wrongRole }

// Gates reports whether a denial of this member parks a namespace.
func (m *Member) Gates() bool { return m.Role != Optional && m.standing == trusted }

// dispensable reports whether a namespace may become active without a feed of this member.
// A late member that fails everywhere, as without its CRD, must not hold up new namespaces.
func (m *Member) dispensable(f *Feed) bool {
	return f.overdue && !m.Gates() || f.resting() && (m.Role == Optional || m.standing == wrongRole)
}

// judgeMembers moves late members on, and reports whether any moved.
func (g *Gate) judgeMembers() (moved bool) {
	for _, m := range g.members {
		switch {
		case m.standing == trusted:
		case len(m.lacks) == 0, m.standing == onProbation && len(m.lacks) < len(g.active):
			m.standing, m.lacks, m.refused, moved = trusted, nil, nil, true
		case m.standing == onProbation && len(m.refused) == len(g.active):
			m.standing, moved = wrongRole, true
		}
	}
	return moved
}

// note brings the member's sets up to date for one namespace.
func (m *Member) note(n *namespace, parked bool) {
	f := n.feed(m)
	lacks := n.active && !f.shown()
	if m.standing != trusted {
		mark(m.lacks, n.name, lacks)
		mark(m.refused, n.name, lacks && f != nil && f.denied)
	}
	switch {
	case m.synced:
	case n.active:
		mark(m.waiting, n.name, lacks && (m.Role != Optional || !f.refused()))
	case parked || !n.wanted:
		m.waiting.Delete(n.name)
	}
}

func mark(set sets.Set[string], name string, in bool) {
	if in {
		set.Insert(name)
	} else {
		set.Delete(name)
	}
}

// liveness counts feeds whose watch is open, and knows since when there has been one.
type liveness struct {
	feeds int
	since time.Time
}

// throughout reports whether a watch has been open all the time since a moment.
func (l *liveness) throughout(moment time.Time) bool { return l.feeds > 0 && !l.since.After(moment) }

func (l *liveness) add(feeds int, now time.Time) {
	if l.feeds == 0 {
		l.since = now
	}
	l.feeds += feeds
}

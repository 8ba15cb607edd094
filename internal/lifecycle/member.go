package lifecycle

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
)

// A Role says what a member is, and what follows when it cannot load a namespace.
type Role int

const (
	// Required is an informer without which the namespace is parked for all.
	Required Role = iota
	// Optional is an informer without which the namespace goes on.
	Optional
	// Rights is like Required, but proves rights and holds no objects.
	Rights
	// Trigger holds no objects, and says whether the namespace is occupied. Where it cannot tell, the namespace is awake.
	Trigger
)

// A standing says whose fault it is when a required member cannot load a namespace.
type standing int

const (
	// untried: it has loaded no namespace, and some have yet to give a verdict. Nobody can tell yet.
	untried standing = iota
	// hopeless: it has loaded none, and had a verdict from all. The fault is its own, as with a wrong role.
	hopeless
	// proven: it has loaded some namespace, or has synced. The fault is the namespace's.
	proven
)

// A Member is a running informer, a check of rights, or a trigger. Set its exported fields before Join.
type Member struct {
	Role Role
	// Skips holds namespaces that the member has nothing to do with.
	Skips sets.Set[string]

	standing standing
	synced   bool
	// hasReaders: it has synced or been hopeless, so that a controller may have acted on what it lacks.
	hasReaders bool
	// waiting holds the namespaces that keep it from syncing.
	waiting sets.Set[string]
	// Until it is proven, each namespace that it should load is in one of these.
	undecided sets.Set[string]
	refused   map[string]error
}

// Synced reports whether the member has had an outcome in every namespace that it waited for.
func (m *Member) Synced() bool { return m.synced }

// Hopeless returns one of the errors of a required informer that can load no namespace, or nil.
func (m *Member) Hopeless() error {
	if m.standing == hopeless {
		for _, err := range m.refused {
			return err
		}
	}
	return nil
}

// Parks reports whether a verdict against the member parks a namespace.
func (m *Member) Parks() bool {
	return m.standing == proven && (m.Role == Required || m.Role == Rights)
}

func (m *Member) isInformer() bool { return m.Role == Required || m.Role == Optional }

// Covers reports whether the member is an informer that does not skip a namespace.
func (m *Member) Covers(name string) bool { return m.isInformer() && !m.Skips.Has(name) }

// note brings the member's sets up to date for one namespace. excused says that no member need wait for it.
func (m *Member) note(n *namespace, excused bool) {
	f, concerned := n.feed(m), n.wanted && n.demand != asleep && !m.Skips.Has(n.name)
	if m.Role == Required && m.standing != proven {
		mark(m.undecided, n.name, concerned && !f.hasVerdict())
		if delete(m.refused, n.name); concerned && f.hasVerdict() {
			m.refused[n.name] = f.err
		}
	}
	switch {
	case m.synced:
	case !concerned, excused, f.isShown(), m.Role == Optional && f.hasVerdict():
		m.waiting.Delete(n.name)
	case n.active:
		m.waiting.Insert(n.name)
	}
}

// judgeStandings moves required members on, and reports whether any moved.
func (m *Machine) judgeStandings() (moved bool) {
	for _, member := range m.members {
		switch {
		case member.Role != Required, member.standing == proven:
			continue
		case member.standing == untried && len(member.refused) > 0 && len(member.undecided) == 0:
			member.standing, member.hasReaders = hopeless, true
		case member.standing == hopeless && len(member.refused) == 0:
			member.standing = untried
		default:
			continue
		}
		m.out.Judged, moved = append(m.out.Judged, member), true
	}
	return moved
}

// prove makes a member proven, and reports whether that can change the state of other namespaces.
func (m *Machine) prove(member *Member) bool {
	if member.standing == hopeless {
		m.out.Judged = append(m.out.Judged, member)
	}
	matters := len(member.refused) > 0
	member.standing, member.undecided, member.refused = proven, nil, nil
	return matters
}

// judgeSync syncs the informers that can, and reports whether that can change the state of namespaces.
func (m *Machine) judgeSync() (matters bool) {
	someSleep := len(m.asleep) > 0 || m.config.Everywhere
	for _, member := range m.members {
		if !m.answered || !member.isInformer() || member.synced || len(member.waiting) > 0 {
			continue
		}
		// A required informer that every namespace refuses must not sync empty. One that sleeps has refused nothing.
		if len(member.undecided) > 0 || len(member.refused) > 0 && !someSleep {
			continue
		}
		matters = m.prove(member) || matters
		member.synced, member.hasReaders, member.waiting = true, true, nil
		m.out.Judged = append(m.out.Judged, member)
	}
	return matters
}

func (m *Machine) hasMember(match func(*Member) bool) bool {
	return slices.ContainsFunc(m.members, match)
}

// covered reports whether any informer has to do with a namespace.
func (m *Machine) covered(name string) bool {
	return m.hasMember(func(member *Member) bool { return member.Covers(name) })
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

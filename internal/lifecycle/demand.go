package lifecycle

import (
	"slices"
	"time"
)

// A demand says whether a wanted namespace is to be loaded.
type demand uint8

const (
	awake demand = iota
	// unknown: its triggers are still loading.
	unknown
	asleep
)

type sleepState struct {
	demand demand
	// occupiedEverywhere is what Occupy has said. occupied also counts the namespace's own triggers.
	occupiedEverywhere, occupied bool
	// referenced: a read woke it, so it stays awake for as long as it is read.
	referenced bool
	awakeUntil time.Time
}

// Occupied reports whether a trigger's feed has any object.
func (m *Machine) Occupied(f *Feed, occupied bool) {
	m.report(f, func(*namespace) { f.occupied = occupied })
}

// Occupy is Occupied for Config.Everywhere, where the triggers are cluster-wide and no members.
func (m *Machine) Occupy(name string, occupied bool) {
	n := m.want(name)
	n.occupiedEverywhere = occupied
	m.reconcile(n)
}

// Read reports a read that an informer could not answer, which wakes the namespace.
// blind says that the reader was not told so, but got an empty list.
func (m *Machine) Read(name string, blind bool) {
	if m.config.Everywhere {
		m.want(name)
	}
	n, now := m.namespaces[name], m.config.Now()
	if n == nil || !n.wanted {
		return
	}
	if blind {
		n.blindUntil = now.Add(m.config.Drain)
	}
	if m.config.Linger > 0 && !n.occupied && !n.active {
		n.referenced, n.awakeUntil = true, now.Add(m.config.Linger)
	}
	m.reconcile(n)
}

func (m *Machine) judgeDemand(n *namespace, now time.Time) {
	if m.config.Linger == 0 || !n.wanted {
		n.sleepState = sleepState{}
		return
	}
	occupied, blind, loadingTrigger := n.occupiedEverywhere, false, false
	for _, member := range m.members {
		if f := n.feed(member); member.Role == Trigger {
			occupied = occupied || f.isLoaded() && f.occupied
			blind = blind || f.is(stuck, denied, retrying)
			loadingTrigger = loadingTrigger || f == nil || f.is(loading)
		}
	}
	lingerEnds := !n.awakeUntil.IsZero() && !now.Before(n.awakeUntil)
	if n.occupied && !occupied || lingerEnds && n.referenced && m.wasRead(n) {
		n.awakeUntil = now.Add(m.config.Linger)
	}
	switch n.occupied = occupied; {
	case occupied, blind, now.Before(n.awakeUntil), now.Before(n.catchUpUntil), loadingTrigger && n.active:
		n.demand = awake
	case loadingTrigger:
		n.demand = unknown
	default:
		n.demand, n.referenced = asleep, false
	}
}

func (m *Machine) wasRead(n *namespace) (read bool) {
	for _, f := range n.feeds {
		read = f.isShown() && m.config.WasRead(f) || read
	}
	return read
}

// sleep is a withdrawal that fences nothing: a read wakes the namespace first, and writes are refused from then on.
func (m *Machine) sleep(n *namespace) {
	m.deactivate(n)
	m.withdrawn.Delete(n.name)
	if m.config.Everywhere {
		n.wanted = false // there is no end to the sleeping ones, so they have no records
	}
	for _, f := range slices.Clone(n.feeds) {
		if f.Member.Role != Trigger {
			m.discard(n, f)
		}
	}
}

// Waking reports whether a namespace that a read has woken is loading, or one may yet turn out to sleep.
func (m *Machine) Waking(name string) bool {
	n := m.namespaces[name]
	return n != nil && (n.referenced || n.demand == unknown) && !n.active && !m.parked.Has(name)
}

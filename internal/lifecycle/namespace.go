package lifecycle

import (
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

type namespace struct {
	name   string
	feeds  []*Feed // at most one for each member
	wanted bool
	active bool // implies wanted, awake, and that some feed is shown
	// exposed: it has been active since it was last withdrawn or asleep. returning: it has ever been active.
	exposed, returning bool
	sleepState

	// Each of these times is zero or in the future once the namespace has been reconciled.
	drainUntil   time.Time // it was withdrawn, and cannot be active again before
	blindUntil   time.Time // a reconcile may still act on a list that wrongly came back empty
	pauseUntil   time.Time // it is active, but such a reconcile must not write
	forgetAt     time.Time // its hidden objects are remembered until then
	catchUpUntil time.Time // it was withdrawn, and must not sleep before handlers have heard what was deleted meanwhile
	deletedUntil time.Time // it is known to be deleted until then
	revisit      time.Time // the time that the owner was last asked for

	state   State
	reason  Reason
	denials int // how many feeds are denied
	since   time.Time
}

func (n *namespace) feed(member *Member) *Feed {
	for _, f := range n.feeds {
		if f.Member == member {
			return f
		}
	}
	return nil
}

func (n *namespace) has(match func(*Feed) bool) bool { return slices.ContainsFunc(n.feeds, match) }

// reconcile draws every conclusion that concerns one namespace.
func (m *Machine) reconcile(n *namespace) {
	now := m.config.Now()
	m.judgeDemand(n, now)
	m.expire(n, now)
	switch {
	case n.demand == asleep:
		m.sleep(n)
	case !n.wanted, n.active && (n.has((*Feed).parks) || !m.mayStay || !n.has((*Feed).isShown)):
		m.withdraw(n, now)
	}
	m.load(n)

	awake := n.wanted && n.demand != asleep
	complete := n.active || awake && !m.draining(n) && m.complete(n)
	if n.active || complete && m.mayEnter {
		m.publish(n, now)
	}
	parked := awake && !n.active && m.refused(n)
	mark(m.wanted, n.name, n.wanted)
	mark(m.active, n.name, n.active)
	mark(m.parked, n.name, parked)
	mark(m.asleep, n.name, n.wanted && !awake)
	mark(m.incomplete, n.name, awake && !complete)
	for _, member := range m.members {
		member.note(n, parked && !m.config.RequireAll)
	}
	m.describe(n, now)
	m.schedule(n)
}

// expire clears the times that have come.
func (m *Machine) expire(n *namespace, now time.Time) {
	if !n.forgetAt.IsZero() && !now.Before(n.forgetAt) {
		m.out.Forget = append(m.out.Forget, n.name)
	}
	for _, t := range []*time.Time{&n.drainUntil, &n.blindUntil, &n.pauseUntil, &n.forgetAt, &n.catchUpUntil, &n.deletedUntil, &n.awakeUntil} {
		if !now.Before(*t) {
			*t = time.Time{}
		}
	}
}

// schedule asks for a visit at the next of a namespace's times, and drops the record of an unwanted one that has none.
func (m *Machine) schedule(n *namespace) {
	var next time.Time
	for _, t := range []time.Time{n.drainUntil, n.pauseUntil, n.forgetAt, n.catchUpUntil, n.deletedUntil, n.awakeUntil} {
		if !t.IsZero() && (next.IsZero() || t.Before(next)) {
			next = t
		}
	}
	if !next.Equal(n.revisit) {
		if m.out.Revisit == nil {
			m.out.Revisit = map[string]time.Time{}
		}
		n.revisit, m.out.Revisit[n.name] = next, next
	}
	if !n.wanted && next.IsZero() {
		delete(m.namespaces, n.name)
	}
}

func (m *Machine) draining(n *namespace) bool { return !n.drainUntil.IsZero() || m.config.Busy(n.name) }

// deactivate hides a namespace's feeds. It reports whether the controller may have work there.
func (m *Machine) deactivate(n *namespace) (wasExposed bool) {
	if wasExposed = n.exposed; wasExposed {
		m.out.Interrupt = append(m.out.Interrupt, n.name)
	}
	n.active, n.exposed, n.pauseUntil = false, false, time.Time{}
	for _, f := range n.feeds {
		m.hide(f)
	}
	return wasExposed
}

func (m *Machine) withdraw(n *namespace, now time.Time) {
	if m.deactivate(n) {
		m.withdrawn.Insert(n.name)
		n.drainUntil, n.catchUpUntil = now.Add(m.config.Drain), now.Add(m.config.Retention)
		if m.config.Everywhere {
			n.catchUpUntil = now.Add(m.config.DeletedFor) // nothing tells of a deleted namespace, which looks parked until then
		}
	} else if n.returning && !m.config.Everywhere {
		m.withdrawn.Insert(n.name) // it was asleep, and no read can wake it now
	}
	denial := n.has((*Feed).isDenied)
	for _, f := range slices.Clone(n.feeds) {
		switch {
		case !n.wanted:
			m.discard(n, f)
		case f.hasVerdict(), f.Member.Role == Trigger:
		case denial && apierrors.IsForbidden(f.err):
			m.stop(f, denied, f.err) // so that the status names all that is missing
		default:
			m.discard(n, f)
		}
	}
}

// bury ends a namespace whose deletion the source has seen.
func (m *Machine) bury(n *namespace) {
	for _, f := range n.feeds {
		if f.isShown() {
			f.state, m.out.Purge = loaded, append(m.out.Purge, f)
		}
	}
	m.deactivate(n)
	m.withdrawn.Delete(n.name)
	m.out.Deleted = append(m.out.Deleted, n.name)
	if n.returning {
		n.deletedUntil = m.config.Now().Add(m.config.DeletedFor)
	}
	n.wanted, n.returning, n.forgetAt, n.catchUpUntil = false, false, time.Time{}, time.Time{}
	m.reconcile(n)
}

// complete reports whether some informer has loaded the namespace, and every other member has too or can be done without.
func (m *Machine) complete(n *namespace) (held bool) {
	for _, member := range m.members {
		switch f := n.feed(member); {
		case member.Skips.Has(n.name), f.is(unserved):
		case f.isLoaded():
			held = held || member.isInformer()
		case member.Role == Trigger && f.is(loading) && n.demand == awake:
		case !f.is(stuck, denied), member.Parks(), member.Role == Required && member.standing == untried:
			return false
		}
	}
	return held
}

// refused reports whether a member parks the namespace, or no informer can load it.
func (m *Machine) refused(n *namespace) bool {
	mayLoad := func(member *Member) bool {
		return member.Covers(n.name) && !n.feed(member).hasVerdict()
	}
	return n.has((*Feed).parks) || n.has((*Feed).hasVerdict) && !m.hasMember(mayLoad)
}

// publish makes a namespace active, or shows what has loaded in one that is.
func (m *Machine) publish(n *namespace, now time.Time) {
	appearing := slices.DeleteFunc(slices.Clone(n.feeds), func(f *Feed) bool { return !f.is(loaded) || !f.Member.isInformer() })
	for _, f := range appearing {
		if f.Member.hasReaders {
			m.protectReaders(n, f, now)
		}
	}
	for _, f := range appearing {
		f.state, m.out.Show = shown, append(m.out.Show, f)
	}
	if !n.catchUpUntil.IsZero() && m.config.Linger > 0 {
		n.awakeUntil = now.Add(m.config.Linger)
	}
	n.active, n.exposed, n.returning, n.catchUpUntil = true, true, true, time.Time{}
	m.withdrawn.Delete(n.name)
	for _, f := range n.feeds {
		if f.replayDue && f.isShown() && n.pauseUntil.IsZero() {
			f.replayDue, m.out.Replay = false, append(m.out.Replay, f)
		}
	}
}

// protectReaders deals with a feed that appears under a running controller, which may have acted on its absence.
func (m *Machine) protectReaders(n *namespace, f *Feed, now time.Time) {
	objects, terminating := m.config.Contents(f)
	if n.active {
		// Reconciles that failed for the lack of this kind are in back-off, and no event of it need concern them.
		for _, other := range n.feeds {
			other.replayDue = other.replayDue || other.isShown()
		}
	}
	// In an active namespace, a list across namespaces has left this kind out until now. And the handlers of different informers
	// run apart: one that hears of an object being deleted, before another has heard of its dependents, concludes that it has none.
	if n.active || terminating {
		n.blindUntil = now.Add(m.config.Drain)
	}
	if objects && !n.blindUntil.IsZero() {
		n.pauseUntil, m.out.Interrupt = n.blindUntil, append(m.out.Interrupt, n.name)
		for _, other := range n.feeds {
			other.replayDue = true // a worker that gives up after a few tries would not outlast the pause
		}
	}
}

package lifecycle

import (
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// A feedState is where a feed stands.
type feedState uint8

const (
	// loading has no list and no verdict yet.
	loading feedState = iota
	// stuck has a verdict that it cannot load, and keeps trying.
	stuck
	// unserved has found that the server lacks the resource, and keeps trying.
	unserved
	// denied has a confirmed 403, and has ended. It waits for Retry.
	denied
	// retrying follows a denied feed, whose verdict stands until it loads.
	retrying
	// loaded has its list, which readers do not see.
	loaded
	// shown has its list, which readers see.
	shown
	// discarded is no longer among its namespace's feeds.
	discarded
)

// A Feed is one member's loading and following of one namespace, from Start until Stop.
// The Machine ignores reports about a Feed that it has stopped.
type Feed struct {
	Namespace string
	Member    *Member
	// Returning says that the namespace has been active before.
	Returning bool
	// ExpectsDenial says that a denial in the namespace is confirmed already, so another needs no confirmation.
	ExpectsDenial bool

	state      feedState
	err        error // why it is not up to date, or nil
	occupied   bool  // it is a trigger that sees objects
	widespread bool  // its denial was met in other namespaces too, and may end with theirs
	replayDue  bool
}

// A nil Feed stands for one that is not started, in the following methods.

func (f *Feed) is(states ...feedState) bool { return f != nil && slices.Contains(states, f.state) }
func (f *Feed) isShown() bool               { return f.is(shown) }
func (f *Feed) isLoaded() bool              { return f.is(loaded, shown) }
func (f *Feed) isDenied() bool              { return f.is(denied, retrying) }
func (f *Feed) isRunning() bool             { return f != nil && !f.is(denied, discarded) }
func (f *Feed) isLive() bool                { return f.isLoaded() && f.err == nil }
func (f *Feed) hasVerdict() bool            { return f.is(stuck, unserved, denied, retrying) }

// parks reports whether the feed keeps its namespace from all members.
func (f *Feed) parks() bool { return f.is(stuck, denied, retrying) && f.Member.Parks() }

// Err returns why the feed is not up to date, or nil.
func (f *Feed) Err() error { return f.err }

// Loaded reports that a feed has its list. err says why it is not up to date all the same, or is nil.
func (m *Machine) Loaded(f *Feed, err error) {
	m.report(f, func(n *namespace) {
		if f.is(retrying) {
			m.retryRelated(n, f)
		}
		if f.isLoaded() {
			m.set(f, f.state, err)
			return
		}
		if m.set(f, loaded, err); f.Member.standing != proven && m.prove(f.Member) {
			m.reconcileAll()
		}
	})
}

// Failed reports an error that the feed will retry itself.
func (m *Machine) Failed(f *Feed, err error) {
	m.report(f, func(*namespace) { m.set(f, f.state, err) })
}

// Unloadable reports an error that will repeat, such as an object that cannot be decoded.
func (m *Machine) Unloadable(f *Feed, err error) { m.verdict(f, stuck, err) }

// Unserved reports that the server does not have the resource.
func (m *Machine) Unserved(f *Feed, err error) { m.verdict(f, unserved, err) }

// verdict leaves a feed that has loaded with what it has.
func (m *Machine) verdict(f *Feed, state feedState, err error) {
	m.report(f, func(*namespace) {
		if f.isLoaded() {
			state = f.state
		}
		m.set(f, state, err)
	})
}

// Overdue reports that a feed has tried for the deadline without loading. That is
// a verdict only if others were answering meanwhile, so the feed should repeat it.
func (m *Machine) Overdue(f *Feed, noAnswer error) {
	if !f.is(loading, retrying) {
		return
	}
	if f.err == nil {
		m.Failed(f, noAnswer)
	}
	if !apierrors.IsForbidden(f.err) && m.live.throughout(m.config.Now().Add(-m.config.Deadline)) {
		m.Unloadable(f, f.err)
	}
}

// Denied reports a confirmed denial, after which the feed has ended.
func (m *Machine) Denied(f *Feed, err error, widespread bool) {
	m.report(f, func(*namespace) {
		f.widespread = f.widespread || widespread
		m.hide(f)
		m.stop(f, denied, err)
	})
}

// Retry starts a denied feed again.
func (m *Machine) Retry(f *Feed) {
	if f.is(denied) {
		n := m.namespaces[f.Namespace]
		m.discard(n, f)
		next := m.start(n, f.Member)
		next.state, next.err, next.widespread, next.ExpectsDenial = retrying, f.err, f.widespread, true
	}
}

// retryRelated retries the feeds whose denials have probably ended with this one's. One grant
// usually covers every resource of a namespace, and a role that is back covers every namespace.
func (m *Machine) retryRelated(n *namespace, f *Feed) {
	for _, sibling := range slices.Clone(n.feeds) {
		m.Retry(sibling)
	}
	if !f.widespread {
		return
	}
	for _, other := range m.namespaces {
		for _, related := range slices.Clone(other.feeds) {
			if related.widespread {
				related.widespread = false
				m.Retry(related)
			}
		}
	}
}

func (m *Machine) report(f *Feed, apply func(*namespace)) {
	if f.isRunning() {
		n := m.namespaces[f.Namespace]
		apply(n)
		m.reconcile(n)
	}
}

// set changes a feed, and keeps the count of live feeds true. A check of rights shows nothing of how lists fare.
func (m *Machine) set(f *Feed, state feedState, err error) {
	was := f.isLive()
	f.state, f.err = state, err
	switch now := f.isLive(); {
	case f.Member.Role == Rights:
	case now && !was:
		m.live.add(1, m.config.Now())
	case was && !now:
		m.live.add(-1, m.config.Now())
	}
}

func (m *Machine) start(n *namespace, member *Member) *Feed {
	f := &Feed{Namespace: n.name, Member: member, Returning: n.returning, ExpectsDenial: !n.active && n.has((*Feed).isDenied)}
	n.feeds, m.out.Start = append(n.feeds, f), append(m.out.Start, f)
	return f
}

func (m *Machine) hide(f *Feed) {
	if f.isShown() {
		f.state, m.out.Hide = loaded, append(m.out.Hide, f)
		m.namespaces[f.Namespace].forgetAt = m.config.Now().Add(m.config.Retention)
	}
}

func (m *Machine) stop(f *Feed, state feedState, err error) {
	if f.isRunning() {
		m.out.Stop = append(m.out.Stop, f)
	}
	m.set(f, state, err)
}

// discard stops a feed, if there is one, and forgets it.
func (m *Machine) discard(n *namespace, f *Feed) {
	if f != nil {
		m.stop(f, discarded, f.err)
		n.feeds = slices.DeleteFunc(n.feeds, func(other *Feed) bool { return other == f })
	}
}

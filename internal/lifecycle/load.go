package lifecycle

import (
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// load starts the feeds that a namespace needs, and stops those that it does not. A namespace
// that is denied keeps no objects in memory, and a scope without informers makes no request.
func (m *Machine) load(n *namespace) {
	idle := !n.wanted || !m.covered(n.name)
	parkedByDenial := n.has(func(f *Feed) bool { return f.isDenied() && f.parks() })
	var missing []*Member
	for _, member := range m.members {
		f := n.feed(member)
		// An unproven informer tries even a parked namespace, so that its standing does not depend on who came first.
		pointless := parkedByDenial && !f.hasVerdict() && (member.Role != Required || member.standing == proven)
		switch {
		case idle, member.Skips.Has(n.name):
			m.discard(n, f)
		case member.Role == Trigger:
			if f == nil {
				m.start(n, member)
			}
		case n.demand != awake, pointless:
			m.discard(n, f)
		case f == nil:
			missing = append(missing, member)
		}
	}
	if n.active || !n.has(isForbidden) || n.has(func(f *Feed) bool { return f.isLoaded() && f.Member.Role != Trigger }) {
		for _, member := range missing {
			m.start(n, member)
		}
	} else {
		m.loadOne(n, missing)
	}
}

func isForbidden(f *Feed) bool { return apierrors.IsForbidden(f.err) }

// loadOne keeps one feed loading in a namespace that has given nothing but a 403.
// It is probably unbound or missing, and each further feed would only draw more.
func (m *Machine) loadOne(n *namespace, missing []*Member) {
	inFlight := slices.DeleteFunc(slices.Clone(n.feeds), func(f *Feed) bool { return !f.is(loading) || f.Member.Role == Trigger })
	if len(inFlight) > 0 {
		keep := inFlight[max(slices.IndexFunc(inFlight, isForbidden), 0)]
		for _, f := range inFlight {
			if f != keep {
				m.discard(n, f)
			}
		}
	} else if len(missing) > 0 {
		m.start(n, missing[max(slices.IndexFunc(missing, (*Member).Parks), 0)])
	}
}

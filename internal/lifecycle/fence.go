package lifecycle

// An Access says whether the controller may act in a namespace, and if not, why.
type Access int

const (
	// Open is an active namespace.
	Open Access = iota
	// Unmanaged is a namespace of which the cache claims nothing, such as one that was never wanted. Writes pass.
	Unmanaged
	// Asleep is a sleeping namespace. Writes pass.
	Asleep
	// Out is a namespace that is withdrawn, or wanted and not active. Lists there are wrongly empty.
	Out
	// Paused is an active namespace in which a reconcile may still act on a wrongly empty list.
	Paused
	// Gone is a namespace that has been deleted.
	Gone
)

// Access says whether the controller may act in a namespace.
func (m *Machine) Access(name string) Access {
	n := m.namespaces[name]
	switch {
	case m.withdrawn.Has(name):
		return Out
	case n != nil && !n.deletedUntil.IsZero():
		return Gone
	case m.asleep.Has(name), m.config.Everywhere && !m.wanted.Has(name):
		return Asleep
	case n == nil, !n.wanted:
		return Unmanaged
	case n.active && !n.pauseUntil.IsZero():
		return Paused
	case n.active:
		return Open
	case name == m.config.Home:
		return Unmanaged // the controller must be able to start there, whatever it may do as a tenant's
	case m.parked.Has(name), m.hasMember(func(member *Member) bool { return member.hasReaders && member.Covers(name) }):
		return Out
	default:
		return Unmanaged // no informer has synced, so this is the controller's start-up
	}
}

// Lacks reports whether an active namespace goes without an informer, whose lists there are then wrongly empty.
// A required informer that is still loading does not count, as nobody reads it before it has synced.
func (m *Machine) Lacks(name string, member *Member) bool {
	n := m.namespaces[name]
	if n == nil || !n.active || !member.Covers(name) {
		return false
	}
	f := n.feed(member)
	return !f.isShown() && (member.Role == Optional || member.hasReaders || f.hasVerdict())
}

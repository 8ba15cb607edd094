// Package lifecycle decides what becomes of each namespace. It is a state machine without locks or goroutines:
// its owner reports events, one at a time, and carries out the [Actions] that follow.
//
// A [Member] is something that must load a namespace, usually an informer. A [Feed] is one member's loading and
// following of one namespace. A wanted namespace is active while its feeds are shown to readers. It is parked while
// a member that it cannot do without is denied there or cannot load it. To withdraw it is to end its being active.
//
//   - A namespace is shown by all required members that have synced, or by none.
//   - Only the source, or a verdict on a feed, withdraws a namespace. Writes are refused before readers can tell.
//   - An event costs one namespace's work, except where a member's standing or the outcome of RequireAll changes.
package lifecycle

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
)

// Config holds a Machine's settings, and the questions that it may ask its owner.
type Config struct {
	Now func() time.Time
	// Drain is how long a reconcile may take from a read to the write that rests on it.
	Drain time.Duration
	// Deadline is how long others must have been answering for a failing feed to be to blame.
	Deadline time.Duration
	// Retention is how long objects are remembered after they were hidden.
	Retention time.Duration
	// DeletedFor is how long a deleted namespace is known as such.
	DeletedFor time.Duration
	// Linger is how long a namespace stays awake after its last demand. Zero means that none sleeps.
	Linger time.Duration
	// Everywhere makes every namespace wanted, and asleep until Occupy or Read wakes it.
	Everywhere bool
	// RequireAll keeps every namespace inactive while any is parked.
	RequireAll bool
	// Home is the controller's own namespace, or "".
	Home string

	// Busy reports whether work that was interrupted in a namespace still runs. Call Machine.Revisit when it has ended.
	Busy func(namespace string) bool
	// WasRead reports whether a shown feed has been read since it was last asked.
	WasRead func(*Feed) bool
	// Contents reports whether a loaded informer's feed has objects, and whether one of them is being deleted.
	Contents func(*Feed) (objects, terminating bool)
}

// Actions are what the owner must do, in the order of the fields.
type Actions struct {
	Interrupt []string // namespaces whose work in flight must stop
	Start     []*Feed
	Show      []*Feed // in one step
	Hide      []*Feed // in one step
	Purge     []*Feed // like Hide, but their objects are gone
	Replay    []*Feed // shown feeds whose objects are to be announced again
	Stop      []*Feed
	Deleted   []string // namespaces whose remembered objects are gone
	Forget    []string // namespaces whose objects are to be remembered no longer
	// Judged lists members whose Synced or Hopeless has changed.
	Judged  []*Member
	Changed []Change
	// Revisit asks for a call of Machine.Revisit for a namespace, in place of any earlier request. The zero time asks for none.
	Revisit map[string]time.Time
}

// A Machine holds the state of one scope.
type Machine struct {
	config  Config
	out     Actions
	members []*Member
	// namespaces holds every wanted namespace, and unwanted ones while something about them has yet to run out.
	namespaces map[string]*namespace
	// withdrawn holds each name from its withdrawal until it is active, asleep or deleted, however long that takes.
	withdrawn sets.Set[string]

	answered bool // the source has answered
	live     liveness

	// These hold wanted namespaces. An incomplete one is awake, and neither active nor ready to be.
	wanted, active, parked, asleep, incomplete sets.Set[string]
	// What RequireAll allowed when all namespaces were last reconciled.
	mayStay, mayEnter bool
}

// New returns a Machine with no member and no answer.
func New(config Config) *Machine {
	return &Machine{
		config: config, namespaces: map[string]*namespace{}, withdrawn: sets.New[string](), mayStay: true, mayEnter: !config.RequireAll,
		wanted: sets.New[string](), active: sets.New[string](), parked: sets.New[string](), asleep: sets.New[string](), incomplete: sets.New[string](),
	}
}

// Take returns the actions that follow from the events since the last call.
func (m *Machine) Take() Actions {
	for m.judgeStandings() || m.judgeRequireAll() || m.judgeSync() {
		m.reconcileAll()
	}
	// One member goes through all namespaces before the next starts. Its 403s then stop the others' feeds before those make a request.
	slices.SortStableFunc(m.out.Start, func(a, b *Feed) int { return slices.Index(m.members, a.Member) - slices.Index(m.members, b.Member) })
	out := m.out
	m.out = Actions{}
	return out
}

// Update applies an answer of the source.
func (m *Machine) Update(added, removed, deleted []string) {
	for _, name := range deleted {
		if m.namespaces[name] != nil || m.withdrawn.Has(name) {
			m.bury(m.record(name))
		}
	}
	for _, name := range removed {
		if n := m.namespaces[name]; n != nil && n.wanted {
			n.wanted = false
			m.reconcile(n)
		}
	}
	for _, name := range added {
		m.reconcile(m.want(name))
	}
	m.answered = true
}

// Recreated reports that a namespace exists again. If it was known as deleted, it is now like one that was never wanted.
func (m *Machine) Recreated(name string) {
	if n := m.namespaces[name]; n != nil && !n.deletedUntil.IsZero() {
		n.deletedUntil = time.Time{}
		m.reconcile(n)
	}
}

func (m *Machine) record(name string) *namespace {
	if m.namespaces[name] == nil {
		m.namespaces[name] = &namespace{name: name, returning: m.withdrawn.Has(name)}
	}
	return m.namespaces[name]
}

// want makes a namespace wanted. Members wait only for those of the first answer, so that churn cannot put off their sync.
func (m *Machine) want(name string) *namespace {
	n := m.record(name)
	n.wanted, n.deletedUntil = true, time.Time{}
	if !m.answered {
		for _, member := range m.members {
			member.waiting.Insert(name)
		}
	}
	return n
}

// Join adds a member, which starts to load the wanted namespaces.
func (m *Machine) Join(member *Member) {
	member.waiting, member.undecided, member.refused = m.wanted.Clone(), sets.New[string](), map[string]error{}
	if member.Role == Rights {
		member.standing = proven
	}
	m.members = append(m.members, member)
	m.reconcileAll()
}

// Leave removes members. What they show stays readable, and is not withdrawn.
func (m *Machine) Leave(members ...*Member) {
	m.members = slices.DeleteFunc(m.members, func(member *Member) bool { return slices.Contains(members, member) })
	for _, n := range m.namespaces {
		for _, member := range members {
			m.discard(n, n.feed(member))
		}
		n.active = n.active && n.has((*Feed).isShown)
		m.reconcile(n)
	}
}

// Revisit reports that a time asked for in Actions.Revisit has come, or that interrupted work has ended.
func (m *Machine) Revisit(name string) {
	if n := m.namespaces[name]; n != nil {
		n.revisit = time.Time{}
		m.reconcile(n)
	}
}

func (m *Machine) reconcileAll() {
	for _, n := range m.namespaces {
		m.reconcile(n)
	}
}

// judgeRequireAll reports whether what RequireAll allows has changed.
func (m *Machine) judgeRequireAll() bool {
	stay := len(m.parked) == 0
	enter := stay && (len(m.active) > 0 || len(m.incomplete) == 0)
	if !m.config.RequireAll || stay == m.mayStay && enter == m.mayEnter {
		return false
	}
	m.mayStay, m.mayEnter = stay, enter
	return true
}

func mark(set sets.Set[string], name string, in bool) {
	if in {
		set.Insert(name)
	} else {
		set.Delete(name)
	}
}

// Package gate decides which namespaces are active.
//
// A Gate is a state machine without locks or goroutines. Its owner reports
// events, one at a time, and carries out the [Actions] that follow from them.
//
//   - A namespace is shown by every member that gates it, or by none.
//   - Only Update and Denied withdraw a namespace, and they fence it first.
//   - An event costs one namespace's work, except where a member's standing or
//     the outcome of RequireAll changes.
package gate

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
)

// Config holds a Gate's clock and periods.
type Config struct {
	Now func() time.Time
	// Drain is how long a withdrawn namespace stays out, and Fence how long its writes fail.
	Drain, Fence time.Duration
	// Deadline is how long others must have been answering for a failing feed to be to blame.
	Deadline time.Duration
	// RequireAll keeps every namespace inactive while any is parked.
	RequireAll bool
}

// Actions are what the owner must do, in the order of the fields.
type Actions struct {
	Fence []string // namespaces whose work in flight must stop
	Start []*Feed
	Show  []*Feed // in one step
	Hide  []*Feed // in one step
	Stop  []*Feed
	// Synced lists members that have, for the first time, a verdict on every namespace.
	Synced  []*Member
	Changed []Change
	// Wake asks for a call of Gate.Wake for a namespace, in place of any earlier such request.
	Wake map[string]time.Time
}

// A Gate holds the state of one scope.
type Gate struct {
	config  Config
	out     Actions
	members []*Member
	// namespaces holds every wanted namespace, and unwanted ones until their fence lapses.
	namespaces map[string]*namespace

	answered bool // the source has answered
	paused   bool // nothing becomes active
	live     liveness

	// Wanted namespaces that are active, that are parked, and that are neither active nor ready to be.
	active, parked, incomplete sets.Set[string]
	// What RequireAll allowed when all namespaces were last reconciled.
	mayStay, mayEnter bool
}

// New returns a Gate with no member and no answer.
func New(config Config) *Gate {
	return &Gate{
		config: config, namespaces: map[string]*namespace{}, mayStay: true, mayEnter: !config.RequireAll,
		active: sets.New[string](), parked: sets.New[string](), incomplete: sets.New[string](),
	}
}

// Take returns the actions that follow from the events since the last call.
func (g *Gate) Take() Actions {
	for g.judgeMembers() || g.judgeRequireAll() {
		g.reconcileAll()
	}
	for _, m := range g.members {
		if g.answered && !m.synced && len(m.waiting) == 0 {
			m.synced, m.waiting = true, nil
			g.out.Synced = append(g.out.Synced, m)
		}
	}
	out := g.out
	g.out = Actions{}
	return out
}

// Update applies an answer of the source.
func (g *Gate) Update(added, removed []string) {
	for _, name := range removed {
		if n := g.namespaces[name]; n != nil && n.wanted {
			n.wanted = false
			g.reconcile(n)
		}
	}
	for _, name := range added {
		n := g.namespaces[name]
		if n == nil {
			n = &namespace{name: name}
			g.namespaces[name] = n
		}
		n.wanted = true
		if !g.answered {
			for _, m := range g.members {
				m.waiting.Insert(name)
			}
		}
		g.reconcile(n)
	}
	g.answered = true
}

// Join adds a member, which starts to load every wanted namespace.
func (g *Gate) Join(m *Member) {
	m.waiting, m.lacks, m.refused = sets.New[string](), sets.New[string](), sets.New[string]()
	if m.Role == Required && len(g.active) > 0 {
		m.standing = onProbation
	}
	for name, n := range g.namespaces {
		if n.wanted {
			m.waiting.Insert(name)
		}
	}
	g.members = append(g.members, m)
	g.reconcileAll()
}

// Leave removes members. What they show stays readable, and is not withdrawn.
func (g *Gate) Leave(members ...*Member) {
	g.members = slices.DeleteFunc(g.members, func(m *Member) bool { return slices.Contains(members, m) })
	for _, n := range g.namespaces {
		for _, m := range members {
			g.discard(n, n.feed(m))
		}
		if !slices.ContainsFunc(n.feeds, (*Feed).shown) {
			n.active = false
		}
		g.reconcile(n)
	}
}

// Pause keeps namespaces from becoming active, or lets them again.
func (g *Gate) Pause(paused bool) {
	if g.paused != paused {
		g.paused = paused
		g.reconcileAll()
	}
}

// Wake reports that a time asked for in Actions.Wake has come.
func (g *Gate) Wake(name string) {
	if n := g.namespaces[name]; n != nil {
		g.reconcile(n)
	}
}

func (g *Gate) reconcileAll() {
	for _, n := range g.namespaces {
		g.reconcile(n)
	}
}

// judgeRequireAll reports whether what RequireAll allows has changed.
func (g *Gate) judgeRequireAll() bool {
	stay := len(g.parked) == 0
	enter := stay && (len(g.active) > 0 || len(g.incomplete) == 0)
	if !g.config.RequireAll || stay == g.mayStay && enter == g.mayEnter {
		return false
	}
	g.mayStay, g.mayEnter = stay, enter
	return true
}

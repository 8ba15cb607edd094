package share

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

// A Replica is one replica's side of the protocol. Its driver tells it what happens, calls [Replica.Step]
// after that and several times a second, and carries out the result. It is not safe for concurrent use.
type Replica struct {
	id Identity

	view     view
	watching bool
	members  []string // view.members() as of the last Step
	term     term
	until    time.Time // HoldFor after the last successful renewal, of any term, was sent
	attempts map[string]*attempt

	wanted  sets.Set[string] // nil until the source has answered
	changed []string         // names that entered or left wanted since the last Step
	held    sets.Set[string] // what the consumer has been given
	holding bool             // whether held is the replica's share. Otherwise held is empty

	drains    []Drain // those under way, oldest first
	lastDrain Drain
	// yieldAfter holds, for each other member, the last drain that must end before the replica yields to it.
	yieldAfter map[types.UID]Drain

	leaveBy time.Time // zero unless the replica is shutting down
}

// A term lasts while the replica's Lease exists and is not released. Outside one it is zero.
type term struct {
	uid   types.UID
	began time.Time
	// admitted is set once every other member has yielded. Later members know of this one from their start.
	admitted bool
	// steadySince is when the present run of renewals without a gap began. It is zero before the first.
	steadySince time.Time
	yields      string // as last written
}

// A Drain is the wait for work to end in namespaces that were dropped together. Drains count up from 1.
type Drain int

// A Step is what the driver must do.
type Step struct {
	// Added and Removed change the consumer's namespaces, and are sorted.
	Added, Removed []string
	// Drain is set if Removed is. Pass it to [Replica.Drained] when the work there has ended.
	Drain Drain
	// Regrouped says that the members have changed, or whether the replica is holding its share.
	Regrouped bool
	// Writes are to be sent, each on its own. Pass each to [Replica.Wrote] when it has ended.
	Writes []Write
}

// NewReplica returns a replica that has seen nothing yet.
func NewReplica(id Identity) *Replica {
	return &Replica{id: id, view: view{}, attempts: map[string]*attempt{}, held: sets.New[string]()}
}

// Want changes the names that the group shares. The replica joins only after the first call,
// since the others would give up namespaces that it cannot serve.
func (r *Replica) Want(added, removed []string) {
	if r.wanted == nil {
		r.wanted = sets.New[string]()
	}
	r.wanted.Insert(added...).Delete(removed...)
	r.changed = append(append(r.changed, added...), removed...)
}

// BeginDrain notes work that must end before the replica yields to a new member, or releases its Lease.
func (r *Replica) BeginDrain() Drain {
	r.lastDrain++
	r.drains = append(r.drains, r.lastDrain)
	return r.lastDrain
}

// Drained ends a drain.
func (r *Replica) Drained(drain Drain) {
	r.drains = slices.DeleteFunc(r.drains, func(d Drain) bool { return d == drain })
}

// Leave starts the shutdown. Keep driving the replica until [Replica.Left].
func (r *Replica) Leave(now time.Time) { r.leaveBy = now.Add(DrainLimit) }

func (r *Replica) leaving() bool { return !r.leaveBy.IsZero() }

// Left reports whether the shutdown is over: the Lease is gone, or the replica has given up on that.
func (r *Replica) Left(now time.Time) bool {
	own := r.attempts[r.id.LeaseName]
	creating := own != nil && own.verb == Create && (own.inFlight || own.failures == 0)
	gone := r.view[r.id.LeaseName] == nil && !creating && len(r.drains) == 0
	return r.leaving() && (gone || !now.Before(r.leaveBy))
}

// Step works out what follows from all that the replica has been told.
func (r *Replica) Step(now time.Time) Step {
	maps.DeleteFunc(r.view, func(_ string, seen *sighting) bool { return seen.vanished && seen.expired(now) })
	members := r.view.members()
	step := Step{Regrouped: !slices.Equal(members, r.members)}
	r.members = members

	r.followTerm(now)
	holding := r.term.admitted && r.renewing(now) && !r.leaving()
	step.Regrouped = step.Regrouped || holding != r.holding
	r.holding = holding

	step.Added, step.Removed = r.divide(step.Regrouped)
	if len(step.Removed) > 0 {
		step.Drain = r.BeginDrain()
	}
	r.noteNewcomers()
	if r.leaving() && len(r.drains) == 0 && r.leaveBy.Sub(now) > releaseLimit {
		r.leaveBy = now.Add(releaseLimit)
	}
	step.Writes = r.writes(now)
	return step
}

func (r *Replica) followTerm(now time.Time) {
	own := r.view[r.id.LeaseName]
	if own == nil || holder(own.lease) == "" {
		r.term = term{}
		return
	}
	if own.lease.UID != r.term.uid {
		r.term = term{uid: own.lease.UID, began: now}
	}
	r.term.admitted = r.term.admitted || len(r.notYielded()) == 0
}

// renewing reports whether the Lease of this term has been renewed recently enough to act on.
func (r *Replica) renewing(now time.Time) bool {
	return !r.term.steadySince.IsZero() && now.Before(r.until)
}

// notYielded returns the other members that have not yielded to this replica in this term.
func (r *Replica) notYielded() []string {
	return slices.DeleteFunc(slices.Clone(r.members), func(name string) bool {
		return name == r.id.LeaseName || yieldsTo(r.view[name].lease, r.term.uid)
	})
}

// divide brings held up to date. It looks at every name only if the group has changed.
func (r *Replica) divide(regrouped bool) (added, removed []string) {
	names := r.changed
	if r.changed = nil; regrouped {
		names = slices.AppendSeq(names, maps.Keys(r.wanted))
	}
	for _, name := range names {
		switch hold := r.wanted.Has(name) && r.Owns(name); {
		case hold && !r.held.Has(name):
			r.held.Insert(name)
			added = append(added, name)
		case !hold && r.held.Has(name):
			r.held.Delete(name)
			removed = append(removed, name)
		}
	}
	slices.Sort(added)
	slices.Sort(removed)
	return added, removed
}

// noteNewcomers makes each new member wait for all the drains under way. These include the drain of a
// name that the source removed a moment ago, which the newcomer's source may still want.
func (r *Replica) noteNewcomers() {
	yieldAfter := make(map[types.UID]Drain, len(r.members))
	for _, name := range r.members {
		if uid := r.view[name].lease.UID; name != r.id.LeaseName {
			drain, known := r.yieldAfter[uid]
			if !known {
				drain = r.lastDrain
			}
			yieldAfter[uid] = drain
		}
	}
	r.yieldAfter = yieldAfter
}

// Holding reports whether the replica has its share.
func (r *Replica) Holding() bool { return r.holding }

// Owns reports whether a namespace is this replica's now, wanted or not.
func (r *Replica) Owns(namespace string) bool {
	return r.holding && Owner(namespace, r.members) == r.id.LeaseName
}

// Held returns the wanted namespaces that the replica owns, sorted.
func (r *Replica) Held() []string { return sets.List(r.held) }

// Until returns when the right to the held namespaces ends, unless a renewal extends it.
func (r *Replica) Until() time.Time { return r.until }

// Members returns the holders of the group's Leases, sorted. Call it after Step.
func (r *Replica) Members() []string { return r.view.holders(r.members) }

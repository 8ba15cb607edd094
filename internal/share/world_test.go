package share_test

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nsinformer/nsinformer/internal/share"
)

const tick = 250 * time.Millisecond

// A sabotage breaks one thing that the hand-over relies on.
type sabotage string

const (
	skipDrain      sabotage = "a replica does not wait for its work to drain"
	forgeYields    sabotage = "a newcomer does not wait for the others to yield"
	ignoreUntil    sabotage = "a consumer writes after Until"
	ignoreVersions sabotage = "a write replaces any version of a Lease"
	fastClock      sabotage = "a clock runs twice as fast"
)

// A world is an API server and some replicas, in simulated time.
type world struct {
	random   *rand.Rand
	sabotage sabotage
	now      time.Duration
	names    []string
	drain    func() time.Duration
	// latency is how long a request or a response takes.
	latency func() time.Duration

	leases   map[string]*coordinationv1.Lease
	events   []event  // event i made version i+1
	requests []func() // on their way to the server
	arrivals []time.Duration

	nodes []*node
	born  int
	// twoOwners describes the first moment at which two replicas could write to one namespace.
	twoOwners error
}

type event struct {
	at      time.Duration
	lease   *coordinationv1.Lease
	deleted bool
}

// A node is a process: a replica, its clock, its connection and its consumer.
type node struct {
	*share.Replica
	name  string
	epoch time.Time
	speed float64

	// Each fault lasts until the given time. A node that is cut off and watching can read, but not write.
	paused, cutOff, blind time.Duration
	lag                   time.Duration // of watch events
	seen                  int           // events, or -1 if it must list
	inbox                 []message
	leaving               bool
	sent, changes         int

	wanted, held sets.Set[string]
	work         []work
}

type message struct {
	at      time.Duration
	deliver func()
}

// work goes on in dropped namespaces until it ends, or until the replica's right to act does.
type work struct {
	names []string
	ends  time.Duration
}

func newWorld(seed uint64, names int) *world {
	w := &world{
		random: rand.New(rand.NewPCG(seed, 0)), leases: map[string]*coordinationv1.Lease{},
		drain: func() time.Duration { return 5 * time.Second }, latency: func() time.Duration { return 0 },
	}
	for i := range names {
		w.names = append(w.names, fmt.Sprintf("team-%d", i))
	}
	return w
}

func (w *world) upTo(limit time.Duration) time.Duration {
	return time.Duration(w.random.Int64N(int64(limit)))
}

func (w *world) clock(n *node) time.Time {
	return n.epoch.Add(time.Duration(float64(w.now) * n.speed))
}

func (w *world) join() *node {
	w.born++
	n := &node{
		name: fmt.Sprintf("web-%d-%d", w.born, w.random.Uint32()), seen: -1, wanted: sets.New(w.names...), held: sets.New[string](),
		epoch: time.Unix(1e9, 0).Add(w.upTo(1000 * time.Hour)), speed: 1,
	}
	n.Replica = share.NewReplica(share.Identity{Group: types.NamespacedName{Namespace: "home", Name: "web"}, LeaseName: n.name, Holder: n.name})
	n.Want(w.names, nil)
	w.nodes = append(w.nodes, n)
	return n
}

func (w *world) leave(n *node) {
	if !n.leaving {
		n.leaving = true
		n.inbox = append(n.inbox, message{w.now, func() { n.Leave(w.clock(n)) }})
	}
}

func (w *world) kill(n *node) {
	w.nodes = slices.DeleteFunc(w.nodes, func(other *node) bool { return other == n })
}

func (w *world) run(period time.Duration) {
	for end := w.now + period; w.now < end; {
		w.now += tick
		for i := 0; i < len(w.requests); i++ {
			if w.arrivals[i] <= w.now {
				w.requests[i]()
				w.requests, w.arrivals = slices.Delete(w.requests, i, i+1), slices.Delete(w.arrivals, i, i+1)
				i--
			}
		}
		for _, n := range slices.Clone(w.nodes) {
			if w.now >= n.paused {
				w.turn(n)
			}
		}
		w.check()
	}
}

// turn gives a node what has reached it.
func (w *world) turn(n *node) {
	inbox := n.inbox
	n.inbox = nil
	for _, m := range inbox {
		if m.at > w.now {
			n.inbox = append(n.inbox, m)
			continue
		}
		m.deliver()
		w.step(n)
	}
	if w.now >= n.blind && n.seen < 0 {
		var leases []*coordinationv1.Lease
		for _, lease := range w.leases {
			leases = append(leases, w.asSeenBy(n, lease))
		}
		n.SeeAll(w.clock(n), leases)
		n.SetWatching(true)
		n.seen = len(w.events)
	}
	for ; w.now >= n.blind && n.seen < len(w.events) && w.events[n.seen].at+n.lag <= w.now; n.seen++ {
		if e := w.events[n.seen]; e.deleted {
			n.SeeDeleted(w.clock(n), e.lease.Name)
		} else {
			n.See(w.clock(n), w.asSeenBy(n, e.lease))
		}
		w.step(n)
	}
	if w.step(n); n.Left(w.clock(n)) {
		w.kill(n)
	}
}

func (w *world) asSeenBy(n *node, lease *coordinationv1.Lease) *coordinationv1.Lease {
	if own := w.leases[n.name]; w.sabotage == forgeYields && own != nil && lease.Name != n.name {
		lease = lease.DeepCopy()
		lease.Annotations = map[string]string{share.YieldsAnnotation: string(own.UID)}
	}
	return lease
}

var (
	errTimeout  = errors.New("timed out")
	errConflict = errors.New("conflict")
)

func (w *world) step(n *node) {
	step := n.Step(w.clock(n))
	n.held.Insert(step.Added...).Delete(step.Removed...)
	n.changes += len(step.Added) + len(step.Removed)
	if len(step.Removed) > 0 {
		ends := w.now + w.drain()
		n.work = append(n.work, work{step.Removed, ends})
		if w.sabotage == skipDrain {
			ends = w.now
		}
		n.inbox = append(n.inbox, message{ends, func() { n.Drained(step.Drain) }})
	}
	for _, write := range step.Writes {
		w.send(n, write)
	}
}

// send lets a request take effect even after its sender has timed out or died.
func (w *world) send(n *node, write share.Write) {
	n.sent++
	there, back, result := w.latency(), w.latency(), errTimeout
	if w.now >= n.cutOff {
		w.arrivals = append(w.arrivals, w.now+there)
		w.requests = append(w.requests, func() {
			if err := w.apply(write); there+back < 5*time.Second {
				result = err
			}
		})
	}
	n.inbox = append(n.inbox, message{w.now + min(there+back, 5*time.Second) + tick, func() { n.Wrote(write, result) }})
}

func (w *world) apply(write share.Write) error {
	lease, stored := write.Lease.DeepCopy(), w.leases[write.Lease.Name]
	if (write.Verb == share.Create) != (stored == nil) ||
		stored != nil && stored.ResourceVersion != lease.ResourceVersion && w.sabotage != ignoreVersions {
		return errConflict
	}
	lease.ResourceVersion = strconv.Itoa(len(w.events) + 1)
	if stored == nil {
		lease.UID = types.UID("uid-" + lease.ResourceVersion)
	}
	if w.leases[lease.Name] = lease; write.Verb == share.Delete {
		delete(w.leases, lease.Name)
	}
	w.events = append(w.events, event{w.now, lease, write.Verb == share.Delete})
	return nil
}

// check looks for a namespace that two nodes could write to now. A paused node counts: it may resume at any moment.
func (w *world) check() {
	writers := make(map[string]*node, len(w.names))
	for _, n := range w.nodes {
		lapsed := !w.clock(n).Before(n.Until()) && w.sabotage != ignoreUntil
		if n.work = slices.DeleteFunc(n.work, func(k work) bool { return lapsed || k.ends <= w.now }); lapsed {
			continue
		}
		names := slices.Collect(maps.Keys(n.held))
		for _, k := range n.work {
			names = append(names, k.names...)
		}
		for _, name := range names {
			if other := writers[name]; other != nil && other != n && w.twoOwners == nil {
				w.twoOwners = fmt.Errorf("after %v, %s and %s both own %s", w.now, other.name, n.name, name)
			}
			writers[name] = n
		}
	}
}

// settled reports whether each name is with its owner among the nodes, and only their Leases are left.
func (w *world) settled() bool {
	var members []string
	held := 0
	for _, n := range w.nodes {
		if n.leaving || !n.Holding() || w.leases[n.name] == nil {
			return false
		}
		members, held = append(members, n.name), held+n.held.Len()
	}
	return len(w.leases) == len(members) && held == len(w.names) && !slices.ContainsFunc(w.names, func(name string) bool {
		return !w.nodes[slices.Index(members, share.Owner(name, members))].held.Has(name)
	})
}

// settle returns how long it takes until the world is settled, or a little over an hour.
func (w *world) settle() time.Duration {
	began := w.now
	for w.run(tick); !w.settled() && w.now-began <= time.Hour; {
		w.run(tick)
	}
	return w.now - began
}

func (w *world) deleteByHand(n *node) {
	_ = w.apply(share.Write{Verb: share.Delete, Lease: w.leases[n.name]}) // the version is the stored one
}

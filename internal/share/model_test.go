package share_test

import (
	"flag"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nsinformer/nsinformer/internal/share"
)

var seeds = flag.Uint64("seeds", 30, "how many random histories the model test runs")

// chaos runs five minutes of random faults, and then ends them.
func chaos(seed uint64, broken sabotage) *world {
	w := newWorld(seed, 24)
	w.sabotage = broken
	rarely := func(usual, rare time.Duration) func() time.Duration {
		return func() time.Duration {
			if w.random.IntN(25) == 0 {
				return w.upTo(rare)
			}
			return w.upTo(usual)
		}
	}
	w.latency, w.drain = rarely(500*time.Millisecond, 30*time.Second), rarely(8*time.Second, time.Minute)
	for w.now < 5*time.Minute {
		w.disturb()
		w.run(w.upTo(8 * time.Second))
	}

	w.latency, w.drain = func() time.Duration { return 0 }, func() time.Duration { return time.Second }
	w.join()
	for _, n := range w.nodes {
		n.paused, n.cutOff, n.blind, n.lag = 0, 0, 0, 0
		n.Want(sets.List(sets.New(w.names...).Difference(n.wanted)), nil)
	}
	return w
}

func (w *world) disturb() {
	if len(w.nodes) < 2 || len(w.nodes) < 6 && w.random.IntN(5) == 0 {
		n := w.join()
		if n.speed = 0.9 + 0.2*w.random.Float64(); w.sabotage == fastClock && w.born%2 == 0 {
			n.speed = 2
		}
		return
	}
	n, until := w.nodes[w.random.IntN(len(w.nodes))], w.now+w.upTo(40*time.Second)
	switch w.random.IntN(10) {
	case 0:
		w.leave(n)
	case 1:
		w.kill(n)
	case 2:
		n.paused = until
	case 3: // its watch still delivers
		n.cutOff = until
	case 4: // its watch stalls in silence
		n.blind = until
	case 5:
		w.partition(n, until)
	case 6:
		n.lag = w.upTo(time.Duration(1+w.random.IntN(2)*24) * time.Second)
	case 7:
		if w.random.IntN(3) == 0 {
			w.outage(until)
		}
	default: // its source disagrees with the others'
		names := sets.New[string]()
		for range 8 {
			names.Insert(w.names[w.random.IntN(len(w.names))])
		}
		n.Want(sets.List(names.Difference(n.wanted)), sets.List(names.Intersection(n.wanted)))
		n.wanted = n.wanted.SymmetricDifference(names)
	}
}

func (w *world) partition(n *node, until time.Duration) {
	n.cutOff, n.blind, n.seen = until, until, -1
	n.SetWatching(false)
}

// outage cuts every node off. They reconnect a little apart.
func (w *world) outage(until time.Duration) {
	for _, n := range w.nodes {
		w.partition(n, until+w.upTo(2*time.Second))
	}
}

func TestModelNeverHasTwoOwners(t *testing.T) {
	t.Parallel()
	for seed := range *seeds {
		w := chaos(seed, "")
		// Requests and drains that began under the faults take up to a minute.
		w.run(time.Minute)
		require.Less(t, w.settle(), time.Minute, "seed %d", seed)
		require.NoError(t, w.twoOwners, "seed %d", seed)
	}
}

func TestModelCatchesABrokenHandOver(t *testing.T) {
	t.Parallel()
	for _, broken := range []sabotage{skipDrain, forgeYields, ignoreUntil, ignoreVersions, fastClock} {
		t.Run(string(broken), func(t *testing.T) {
			t.Parallel()
			for seed := range uint64(300) {
				if err := chaos(seed, broken).twoOwners; err != nil {
					t.Logf("seed %d: %v", seed, err)
					return
				}
			}
			assert.Fail(t, "no history had two owners")
		})
	}
}

// group returns a settled world, which must have had no two owners by the end of the test.
func group(t *testing.T, replicas int) *world {
	t.Parallel()
	w := newWorld(1, 60)
	for range replicas {
		w.join()
	}
	w.settle()
	w.run(10 * time.Second)
	for _, n := range w.nodes {
		n.sent, n.changes = 0, 0
	}
	t.Cleanup(func() { assert.NoError(t, w.twoOwners) })
	return w
}

func TestJoinAndLeaveMoveOnlyThatShare(t *testing.T) {
	w := group(t, 3)
	others := slices.Clone(w.nodes)
	changes := func() (sum int) {
		for _, n := range others {
			sum += n.changes
		}
		return sum
	}
	n := w.join()
	assert.Less(t, w.settle(), 7*time.Second)
	moved := n.held.Len()
	assert.Positive(t, moved)
	assert.Equal(t, moved, changes())

	w.leave(n)
	assert.Less(t, w.settle(), 7*time.Second)
	assert.Equal(t, 2*moved, changes())
}

func TestTakeOverAfterAKill(t *testing.T) {
	w := group(t, 3)
	w.kill(w.nodes[0])
	w.run(15 * time.Second)
	// The replacement has seen the dead Lease for only a few seconds, but need not wait longer than the rest.
	w.join()
	assert.Less(t, w.settle(), 7*time.Second)
}

func TestIdleReplicaOnlyRenews(t *testing.T) {
	w := group(t, 5)
	w.run(time.Minute)
	for _, n := range w.nodes {
		assert.Equal(t, 30, n.sent)
		assert.Zero(t, n.changes)
		assert.NoError(t, n.Problem(w.clock(n)))
	}
}

func TestShortOutageMovesNothing(t *testing.T) {
	w := group(t, 3)
	w.outage(w.now + 8*time.Second)
	w.run(time.Minute)
	for _, n := range w.nodes {
		assert.Zero(t, n.changes)
	}
}

func TestLongOutageReturnsEachShareToItsOwner(t *testing.T) {
	w := group(t, 3)
	w.outage(w.now + time.Minute)
	w.run(share.HoldFor)
	for _, n := range w.nodes {
		assert.Empty(t, n.held)
		assert.ErrorContains(t, n.Problem(w.clock(n)), "has not renewed its Lease")
	}
	w.run(2 * time.Minute)
	require.True(t, w.settled())
	for _, n := range w.nodes {
		assert.Equal(t, 2*n.held.Len(), n.changes)
	}
}

func TestStalledWatchDoesNotBlockANewcomerForGood(t *testing.T) {
	w := group(t, 1)
	w.nodes[0].blind = w.now + time.Hour
	n := w.join()
	w.run(25 * time.Second)
	assert.Len(t, n.held, len(w.names))
}

func TestLeaseDeletedByHand(t *testing.T) {
	w := group(t, 3)
	w.partition(w.nodes[0], w.now+time.Minute)
	w.deleteByHand(w.nodes[0])
	w.run(25 * time.Second)
	assert.Equal(t, len(w.names), w.nodes[1].held.Len()+w.nodes[2].held.Len())
	w.run(time.Minute)
	require.True(t, w.settled())

	for _, n := range w.nodes {
		w.deleteByHand(n)
	}
	assert.Less(t, w.settle(), 7*time.Second)
}

func TestNewcomerWaitsForAReplicaWhoseLeaseWasDeletedByHand(t *testing.T) {
	w := group(t, 3)
	w.partition(w.nodes[0], w.now+time.Minute)
	w.deleteByHand(w.nodes[0])
	w.run(time.Second)
	newcomer := w.join()
	w.run(13 * time.Second)
	assert.False(t, newcomer.Holding())
	w.run(time.Minute)
	assert.True(t, w.settled())
}

func TestWorkThatDoesNotEnd(t *testing.T) {
	w := group(t, 1)
	w.drain = func() time.Duration { return time.Hour }
	old, n := w.nodes[0], w.join()
	w.run(time.Minute)
	assert.False(t, n.Holding())
	assert.ErrorContains(t, n.Problem(w.clock(n)), old.name)

	w.leave(old)
	w.run(share.DrainLimit + time.Second)
	assert.NotContains(t, w.nodes, old)
	assert.False(t, n.Holding(), "the Lease was left to run out")
	assert.Less(t, w.settle(), 21*time.Second)
}

func TestLeavingWithoutAServer(t *testing.T) {
	w := group(t, 1)
	w.outage(w.now + time.Hour)
	w.leave(w.nodes[0])
	w.run(11 * time.Second)
	assert.Empty(t, w.nodes)
}

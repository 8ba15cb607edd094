package listwatch

import (
	"context"
	"net/url"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

// A Kind is what the loops of one resource, in their several namespaces, know together.
// Set its exported fields, if any, before the first loop runs.
type Kind struct {
	// Throttled says that lists may wait for a client's rate limiter. The loops
	// then list through a watch, which no client throttles, where the server can.
	Throttled bool
	// OnBypass, if set, is called once if requests reach a server without passing through [Pacer.Wrap].
	OnBypass func()

	request      atomic.Pointer[url.URL]
	bypassed     sync.Once
	cannotStream atomic.Bool
	// moments orders events without a clock: each call of now returns a later one.
	moments atomic.Uint64

	mu sync.Mutex // guards the rest
	// floor is the version of the latest consistent read, which began at floorRead.
	// A list that is not older is as good as a consistent one for a loop that needed it before then.
	floor     string
	floorRead uint64
	// newest is the highest version at which a watch has ended, noted at newestNoted. If a later
	// consistent read finds a lower one, the storage was restored, and restores counts that.
	newest, newestNoted uint64
	restores            int

	unloadable *rate.Limiter // spaces out the attempts of loops that have long been unloadable

	unserved  bool          // confirmed, and no loop has succeeded since
	turn      chan struct{} // held by the loop that tries next for all
	recovered chan struct{} // closed when that succeeds
}

// Request returns the URL of a request that a loop has made through [Pacer.Wrap], or nil.
// It shows the resource and the selectors that the client really uses.
func (k *Kind) Request() *url.URL { return k.request.Load() }

func (k *Kind) now() uint64 { return k.moments.Add(1) }

// floorAfter returns the version of a consistent read that began after a moment, or "".
func (k *Kind) floorAfter(moment uint64) string {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.floorRead < moment {
		return ""
	}
	return k.floor
}

// noteConsistentRead takes the version of a consistent read that began at a moment.
func (k *Kind) noteConsistentRead(began uint64, version string) {
	number, err := strconv.ParseUint(version, 10, 64)
	if err != nil || number == 0 {
		return // an aggregated API or a fake, whose versions may mean nothing in another namespace
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if began > k.floorRead {
		k.floor, k.floorRead = version, began
	}
	if began > k.newestNoted && number < k.newest {
		k.newest = 0
		k.restores++
	}
}

// noteWatchEnd takes the version that a watch had reached.
func (k *Kind) noteWatchEnd(version string) {
	number, _ := strconv.ParseUint(version, 10, 64)
	k.mu.Lock()
	defer k.mu.Unlock()
	if number > k.newest {
		k.newest, k.newestNoted = number, k.now()
	}
}

func (k *Kind) restoreCount() int {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.restores
}

func (k *Kind) isUnserved() bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.unserved
}

// awaitUnloadableTurn keeps many loops that cannot load from each listing again every few seconds for ever.
func (k *Kind) awaitUnloadableTurn(ctx context.Context) {
	k.mu.Lock()
	if k.unloadable == nil {
		k.unloadable = rate.NewLimiter(rate.Every(unloadableGap), 1)
	}
	limiter := k.unloadable
	k.mu.Unlock()
	_ = limiter.Wait(ctx) // it fails only when ctx ends
}

// awaitTurn is the pause after a failure that the kind's loops share, so that a thousand of them
// do not each find out when it ends. One returns after each gap, and all do when one succeeds.
func (k *Kind) awaitTurn(ctx context.Context, gap time.Duration, unserved bool) {
	k.mu.Lock()
	if k.recovered == nil {
		k.turn, k.recovered = make(chan struct{}, 1), make(chan struct{})
	}
	k.unserved = k.unserved || unserved
	turn, recovered := k.turn, k.recovered
	k.mu.Unlock()

	select {
	case turn <- struct{}{}:
		defer func() { <-turn }()
	case <-recovered:
		return
	case <-ctx.Done():
		return
	}
	select {
	case <-time.After(gap):
	case <-recovered:
	case <-ctx.Done():
	}
}

// Recovered says that a failure which the loops share is over, so that all of them try again at once.
func (k *Kind) Recovered() {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.recovered != nil {
		close(k.recovered)
	}
	k.unserved, k.turn, k.recovered = false, nil, nil
}

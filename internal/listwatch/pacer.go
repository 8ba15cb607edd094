package listwatch

import (
	"context"
	"errors"
	"math"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
)

// DefaultGrace is how long a failure must last before it can be a verdict.
const DefaultGrace = 2 * time.Second

// A Pacer spreads out the attempts of all who talk to one server.
type Pacer struct {
	grace  time.Duration
	window window
	server readyz
	// alone admits one plain list at a time through a client's rate limiter,
	// so that the client's other users never queue behind more than one of ours.
	alone chan struct{}

	outages       atomic.Int64 // how many failures a server that was down or unready has explained
	watches       atomic.Int64
	falselyDenied atomic.Pointer[time.Time] // when a denial of a loop that had worked last ended by itself
}

// NewPacer returns a Pacer for the server of config. With a nil config, the server is taken to be always ready.
// Wrap the transport of the clients that it paces with [Pacer.Wrap].
func NewPacer(config *rest.Config, grace time.Duration) (*Pacer, error) {
	p := &Pacer{grace: grace, alone: make(chan struct{}, 1), server: readyz{lock: make(chan struct{}, 1)}}
	if config == nil {
		return p, nil
	}
	base, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}
	p.server.url = base.JoinPath("readyz").String()
	p.server.client, err = rest.HTTPClientFor(config)
	return p, err
}

// Watches counts the open watches of the Pacer's loops.
func (p *Pacer) Watches() int64 { return p.watches.Load() }

const (
	// A server may fail /readyz for good and yet serve, so being unready holds attempts back only this long.
	unreadyPatience = 30 * time.Second
	// A proxy may drop /readyz alone, so a real attempt is made this often while that is unreachable.
	unreachablePatience = 10 * time.Second
)

// awaitServer waits out an outage, if one explains a failure, and reports whether it did.
func (p *Pacer) awaitServer(ctx context.Context, failure error) (waited bool) {
	began := time.Now()
	after := began
	if errors.As(failure, new(apierrors.APIStatus)) {
		after = after.Add(-time.Second) // the server is there, so a recent answer will do
	}
	for {
		answer, since := p.server.after(ctx, after)
		lasted := time.Since(since)
		if answer == ready || answer == unreadable || answer == unready && lasted >= unreadyPatience ||
			answer == unreachable && time.Since(began) >= unreachablePatience {
			return waited
		}
		if !waited {
			p.outages.Add(1)
		}
		waited, after = true, time.Now()
		if !Sleep(ctx, min(max(lasted/20, 250*time.Millisecond), time.Second)) {
			return true
		}
	}
}

// Backoff returns the module's back-off: each Step is a pause, from 0.3 s up to 10 to 15 s.
func Backoff() wait.Backoff {
	return wait.Backoff{Duration: 300 * time.Millisecond, Factor: 2, Jitter: 0.5, Cap: 10 * time.Second, Steps: math.MaxInt}
}

// Sleep waits, and reports false if ctx ends first.
func Sleep(ctx context.Context, period time.Duration) bool {
	select {
	case <-time.After(period):
		return true
	case <-ctx.Done():
		return false
	}
}

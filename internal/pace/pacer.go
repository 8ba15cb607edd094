// Package pace spreads a scope's attempts out, and says when a denial counts.
//
//   - A fixed number of attempts start at a time, and a hung one gives way to the next.
//   - While the server is down, one request at a time asks whether it is back.
//   - A denial is confirmed only if it repeats after a grace period, on a ready server.
package pace

import (
	"context"
	"errors"
	"time"

	"k8s.io/client-go/rest"

	"github.com/nsinformer/nsinformer/internal/readyz"
)

const (
	slots = 16
	// An attempt gives up its slot after slotLease, and is cancelled after attemptLimit.
	slotLease    = time.Second
	attemptLimit = 2 * time.Minute
)

// ErrThrottled is what an attempt returns if it would have to wait for a
// client's rate limiter. It is then repeated, alone among such attempts, so the
// limiter's other users never queue behind more than one of ours.
var ErrThrottled = errors.New("throttled by the client")

// A Pacer is shared by all of a scope's attempts.
type Pacer struct {
	grace, deadline time.Duration
	server          *readyz.Reader
	slots, turn     Turnstile
}

// New returns a Pacer. With a nil client, the server is taken to be always ready.
// A denial must last for grace, and an attempt that has never succeeded is overdue after deadline.
func New(client rest.Interface, grace, deadline time.Duration) *Pacer {
	return &Pacer{
		grace: grace, deadline: deadline,
		server: readyz.New(client),
		slots:  make(Turnstile, slots), turn: make(Turnstile, 1),
	}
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

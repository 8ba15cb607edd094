package pace

import (
	"context"
	"time"

	"github.com/nsinformer/nsinformer/internal/readyz"
)

// blindGrace replaces the grace period where /readyz cannot be read.
const blindGrace = 30 * time.Second

// A Suspicion is one caller's unbroken run of denials. The zero value has seen none.
type Suspicion struct{ since time.Time }

// Observe takes the outcome of an attempt.
func (s *Suspicion) Observe(denied bool) {
	if !denied {
		s.since = time.Time{}
	} else if s.since.IsZero() {
		s.since = time.Now()
	}
}

// Decisive reports whether a denial of the coming attempt would confirm the earlier ones.
// A restarting server denies users whom it has yet to load bindings for, but not once it is ready.
func (s *Suspicion) Decisive(ctx context.Context, server *readyz.Reader, grace time.Duration) bool {
	lasted := time.Since(s.since)
	if s.since.IsZero() || lasted < grace {
		return false
	}
	// A queue can hold a caller through a whole outage, so a blind grace period restarts with the server.
	answer := server.After(ctx, time.Now().Add(-min(grace, time.Second)))
	return answer.State == readyz.Ready || answer.State == readyz.Opaque && min(lasted, time.Since(answer.Since)) >= max(blindGrace, grace)
}

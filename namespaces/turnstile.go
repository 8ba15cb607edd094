package namespaces

import (
	"context"
	"time"
)

// A turnstile admits a few callers at a time, in order of arrival. A place frees
// itself after a while, so that a caller who hangs holds up nobody for long.
type turnstile struct {
	places chan struct{}
	hold   time.Duration
}

func newTurnstile(places int, hold time.Duration) turnstile {
	return turnstile{make(chan struct{}, places), hold}
}

// enter waits for a place. leave frees it early, and may be called any number of times.
func (t turnstile) enter(ctx context.Context) (leave func(), ok bool) {
	select {
	case <-ctx.Done():
		return nil, false
	case t.places <- struct{}{}:
	}
	expiry := time.AfterFunc(t.hold, func() { <-t.places })
	return func() {
		if expiry.Stop() {
			<-t.places
		}
	}, true
}

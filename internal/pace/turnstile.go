package pace

import (
	"context"
	"time"
)

// A Turnstile admits as many callers at a time as it has capacity, in order of arrival.
type Turnstile chan struct{}

// Enter waits for a place, which frees itself after hold, so that a caller who hangs holds
// up nobody for long. leave frees it early, and may be called any number of times.
func (t Turnstile) Enter(ctx context.Context, hold time.Duration) (leave func(), ok bool) {
	if !t.take(ctx) {
		return nil, false
	}
	expiry := time.AfterFunc(hold, t.free)
	return func() {
		if expiry.Stop() {
			t.free()
		}
	}, true
}

// take waits for a place, and reports false if ctx ends first.
func (t Turnstile) take(ctx context.Context) bool {
	if ctx.Err() != nil {
		return false
	}
	select {
	case t <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

func (t Turnstile) free() { <-t }

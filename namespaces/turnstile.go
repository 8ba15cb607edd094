package namespaces

import (
	"context"
	"time"
)

// A turnstile admits as many callers at a time as it has capacity, in order of arrival.
type turnstile chan struct{}

// enter waits for a place, which frees itself after hold, so that a caller who hangs holds
// up nobody for long. leave frees it early, and may be called any number of times.
func (t turnstile) enter(ctx context.Context, hold time.Duration) (leave func(), ok bool) {
	select {
	case <-ctx.Done():
		return nil, false
	case t <- struct{}{}:
	}
	expiry := time.AfterFunc(hold, func() { <-t })
	return func() {
		if expiry.Stop() {
			<-t
		}
	}, true
}

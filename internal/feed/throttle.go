package feed

import (
	"context"
	"strings"
	"time"
)

// impatient is a context whose deadline is always just ahead and never comes.
// client-go's rate limiter refuses it at once, taking no token, where it would
// have made it wait. A request that gets past the limiter may take any time.
type impatient struct{ context.Context }

func (impatient) Deadline() (time.Time, bool) { return time.Now().Add(5 * time.Millisecond), true }

// isThrottled recognises the limiter's refusal, which has no type of its own.
func isThrottled(err error) bool {
	return err != nil && strings.Contains(err.Error(), "would exceed context deadline")
}

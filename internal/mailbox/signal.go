package mailbox

import "context"

// Signal leaves a token in a channel of capacity one, unless one is there.
func Signal(due chan<- struct{}) {
	select {
	case due <- struct{}{}:
	default:
	}
}

// AwaitSignal takes the token, and reports false if ctx ends first.
func AwaitSignal(ctx context.Context, due <-chan struct{}) bool {
	select {
	case <-due:
		return true
	case <-ctx.Done():
		return false
	}
}

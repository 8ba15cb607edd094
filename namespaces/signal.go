package namespaces

import "context"

// signal leaves a token in a channel of capacity one, unless one is there.
func signal(due chan<- struct{}) {
	select {
	case due <- struct{}{}:
	default:
	}
}

// awaitSignal takes the token, and reports false if ctx ends first.
func awaitSignal(ctx context.Context, due <-chan struct{}) bool {
	select {
	case <-due:
		return true
	case <-ctx.Done():
		return false
	}
}

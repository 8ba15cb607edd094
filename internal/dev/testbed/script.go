package testbed

import (
	"context"

	"github.com/nsinformer/nsinformer/namespaces"
)

// A Script is a namespaces.Source that reports what a test sends it.
type Script chan namespaces.Change

// Validate implements namespaces.Source.
func (Script) Validate() error { return nil }

// Watch implements namespaces.Source.
func (s Script) Watch(ctx context.Context, report func(namespaces.Change)) {
	for {
		select {
		case change := <-s:
			report(change)
		case <-ctx.Done():
			return
		}
	}
}

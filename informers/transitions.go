package informers

import (
	"context"

	"github.com/nsinformer/nsinformer/internal/driver"
	"github.com/nsinformer/nsinformer/internal/lifecycle"
)

// A Transition is a namespace's new State or Reason. It is a withdrawal if From is
// StateActive and State is neither that nor StateSleeping, unless the Reason is ReasonNoInformer.
type Transition struct {
	NamespaceStatus
	// From is the State before, or empty if the subscriber has not heard of the namespace since it became wanted.
	From State
}

// Subscribe calls handle with the present status of each wanted namespace, then with
// each transition, in order, until ctx or the scope ends. The calls come one at a time
// from a goroutine of their own, and may use the scope, the listers and the source.
func (s *Scope) Subscribe(ctx context.Context, handle func(Transition)) {
	s.driver.Subscribe(ctx, func(status driver.NamespaceStatus, from lifecycle.State) {
		handle(Transition{namespaceStatusOf(status), State(from)})
	})
}

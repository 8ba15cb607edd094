package informers

import (
	"context"
	"fmt"

	"github.com/nsinformer/nsinformer/internal/gate"
	"github.com/nsinformer/nsinformer/internal/mailbox"
)

// A Transition is a namespace's new State or Reason. It is a withdrawal if From
// is StateActive and State is not, unless the Reason is ReasonNoInformer.
type Transition struct {
	NamespaceStatus
	// From is the State before, or empty if the subscriber has not heard of the namespace since it became wanted.
	From State
}

// Subscribe calls handle with the present status of each wanted namespace, then with
// each transition, in order, until ctx or the scope ends. The calls come one at a time
// from a goroutine of their own, and may use the scope, the listers and the source.
func (s *Scope) Subscribe(ctx context.Context, handle func(Transition)) {
	box := mailbox.New[transition]()
	s.mu.Lock()
	defer s.mu.Unlock()
	for status := range s.gate.Statuses() {
		box.Put(transition{snapshot: s.snapshot(status)})
	}
	s.subscribers.Insert(box)
	go func() {
		ctx, cancel := s.within(ctx)
		defer cancel()
		for t := range box.All(ctx) {
			handle(Transition{t.explain(), State(t.from)})
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.subscribers.Delete(box)
	}()
}

// A transition is explained by its subscriber, outside the scope's lock.
type transition struct {
	snapshot
	from gate.State
}

func (s *Scope) announce(changes []gate.Change) {
	for _, change := range changes {
		if change.State != gate.Parked {
			delete(s.stranded, change.Namespace)
		}
		t := transition{s.snapshot(change.Status), change.Previous}
		for box := range s.subscribers {
			box.Put(t)
		}
	}
	if len(changes) > 0 {
		close(s.changed)
		s.changed = make(chan struct{})
	}
}

func (s *Scope) log(t Transition) {
	logger := s.logger()
	if t.State == StatePending && t.From != StateActive && t.Reason != ReasonFailing {
		logger = logger.V(2)
	}
	details := []any{"namespace", t.Namespace, "state", string(t.State), "reason", string(t.Reason)}
	if t.Fix != "" {
		details = append(details, "message", t.Message, "fix", t.Fix)
	}
	logger.Info("Namespace changed state", details...)
}

// WaitActive waits until a namespace is active. If ctx or the scope ends first, the error says why it is not.
func (s *Scope) WaitActive(ctx context.Context, namespace string) error {
	for {
		s.mu.RLock()
		active, changed := s.all || s.gate.Active(namespace), s.changed
		s.mu.RUnlock()
		if active {
			return nil
		}
		ended := ctx
		select {
		case <-changed:
			continue
		case <-ctx.Done():
		case <-s.ctx.Done():
			ended = s.ctx
		}
		status := s.NamespaceStatus(namespace)
		return fmt.Errorf("namespace %q is %s (%s): %w", namespace, status.State, status.Message, context.Cause(ended))
	}
}

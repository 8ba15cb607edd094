package informers

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"

	"github.com/nsinformer/nsinformer/internal/gate"
	"github.com/nsinformer/nsinformer/internal/relay"
)

// IsWithdrawn reports whether a delete handler's argument stands for an object
// that left the cache with its namespace. Such an object may well still exist, so
// do not clean up after it. It takes the tombstone or the object inside.
func IsWithdrawn(obj any) bool { return relay.IsWithdrawn(obj) }

// silenced keeps withdrawals from a handler.
type silenced struct{ cache.ResourceEventHandler }

func (h silenced) OnDelete(obj any) {
	if !IsWithdrawn(obj) {
		h.ResourceEventHandler.OnDelete(obj)
	}
}

// admit is the fence. It waits for a withdrawal in progress, so a write that
// follows a read of the emptied cache always finds the fence up.
func (s *Scope) admit(namespace string) error {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if !s.gate.Fenced(namespace) || slices.Contains(s.options.FenceExempt, namespace) {
		return nil
	}
	s.counters.fenced.Add(1)
	return s.refusal(namespace)
}

// refusal is a FencedError only where it is safe to drop the work: no event follows in a namespace that stays active.
func (s *Scope) refusal(namespace string) error {
	if s.gate.Active(namespace) {
		return fmt.Errorf("an optional informer has just lost namespace %q, so work there is paused for the drain period: try again", namespace)
	}
	return &FencedError{namespace}
}

// Context returns a context for side effects outside the cluster, which the fence
// cannot stop. It is cancelled, with a [FencedError] as its cause, before the
// namespace's objects leave the cache; at once if the namespace is not active.
// Take it before reading, and call cancel when the work is done.
func (s *Scope) Context(ctx context.Context, namespace string) (_ context.Context, cancel context.CancelFunc) {
	ctx, cancelCause := context.WithCancelCause(ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.ctx.Err() != nil:
		cancelCause(context.Cause(s.ctx))
	case !s.all && (!s.gate.Active(namespace) || s.gate.Fenced(namespace)):
		cancelCause(s.refusal(namespace))
	default:
		if s.contexts[namespace] == nil {
			s.contexts[namespace] = sets.New[*context.CancelCauseFunc]()
		}
		s.contexts[namespace].Insert(&cancelCause)
		context.AfterFunc(ctx, func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			if delete(s.contexts[namespace], &cancelCause); len(s.contexts[namespace]) == 0 {
				delete(s.contexts, namespace)
			}
		})
	}
	return ctx, func() { cancelCause(nil) }
}

func (s *Scope) cancelContexts(namespace string, cause error) {
	for cancel := range s.contexts[namespace] {
		(*cancel)(cause)
	}
}

// noteFinalizers counts the objects that a denial leaves half deleted. Deleting a
// namespace deletes its RoleBindings first, so this is how a stuck deletion looks.
func (s *Scope) noteFinalizers(hidden []*gate.Feed) {
	for _, f := range hidden {
		if s.gate.Status(f.Namespace).State != gate.Parked {
			continue
		}
		for _, object := range s.tasks[f].partition.Objects() {
			if o, err := meta.Accessor(object); err == nil && o.GetDeletionTimestamp() != nil && len(o.GetFinalizers()) > 0 {
				s.stranded[f.Namespace]++
			}
		}
	}
}

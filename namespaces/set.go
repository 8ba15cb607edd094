package namespaces

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"
)

// Static is a fixed list of namespaces. With no names it wants none, never all.
// Validate reports invalid names.
func Static(names ...string) Source { return NewSet(names...) }

// A Set is a Source that the program changes itself. It is safe for concurrent use.
type Set struct {
	invalid error // from the names given to NewSet

	// mu is held while reporting, so every watcher sees changes in one order.
	mu       sync.Mutex
	names    sets.Set[string]
	watchers sets.Set[*func(Change)]
}

// NewSet returns a Set that starts with the given names. Validate reports invalid ones.
func NewSet(names ...string) *Set {
	return &Set{invalid: ValidateNames(names...), names: sets.New(names...), watchers: sets.New[*func(Change)]()}
}

// Add wants the given namespaces. If any name is invalid, it adds none.
func (s *Set) Add(names ...string) error {
	if err := ValidateNames(names...); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	var change Change
	for _, name := range names {
		if !s.names.Has(name) {
			s.names.Insert(name)
			change.Added = append(change.Added, name)
		}
	}
	s.broadcast(change)
	return nil
}

// Remove stops wanting the given namespaces. When it returns, every scope that
// watches the set has withdrawn them.
func (s *Set) Remove(names ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var change Change
	for _, name := range names {
		if s.names.Has(name) {
			s.names.Delete(name)
			change.Removed = append(change.Removed, name)
		}
	}
	s.broadcast(change)
}

func (s *Set) broadcast(change Change) {
	if len(change.Added)+len(change.Removed) == 0 {
		return
	}
	for report := range s.watchers {
		(*report)(change)
	}
}

// Validate implements [Source].
func (s *Set) Validate() error { return s.invalid }

// Watch implements [Source].
func (s *Set) Watch(ctx context.Context, report func(Change)) {
	s.mu.Lock()
	s.watchers.Insert(&report)
	report(Change{Added: sets.List(s.names)})
	s.mu.Unlock()

	<-ctx.Done()

	s.mu.Lock()
	defer s.mu.Unlock()
	s.watchers.Delete(&report)
}

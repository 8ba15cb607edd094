// Package selection folds the changes of a source into the present set of namespaces.
package selection

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nsinformer/nsinformer/internal/mailbox"
	"github.com/nsinformer/nsinformer/internal/problems"
	"github.com/nsinformer/nsinformer/namespaces"
)

// ErrShared is the error for a source that is divided among replicas.
var ErrShared = errors.New("the source is shared among replicas, each of which would prune the bindings of the others: use the source that was given to namespaces.Share")

// A Selection is what a source has reported so far.
type Selection struct {
	// Changed is signalled after each change, from the first answer or problem on.
	Changed chan struct{}

	mu       sync.Mutex
	answered bool
	shared   bool // the source gives this process only a part of its names
	names    sets.Set[string]
	problems problems.Set[struct{}] // all from the one source
}

// Follow watches a valid source until ctx ends or stop is called. stop waits for the watch to end.
func Follow(ctx context.Context, source namespaces.Source) (s *Selection, stop func()) {
	s = &Selection{Changed: make(chan struct{}, 1), names: sets.New[string]()}
	ctx, cancel := context.WithCancel(ctx)
	var wg sync.WaitGroup
	wg.Go(func() { source.Watch(ctx, s.apply) })
	return s, func() { cancel(); wg.Wait() }
}

// Resolve returns the first answer of a valid source, or its first problem.
func Resolve(ctx context.Context, source namespaces.Source) ([]string, error) {
	s, stop := Follow(ctx, source)
	defer stop()
	select {
	case <-s.Changed:
		return s.Get()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (s *Selection) apply(change namespaces.Change) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.answered = s.answered || !change.Pending
	s.shared = s.shared || change.Share != nil
	s.names.Delete(change.Removed...).Insert(change.Added...)
	for subject, err := range change.Problems {
		s.problems.Put(struct{}{}, subject, err)
	}
	if s.answered || s.shared || s.problems.Len() > 0 {
		mailbox.Signal(s.Changed)
	}
}

// Get returns the selected names, sorted. With an error they may be out of date or too few.
func (s *Selection) Get() ([]string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.shared {
		return nil, ErrShared
	}
	if !s.answered && s.problems.Len() == 0 {
		return nil, errors.New("the source of namespaces has not answered")
	}
	var errs []error
	for _, subject := range slices.Sorted(maps.Keys(maps.Collect(s.problems.All()))) {
		errs = append(errs, fmt.Errorf("%s: %w", subject, s.problems.Get(subject)))
	}
	return sets.List(s.names), errors.Join(errs...)
}

// Excludes reports whether the source is up to date and does not want the namespace.
func (s *Selection) Excludes(namespace string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.answered && !s.shared && s.problems.Len() == 0 && !s.names.Has(namespace)
}

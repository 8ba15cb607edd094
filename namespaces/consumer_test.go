package namespaces_test

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nsinformer/nsinformer/internal/dev/testbed"
	"github.com/nsinformer/nsinformer/namespaces"
)

// A consumer watches a source until the test ends, and holds it to the contract.
type consumer struct {
	t testing.TB

	mu        sync.Mutex
	answered  bool
	first     []string
	wanted    sets.Set[string]
	former    sets.Set[string] // removed, and neither added again nor deleted
	removed   []string
	deleted   []string
	recreated []string
	touched   []string
	problems  map[string]error
}

func consume(t testing.TB, source namespaces.Source) *consumer {
	t.Helper()
	require.NoError(t, source.Validate())
	c := &consumer{t: t, wanted: sets.New[string](), former: sets.New[string](), problems: map[string]error{}}
	var watching sync.WaitGroup
	watching.Go(func() {
		source.Watch(t.Context(), c.apply)
		assert.Error(t, t.Context().Err(), "Watch returned early")
	})
	t.Cleanup(watching.Wait)
	return c
}

func (c *consumer) apply(change namespaces.Change) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if change.Pending {
		assert.Empty(c.t, slices.Concat(change.Added, change.Removed, change.Deleted, change.Recreated, change.Touched))
	} else if !c.answered {
		assert.Empty(c.t, change.Touched)
		c.answered, c.first = true, change.Added
	}
	assert.NoError(c.t, namespaces.ValidateNames(change.Added...))
	assert.False(c.t, c.wanted.HasAny(change.Added...), "added twice: %v", change.Added)
	assert.True(c.t, c.wanted.HasAll(change.Removed...), "never added: %v", change.Removed)
	c.wanted.Insert(change.Added...).Delete(change.Removed...)
	assert.True(c.t, c.wanted.HasAll(change.Touched...), "touched but not wanted: %v", change.Touched)
	c.former.Insert(change.Removed...).Delete(change.Added...)
	assert.True(c.t, c.former.HasAll(change.Deleted...), "deleted while wanted, twice, or though never wanted: %v", change.Deleted)
	c.former.Delete(change.Deleted...)
	c.deleted = append(c.deleted, change.Deleted...)
	c.recreated = append(c.recreated, change.Recreated...)
	c.removed = append(c.removed, change.Removed...)
	c.touched = append(c.touched, change.Touched...)
	for subject, err := range change.Problems {
		if c.problems[subject] = err; err == nil {
			delete(c.problems, subject)
		}
	}
}

// A view is what a consumer has heard so far.
type view struct {
	answered                                           bool
	first, names, removed, deleted, recreated, touched []string
	problems                                           error
}

func (c *consumer) view() view {
	c.mu.Lock()
	defer c.mu.Unlock()
	v := view{
		answered: c.answered, first: c.first, names: sets.List(c.wanted), removed: slices.Clone(c.removed),
		deleted: slices.Clone(c.deleted), recreated: slices.Clone(c.recreated), touched: slices.Clone(c.touched),
	}
	for subject, err := range c.problems {
		v.problems = errors.Join(v.problems, fmt.Errorf("%s: %w", subject, err))
	}
	return v
}

// after moves a synctest bubble's clock, and returns the view once all is quiet.
func (c *consumer) after(duration time.Duration) view {
	time.Sleep(duration)
	synctest.Wait()
	return c.view()
}

func (c *consumer) await(check func(*assert.CollectT, view)) {
	c.t.Helper()
	testbed.Eventually(c.t, func(t *assert.CollectT) { check(t, c.view()) })
}

func (c *consumer) awaitWanted(names ...string) {
	c.t.Helper()
	c.await(func(t *assert.CollectT, v view) {
		assert.True(t, v.answered, "no answer: %v", v.problems)
		assert.ElementsMatch(t, names, v.names)
	})
}

// awaitProblem waits for a problem that contains text or, given "", for none.
func (c *consumer) awaitProblem(text string) {
	c.t.Helper()
	c.await(func(t *assert.CollectT, v view) {
		if text == "" {
			assert.NoError(t, v.problems)
		} else {
			assert.ErrorContains(t, v.problems, text)
		}
	})
}

func parse(t testing.TB, text string) *namespaces.Pattern {
	t.Helper()
	pattern, err := namespaces.Parse(text)
	require.NoError(t, err, "%q", text)
	return pattern
}

func onboarded(value string) namespaces.Filter {
	return namespaces.Filter{Selector: labels.SelectorFromSet(labels.Set{"onboarded": value})}
}

func numbered(prefix string, count int) []string {
	names := make([]string, count)
	for i := range names {
		names[i] = fmt.Sprintf("%s-%d", prefix, i)
	}
	return names
}

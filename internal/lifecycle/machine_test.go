package lifecycle_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nsinformer/nsinformer/internal/lifecycle"
)

// The model test in package informers covers the rules. It cannot reach this race.
func TestReportsOfAStoppedFeedAreIgnored(t *testing.T) {
	m, a := lifecycle.New(lifecycle.Config{Now: time.Now, Busy: func(string) bool { return false }}), []string{"a"}
	m.Join(&lifecycle.Member{})
	m.Update(a, nil, nil)
	old := m.Take().Start[0]
	m.Update(nil, a, nil)
	m.Update(a, nil, nil)
	current := m.Take().Start[0]

	m.Loaded(old, nil)
	m.Denied(old, assert.AnError, false)
	m.Overdue(old, assert.AnError)
	m.Retry(old)
	require.Zero(t, m.Take())
	m.Loaded(current, nil)
	assert.Equal(t, []*lifecycle.Feed{current}, m.Take().Show)
}

package gate_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nsinformer/nsinformer/internal/gate"
)

// A report can lose the race with its feed's end, which the model test's scheduler never lets happen.
func TestReportsOfAnEarlierGenerationAreIgnored(t *testing.T) {
	g := gate.New(gate.Config{Now: time.Now})
	g.Join(&gate.Member{})
	load := func() *gate.Feed {
		g.Update([]string{"a"}, nil)
		started := g.Take().Start
		require.Len(t, started, 1)
		g.Ready(started[0])
		require.Equal(t, started, g.Take().Show)
		return started[0]
	}
	old := load()
	g.Update(nil, []string{"a"})
	require.Equal(t, []*gate.Feed{old}, g.Take().Stop)
	reportAll := func() {
		g.Ready(old)
		g.Failed(old, assert.AnError)
		g.Overdue(old, assert.AnError)
		g.Denied(old, assert.AnError)
		g.Retry(old)
		assert.Zero(t, g.Take())
	}
	reportAll()
	current := load()
	reportAll()
	assert.Equal(t, gate.Watching, g.Status("a").Reason)

	// A denied feed stays on record after it has stopped.
	g.Denied(current, assert.AnError)
	require.Equal(t, []*gate.Feed{current}, g.Take().Stop)
	g.Ready(current)
	assert.Zero(t, g.Take())
}

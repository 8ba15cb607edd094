package namespaces_test

import (
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nsinformer/nsinformer/namespaces"
)

func TestSetReportsOnlyDifferences(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		set := namespaces.NewSet("b", "a", "a")
		var changes []namespaces.Change
		go set.Watch(t.Context(), func(change namespaces.Change) { changes = append(changes, change) })
		synctest.Wait()

		require.NoError(t, set.Add("a", "c"))
		require.NoError(t, set.Add("c"))
		set.Remove("b", "never")
		require.ErrorContains(t, set.Add("d", "Team-A"), `"Team-A"`)

		assert.Equal(t, []namespaces.Change{{Added: []string{"a", "b"}}, {Added: []string{"c"}}, {Removed: []string{"b"}}}, changes)
	})
}

func TestStaticQuotesInvalidNames(t *testing.T) {
	for _, name := range []string{"", "*", "team-*", "Team-A", "a_b", "a/b"} {
		require.ErrorContains(t, namespaces.Static("1team", name).Validate(), `"`+name+`"`)
	}
	require.NoError(t, namespaces.Static().Validate())
	assert.False(t, namespaces.IsAll(namespaces.Static()))
	assert.True(t, namespaces.IsAll(namespaces.All()))
}

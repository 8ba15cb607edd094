package namespaces_test

import (
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nsinformer/nsinformer/namespaces"
)

// owners returns each name's shard, and checks that it has exactly one.
func owners(t *testing.T, names []string, count int) map[string]int {
	owner := map[string]int{}
	for index := range count {
		for _, name := range consume(t, namespaces.Shard(namespaces.Static(names...), index, count)).after(0).names {
			_, taken := owner[name]
			require.False(t, taken, name)
			owner[name] = index
		}
	}
	require.Len(t, owner, len(names))
	return owner
}

func TestAddingAShardMovesOnlyItsShare(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		names := numbered("team", 2000)
		before := owners(t, names, 1)
		for count := 2; count <= 5; count++ {
			after, moved := owners(t, names, count), 0
			for _, name := range names {
				if before[name] != after[name] {
					require.Equal(t, count-1, after[name])
					moved++
				}
			}
			assert.InEpsilon(t, len(names)/count, moved, 0.15)
			before = after
		}
	})
}

// Replicas of two releases must agree during an upgrade.
func TestShardsNeverChange(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		names := numbered("team", 12)
		owner, got := owners(t, names, 7), []int{}
		for _, name := range names {
			got = append(got, owner[name])
		}
		assert.Equal(t, []int{5, 5, 6, 1, 1, 2, 1, 2, 2, 3, 2, 3}, got)
	})
}

func TestOrdinal(t *testing.T) {
	t.Setenv("POD_NAME", "my-2-controller-12")
	ordinal, err := namespaces.Ordinal()
	require.NoError(t, err)
	assert.Equal(t, 12, ordinal)
	for _, pod := range []string{"controller-7d9f-x2x4z", "12", "controller-"} {
		t.Setenv("POD_NAME", pod)
		_, err := namespaces.Ordinal()
		assert.ErrorContains(t, err, pod)
	}
}

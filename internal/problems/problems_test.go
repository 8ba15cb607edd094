package problems_test

import (
	"errors"
	"maps"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/nsinformer/nsinformer/internal/problems"
)

func TestProblemStandsUntilEveryOwnerClearsIt(t *testing.T) {
	var set problems.Set[int]
	assert.False(t, set.Put(1, "file", nil))
	assert.True(t, set.Put(1, "file", errors.New("missing")))
	assert.False(t, set.Put(1, "file", errors.New("missing")), "a repetition")
	assert.True(t, set.Put(2, "file", errors.New("missing")))
	assert.EqualError(t, set.Get("file"), "missing")
	assert.True(t, set.Put(2, "file", errors.New("blank")))
	assert.EqualError(t, maps.Collect(set.All())["file"], "missing\nblank")

	assert.Equal(t, []string{"file"}, set.Clear(1))
	assert.EqualError(t, set.Get("file"), "blank")
	assert.True(t, set.Put(2, "file", nil))
	assert.NoError(t, set.Get("file"))
	assert.Zero(t, set.Len())
}

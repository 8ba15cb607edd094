package namespaces_test

import (
	"net/http"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nsinformer/nsinformer/internal/dev/testbed"
	"github.com/nsinformer/nsinformer/namespaces"
)

const noMatch = "no namespace has matched"

func TestAFilterIsAProblemUntilItsFirstMatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		candidates := namespaces.NewSet()
		c := consume(t, namespaces.Select(nil, candidates, namespaces.Filter{Pattern: parse(t, "team-*")}))
		none := consume(t, namespaces.Select(nil, candidates, namespaces.Filter{Pattern: parse(t, "[]")}))
		labels := consume(t, namespaces.Select(newFakeServer(allow).config(), candidates, onboarded("mistyped")))
		assert.NoError(t, c.after(0).problems, "there was nothing to match")
		assert.NoError(t, labels.view().problems)

		require.NoError(t, candidates.Add("other"))
		assert.ErrorContains(t, c.after(0).problems, noMatch)
		assert.ErrorContains(t, labels.view().problems, noMatch)
		assert.NoError(t, none.view().problems)

		require.NoError(t, candidates.Add("team-a"))
		assert.NoError(t, c.view().problems)
		candidates.Remove("team-a")
		assert.NoError(t, c.view().problems, "the last one really left")
	})
}

func TestAProblemStandsUntilTheNamesAreRightAgain(t *testing.T) {
	t.Run("a new text has not answered", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "list")
			write(t, path, "a,!a")
			c := consume(t, namespaces.File(newFakeServer(only("", hang)).config(), path))
			assert.ErrorContains(t, c.after(fileNoticed).problems, noMatch)
			write(t, path, "team-*")
			assert.ErrorContains(t, c.after(fileNoticed).problems, noMatch)
			write(t, path, "a")
			assert.NoError(t, c.after(fileNoticed).problems)
		})
	})
	t.Run("new candidates have no verdict", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			config, candidates, slow := newFakeServer(allow).config(), make(testbed.Script), make(chan struct{})
			config.Wrap(func(next http.RoundTripper) http.RoundTripper {
				return testbed.RoundTripper(func(r *http.Request) (*http.Response, error) {
					<-slow
					return next.RoundTrip(r)
				})
			})
			c := consume(t, namespaces.Select(config, candidates, onboarded("yes")))
			candidates <- namespaces.Change{Problems: map[string]error{"list": assert.AnError}}
			candidates <- namespaces.Change{Added: []string{"a"}, Problems: map[string]error{"list": nil}}
			assert.ErrorIs(t, c.after(time.Second).problems, assert.AnError)
			close(slow)
			assert.Equal(t, []string{"a"}, c.after(0).names)
			assert.NoError(t, c.view().problems)
		})
	})
}

package informers_test

import (
	"context"
	"io"
	"net/http"
	"runtime/pprof"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nsinformer/nsinformer/informers"
	"github.com/nsinformer/nsinformer/internal/dev/testbed"
	"github.com/nsinformer/nsinformer/namespaces"
)

type closeHook struct {
	io.ReadCloser
	closed func()
}

func (c closeHook) Close() error {
	c.closed()
	return c.ReadCloser.Close()
}

// goroutines returns the stacks of the goroutines that carry a label, apart from the pool of connections.
func goroutines(label string) (stacks string) {
	var profile strings.Builder
	_ = pprof.Lookup("goroutine").WriteTo(&profile, 1)
	for group := range strings.SplitSeq(profile.String(), "\n\n") {
		if strings.Contains(group, `"`+label+`"`) && !strings.Contains(group, "ClientConn).readLoop") {
			stacks += group + "\n\n"
		}
	}
	return stacks
}

func TestNothingOutlivesARemovalOrAShutdown(t *testing.T) {
	eachEntry(t, entries, func(t *testing.T, build entry) {
		user := newUser(t)
		a, b, config := user.Bound(), user.Bound(), user.Config()
		var open atomic.Int64
		config.Wrap(func(next http.RoundTripper) http.RoundTripper {
			return testbed.RoundTripper(func(r *http.Request) (*http.Response, error) {
				response, err := next.RoundTrip(r)
				if err == nil && r.URL.Query().Has("watch") {
					open.Add(1)
					response.Body = closeHook{response.Body, sync.OnceFunc(func() { open.Add(-1) })}
				}
				return response, err
			})
		})
		ctx, shutDown := context.WithCancel(t.Context())
		set := namespaces.NewSet(a, b, "missing")
		var informer subject
		// Goroutines pass their labels on.
		pprof.Do(ctx, pprof.Labels("test", user.Name), func(ctx context.Context) {
			scope, err := informers.NewScope(ctx, config, set, informers.ScopeOptions{})
			require.NoError(t, err)
			informer = build(t, request{scope: scope, config: config, resource: configMaps})
			go informer.run(ctx)
		})
		awaitSync(t, informer)
		assert.EqualValues(t, 2, open.Load())
		assert.Contains(t, goroutines(user.Name), "listwatch.(*Loop).Run")

		set.Remove(a, b, "missing")
		testbed.Eventually(t, func(c *assert.CollectT) {
			assert.NotRegexp(c, `internal/listwatch|pkg/watch|http2`, goroutines(user.Name))
			assert.Zero(c, open.Load())
		})

		require.NoError(t, set.Add(user.Bound()))
		testbed.Eventually(t, func(c *assert.CollectT) { assert.EqualValues(c, 1, open.Load()) })
		shutDown()
		testbed.Eventually(t, func(c *assert.CollectT) {
			assert.Empty(c, goroutines(user.Name))
			assert.Zero(c, open.Load())
		})
	})
}

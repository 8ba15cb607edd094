package namespaces_test

import (
	"io"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"github.com/nsinformer/nsinformer/internal/dev/testbed"
	"github.com/nsinformer/nsinformer/namespaces"
)

func (c *consumer) awaitDeleted(names ...string) {
	c.t.Helper()
	c.await(func(t *assert.CollectT, v view) { assert.ElementsMatch(t, names, v.deleted) })
}

// intercept passes each of config's requests to handle, with the transport that would have served it.
func intercept(config *rest.Config, handle func(*http.Request, http.RoundTripper) (*http.Response, error)) *rest.Config {
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return testbed.RoundTripper(func(r *http.Request) (*http.Response, error) { return handle(r, next) })
	})
	return config
}

func isWatch(r *http.Request) bool {
	return r.URL.Query().Has("watch") || strings.Contains(r.URL.Path, "/watch/")
}

func TestLosingALabelIsNoDeletion(t *testing.T) {
	t.Parallel()
	plane := testbed.Shared(t)
	admin, finder, tenant := admin{t, plane}, testbed.NewUser(t, plane, candidateRule), testbed.NewUser(t, plane, candidateRule)
	finder.GrantRules("", discoveryRule)
	label, names := testbed.Name("yes"), []string{tenant.Bound(), tenant.Bound(), tenant.Bound()}
	for _, name := range names {
		admin.label(name, label)
	}
	discovered := consume(t, namespaces.Discover(finder.Config(), onboarded(label)))
	selected := consume(t, namespaces.Select(tenant.Config(), namespaces.Static(names...), onboarded(label)))
	both := []*consumer{discovered, selected}
	for _, c := range both {
		c.awaitWanted(names...)
	}

	admin.label(names[0], "no")
	admin.terminate(names[1])
	admin.label(names[1], "no")
	admin.remove(names[2])
	for _, c := range both {
		c.awaitWanted()
		assert.Equal(t, names[2:], c.view().deleted)
	}
	admin.finalize(names[1])
	selected.awaitDeleted(names[1:]...)
}

func TestRelistFindsDeletions(t *testing.T) {
	t.Parallel()
	plane := testbed.Shared(t)
	admin, user := admin{t, plane}, testbed.NewUser(t, plane, candidateRule)
	user.GrantRules("", discoveryRule)
	for _, count := range []int{2, 18} { // checked by name, and by one list
		label := testbed.Name("yes")
		names := numbered(label, count)
		for _, name := range names {
			admin.create(name, label)
		}
		gap := make(chan struct{})
		var expired atomic.Bool
		c := consume(t, namespaces.Discover(intercept(user.Config(), func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
			if !isWatch(r) || expired.Swap(true) {
				return next.RoundTrip(r)
			}
			<-gap
			return respond(http.StatusOK, strings.NewReader(`{"type":"ERROR","object":{"apiVersion":"v1","kind":"Status","status":"Failure","reason":"Expired","code":410}}`)), nil
		}), onboarded(label)))
		c.awaitWanted(names...)
		admin.remove(names[0])
		for _, name := range names[1:] {
			admin.label(name, "no")
		}
		close(gap)
		c.awaitWanted()
		assert.Equal(t, names[:1], c.view().deleted)
	}
}

// A heldBody delivers what it has read only while nobody holds the lock.
type heldBody struct {
	io.ReadCloser
	hold *sync.RWMutex
}

func (b heldBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.hold.RLock()
	defer b.hold.RUnlock()
	return n, err
}

func TestAnOldEventDoesNotDeleteANewNamespace(t *testing.T) {
	t.Parallel()
	plane := testbed.Shared(t)
	admin, user := admin{t, plane}, testbed.NewUser(t, plane, candidateRule)
	user.GrantRules("", discoveryRule)
	label, name := testbed.Name("yes"), user.Bound()
	admin.label(name, label)
	var hold sync.RWMutex
	var watches atomic.Int64
	config := intercept(user.Config(), func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		response, err := next.RoundTrip(r)
		if err == nil && isWatch(r) {
			response.Body = heldBody{response.Body, &hold}
			watches.Add(1)
		}
		return response, err
	})
	both := []*consumer{
		consume(t, namespaces.Discover(config, onboarded(label))),
		consume(t, namespaces.Select(config, namespaces.Static(name), onboarded(label))),
	}
	testbed.Eventually(t, func(t *assert.CollectT) { assert.EqualValues(t, 2, watches.Load()) })

	hold.Lock()
	admin.remove(name)
	admin.create(name, "no")
	user.GrantRules(name, candidateRule)
	hold.Unlock()
	for _, c := range both {
		c.awaitWanted()
		assert.Empty(t, c.view().deleted)
	}
}

func TestAFailedCheckDelaysOnlyTheDeletion(t *testing.T) {
	t.Parallel()
	plane := testbed.Shared(t)
	admin, user, name := admin{t, plane}, testbed.NewUser(t, plane, candidateRule), testbed.Name("p")
	user.GrantRules("", discoveryRule)
	admin.create(name+"-a", "")
	path := filepath.Join(t.TempDir(), "list")
	write(t, path, name+"-*")
	var healed atomic.Bool
	c := consume(t, namespaces.File(intercept(user.Config(), func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		if r.URL.Query().Has("fieldSelector") && !healed.Load() {
			return respond(http.StatusInternalServerError, strings.NewReader("")), nil
		}
		return next.RoundTrip(r)
	}), path))
	c.awaitWanted(name + "-a")
	admin.remove(name + "-a")
	c.awaitWanted()
	assert.Empty(t, c.view().deleted)
	healed.Store(true)
	c.awaitDeleted(name + "-a")
}

func TestCombinationsPassOnDeletionsAndRecreations(t *testing.T) {
	names := []string{"at-once", "later", "other"}
	for name, test := range map[string]struct {
		build   func(namespaces.Source) namespaces.Source
		deleted []string
	}{
		"Union": {func(s namespaces.Source) namespaces.Source {
			return namespaces.Union(s, namespaces.Static("other"))
		}, names[:2]},
		"Intersect": {func(s namespaces.Source) namespaces.Source {
			return namespaces.Intersect(s, namespaces.Static(names[:2]...))
		}, names[:2]},
		"Within": {func(s namespaces.Source) namespaces.Source {
			return namespaces.Within(namespaces.Static(names...), s)
		}, names},
		"Except": {func(s namespaces.Source) namespaces.Source {
			return namespaces.Except(&lagging{stale: s, truth: namespaces.Static(names...)}, namespaces.Static("other"))
		}, names[:2]},
		"Select": {func(s namespaces.Source) namespaces.Source {
			filter := onboarded("yes")
			filter.Pattern = parse(t, "*,!other")
			return namespaces.Select(newFakeServer(allow).config(), s, filter)
		}, names[:2]},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				script := make(testbed.Script)
				c := consume(t, test.build(script))
				script <- namespaces.Change{Added: names}
				require.True(t, c.after(time.Second).answered)
				script <- namespaces.Change{Removed: names, Deleted: []string{"at-once", "other"}}
				assert.Equal(t, slices.Delete(slices.Clone(test.deleted), 1, 2), c.after(0).deleted)
				script <- namespaces.Change{Deleted: []string{"later"}}
				assert.ElementsMatch(t, test.deleted, c.after(time.Second).deleted)
				script <- namespaces.Change{Recreated: names}
				assert.ElementsMatch(t, test.deleted, c.after(time.Second).recreated)
			})
		})
	}
}

func TestADeletionIsNotKeptForLater(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		script, set := make(testbed.Script), namespaces.NewSet("a")
		c := consume(t, namespaces.Union(script, set))
		script <- namespaces.Change{Added: []string{"a"}}
		script <- namespaces.Change{Removed: []string{"a"}, Deleted: []string{"a"}}
		c.after(time.Hour)
		set.Remove("a")
		assert.Empty(t, c.view().deleted, "the namespace may have been created again")
	})
}

func TestOnlyRecentlyRemovedNamesAreRemembered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		script, many := make(testbed.Script), numbered("n", 10_000)
		c := consume(t, namespaces.Union(script))
		for _, names := range [][]string{{"old"}, many} {
			script <- namespaces.Change{Added: names}
			script <- namespaces.Change{Removed: names}
		}
		script <- namespaces.Change{Deleted: []string{"old", many[0]}}
		assert.Equal(t, many[:1], c.after(0).deleted)
	})
}

func TestACandidateWhoseBindingWentWithItIsDeleted(t *testing.T) {
	const object = `{"apiVersion":"v1","kind":"Namespace","metadata":{"resourceVersion":"2"}}`
	// A bookmark that no Added event precedes shows a deletion just before the watch opened.
	for _, event := range []string{"DELETED", "BOOKMARK"} {
		for outcome, deleted := range map[int][]string{http.StatusForbidden: {"a"}, http.StatusInternalServerError: nil} {
			synctest.Test(t, func(t *testing.T) {
				var gone atomic.Bool
				server := newFakeServer(func(string, bool) int {
					if gone.Load() {
						return outcome
					}
					return http.StatusOK
				})
				c := selectFrom(t, server, "a")
				require.Equal(t, []string{"a"}, c.after(time.Minute).names)
				gone.Store(true)
				server.send(`{"type":"` + event + `","object":` + object + "}")
				assert.Empty(t, c.after(0).names)
				assert.Equal(t, deleted, c.view().deleted)
			})
		}
	}
}

package namespaces_test

import (
	"net/http"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/util/flowcontrol"

	"github.com/nsinformer/nsinformer/internal/dev/testbed"
	"github.com/nsinformer/nsinformer/namespaces"
)

func selectFrom(t *testing.T, server *fakeServer, names ...string) *consumer {
	return consume(t, namespaces.Select(server.config(), namespaces.Static(names...), onboarded("yes")))
}

func TestFailuresDropNothingAndGiveNoEmptyAnswer(t *testing.T) {
	policies := map[string]policy{
		"restarting": func(name string, _ bool) int {
			if name == "readyz" {
				return http.StatusInternalServerError
			}
			return http.StatusForbidden
		},
	}
	for _, outcome := range []int{401, 404, 429, 500, hang, proxy404} {
		policies[strconv.Itoa(outcome)] = only("team", outcome)
	}
	for name, failing := range policies {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				server := newFakeServer(allow)
				early := selectFrom(t, server, "team-a", "team-b")
				require.Len(t, early.after(0).first, 2)

				server.restart(failing)
				late := selectFrom(t, server, "team-a", "team-b")
				assert.False(t, late.after(3*time.Minute).answered)
				assert.ErrorContains(t, late.view().problems, `"team-a"`)
				assert.ErrorContains(t, early.view().problems, `"team-a"`)

				server.restart(allow)
				assert.Len(t, late.after(time.Minute).first, 2)
				assert.Empty(t, early.view().removed)
				assert.Empty(t, early.view().touched)
				assert.NoError(t, early.view().problems)
			})
		})
	}
}

func TestConfirmedDenialDropsAndGrantRestores(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := newFakeServer(allow)
		c := selectFrom(t, server, "a", "b")
		synctest.Wait()
		server.restart(only("b", http.StatusForbidden))
		assert.Equal(t, []string{"a", "b"}, c.after(1900*time.Millisecond).names, "one denial is not enough")
		assert.Equal(t, []string{"a"}, c.after(5*time.Second).names)
		assert.ErrorContains(t, c.after(10*time.Minute).problems, "verbs: [get, watch]")
		assert.Empty(t, c.view().deleted, "a denial is no deletion")

		server.restart(allow)
		assert.Equal(t, []string{"a", "b"}, c.after(4*time.Second).names)
		assert.Equal(t, []string{"b"}, c.view().touched)
		assert.NoError(t, c.view().problems)
	})
}

func TestDenialTakesLongerWithoutReadyz(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := selectFrom(t, newFakeServer(only("", http.StatusForbidden)), "a")
		assert.False(t, c.after(30*time.Second).answered)
		assert.True(t, c.after(20*time.Second).answered, "after one more back-off")
	})
}

func TestFirstAnswerGoesWithoutAFailingCandidate(t *testing.T) {
	for _, failing := range []policy{only("ready", hang), only("ready", http.StatusInternalServerError), only("ready-", hang)} {
		synctest.Test(t, func(t *testing.T) {
			c := selectFrom(t, newFakeServer(failing), append(numbered("ready", 20), "z")...)
			assert.False(t, c.after(29*time.Second).answered)
			assert.Equal(t, []string{"z"}, c.after(time.Minute).first)
			assert.ErrorContains(t, c.view().problems, `"ready-7"`)
		})
	}
}

func TestHungCandidatesHoldTheirPlacesBriefly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, candidates := newFakeServer(only("hung", hang)), namespaces.NewSet()
		c := consume(t, namespaces.Select(server.config(), candidates, onboarded("yes")))
		require.True(t, c.after(0).answered)
		require.NoError(t, candidates.Add(numbered("hung", 200)...))
		synctest.Wait()
		assert.Less(t, server.count(), 200)

		require.NoError(t, candidates.Add("a"))
		assert.Equal(t, []string{"a"}, c.after(3*time.Second).names)
		candidates.Remove(append(numbered("hung", 200), "a")...)
		assert.Empty(t, c.view().names)
		server.count()
		assert.NoError(t, c.after(time.Minute).problems)
		assert.Zero(t, server.count())
	})
}

func denyWatches(_ string, watch bool) int {
	if watch {
		return http.StatusForbidden
	}
	return http.StatusOK
}

func TestDeniedCandidatesAreNearlySilent(t *testing.T) {
	noReviews := func(name string, _ bool) int {
		if name == "readyz" {
			return http.StatusOK
		}
		return http.StatusForbidden
	}
	for name, test := range map[string]struct {
		policy, reviews   policy
		requests, denials int // at most, in a minute
	}{
		"missing":              {only("team", http.StatusForbidden), nil, 12, 0},
		"watch denied":         {denyWatches, nil, 24, 0},
		"reviews refused":      {noReviews, nil, 4, 4},
		"reviews are too kind": {only("team", http.StatusForbidden), allow, 4, 2},
	} {
		for _, count := range []int{1, 200} {
			t.Run(name+"/"+strconv.Itoa(count), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					server := newFakeServer(test.policy)
					server.reviews = test.reviews
					c := selectFrom(t, server, numbered("team", count)...)
					assert.True(t, c.after(4*time.Second).answered)
					c.after(3 * time.Minute)
					server.count()
					server.countDenials()
					c.after(10 * time.Minute)
					assert.LessOrEqual(t, server.count(), 10*test.requests)
					assert.LessOrEqual(t, server.countDenials(), 10*test.denials)

					server.restart(allow)
					assert.Len(t, c.after(time.Duration(count+1)*30*time.Second).names, count)
					assert.NoError(t, c.view().problems)
				})
			})
		}
	}
}

func TestAPromptGrantIsNoticedAmongManyMissingNames(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, candidates := newFakeServer(only("team", http.StatusForbidden)), make(testbed.Script)
		c := consume(t, namespaces.Select(server.config(), candidates, onboarded("yes")))
		candidates <- namespaces.Change{Added: append(numbered("team-missing", 300), "team-old")}
		c.after(3 * time.Minute)

		candidates <- namespaces.Change{Added: []string{"team-new"}, Touched: []string{"team-old"}}
		assert.Empty(t, c.after(50*time.Second).names)
		server.restart(only("team-missing", http.StatusForbidden))
		assert.Equal(t, []string{"team-new", "team-old"}, c.after(3*time.Second).names)
	})
}

func TestLabelsArePolledWithoutTheRightToWatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := newFakeServer(denyWatches)
		c := selectFrom(t, server, "a")
		assert.Equal(t, []string{"a"}, c.after(5*time.Minute).names)
		assert.ErrorContains(t, c.view().problems, "verbs: [get, watch]")

		server.restart(func(name string, _ bool) int {
			if name == "readyz" {
				return http.StatusInternalServerError
			}
			return http.StatusForbidden
		})
		assert.Equal(t, []string{"a"}, c.after(5*time.Minute).names, "a starting server's 403 drops nothing")
		server.restart(only("a", http.StatusForbidden))
		assert.Empty(t, c.after(time.Minute).names)
	})
}

func TestRecoveryIsNotHeldToTheRetryRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := newFakeServer(only("", http.StatusServiceUnavailable))
		c := selectFrom(t, server, numbered("team", 200)...)
		c.after(10 * time.Second)
		server.restart(allow)
		assert.Len(t, c.after(4*time.Second).first, 200)
	})
}

func TestSourcesLeaveTheCallersRateLimitAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, limiter := newFakeServer(allow), flowcontrol.NewFakeNeverRateLimiter()
		config := server.config()
		config.RateLimiter, config.Timeout = limiter, time.Second
		c := consume(t, namespaces.Select(config, namespaces.Static("a"), onboarded("yes")))
		assert.Equal(t, []string{"a"}, c.after(time.Minute).first)
		assert.Equal(t, 2, server.count())
		assert.Same(t, limiter, config.RateLimiter)
	})
}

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
		assert.Equal(t, []string{"a", "b"}, c.after(3500*time.Millisecond).names, "one denial is not enough")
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
		assert.True(t, c.after(10*time.Second).answered)
	})
}

func TestFirstAnswerGoesWithoutAFailingCandidate(t *testing.T) {
	for _, failing := range []policy{only("ready", hang), only("ready", http.StatusInternalServerError), only("ready-", hang)} {
		synctest.Test(t, func(t *testing.T) {
			c := selectFrom(t, newFakeServer(failing), append(numbered("ready", 20), "z")...)
			assert.False(t, c.after(29*time.Second).answered)
			assert.Equal(t, []string{"z"}, c.after(15*time.Second).first)
			assert.ErrorContains(t, c.view().problems, `"ready-7"`)
		})
	}
}

func TestHungCandidatesHoldTheirPlacesBriefly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, candidates := newFakeServer(only("hung", hang)), namespaces.NewSet()
		c := consume(t, namespaces.Select(server.config(), candidates, onboarded("yes")))
		require.True(t, c.after(0).answered)
		require.NoError(t, candidates.Add(numbered("hung", 40)...))
		synctest.Wait()
		assert.Equal(t, 16, server.count())

		require.NoError(t, candidates.Add("a"))
		assert.Equal(t, []string{"a"}, c.after(2*time.Second).names)
		candidates.Remove(append(numbered("hung", 40), "a")...)
		assert.Empty(t, c.view().names)
		server.count()
		assert.NoError(t, c.after(time.Minute).problems)
		assert.Zero(t, server.count())
	})
}

func TestRetriesShareABudget(t *testing.T) {
	noWatch := func(_ string, watch bool) int {
		if watch {
			return http.StatusForbidden
		}
		return http.StatusOK
	}
	for _, denying := range []policy{only("team", http.StatusForbidden), noWatch} {
		synctest.Test(t, func(t *testing.T) {
			server := newFakeServer(denying)
			c := selectFrom(t, server, numbered("team", 200)...)
			assert.True(t, c.after(4*time.Second).answered)
			server.count()
			for range 10 {
				c.after(20 * time.Second)
				assert.InDelta(t, 5*20, server.count(), 3)
			}

			server.restart(allow)
			assert.Len(t, c.after(5*time.Second).names, 200)
			assert.NoError(t, c.view().problems)
		})
	}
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

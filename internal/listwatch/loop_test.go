package listwatch_test

import (
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestOneConsistentReadIsTheFloorForABatch(t *testing.T) {
	withServer(t, func(s *server) {
		s.start(100) // these fill the window, so that all of the batch are waiting before any of it reads
		pass(0)
		s.start(900)
		pass(time.Minute)
		assert.Zero(s, s.count("resourceVersion=0"))
		assert.Equal(s, 900-256, s.count("resourceVersion=7&resourceVersionMatch=NotOlderThan"), "all but the batch's first window")

		before := s.count("NotOlderThan")
		s.start(1)
		pass(time.Second)
		assert.Equal(s, before, s.count("NotOlderThan"), "a later loop needs a later read")
		assert.EqualValues(s, 1001, s.pacer.Watches())
	})
}

func TestBalancerThatHangsUpGetsFewDials(t *testing.T) {
	withServer(t, func(s *server) {
		s.start(200)
		pass(time.Minute)
		s.inject(func(*http.Request) (*http.Response, error) { return nil, io.EOF })
		pass(2 * time.Minute)
		s.Logf("%d dials", s.count(""))
		assert.Less(s, s.count(""), 1000)
		s.inject(nil)
		pass(16 * time.Second)
		assert.EqualValues(s, 200, s.pacer.Watches())
	})
}

func TestWatchThatEndsEarlyResumesAfterOneSharedCheck(t *testing.T) {
	withServer(t, func(s *server) {
		s.start(200)
		pass(time.Minute)
		s.inject(nil)
		pass(time.Second)
		assert.EqualValues(s, 200, s.pacer.Watches())
		assert.Zero(s, s.count("limit=500"))
		assert.Less(s, s.count("limit=1"), 200)
	})
}

func TestDenialIsConfirmedWhateverAProxyMakesOfReadyz(t *testing.T) {
	for name, code := range map[string]int{"login page": http.StatusOK, "bad request": http.StatusBadRequest, "error page": http.StatusBadGateway} {
		t.Run(name, func(t *testing.T) {
			withServer(t, func(s *server) {
				s.inject(func(r *http.Request) (*http.Response, error) {
					if r.URL.Path == "/readyz" {
						return answer(code, "text/html", "<html></html>")
					}
					return answer(http.StatusForbidden, "text/plain", "")
				})
				denied := s.start(1)
				pass(29 * time.Second)
				assert.NoError(s, denied.Err(), "the server may be restarting")
				pass(17 * time.Second)
				assert.Error(s, denied.Err())
			})
		})
	}
}

func TestSlowPagingEnds(t *testing.T) {
	withServer(t, func(s *server) {
		var pages atomic.Int64
		s.inject(func(r *http.Request) (*http.Response, error) {
			if !r.URL.Query().Has("limit") {
				return nil, nil
			}
			time.Sleep(50 * time.Second)
			if pages.Add(1) == 20 {
				return answer(http.StatusGone, "application/json", `{"apiVersion":"v1","kind":"Status","status":"Failure","reason":"Expired","code":410}`)
			}
			return page("more")
		})
		s.start(1)
		pass(1001 * time.Second)
		assert.EqualValues(s, 20, pages.Load(), "once the pages have expired, one whole list follows")
		assert.EqualValues(s, 1, s.pacer.Watches())
	})
}

func TestThrottledClientListsPlainlyOnlyWhereTheServerCannotStream(t *testing.T) {
	for code, lists := range map[int]int{http.StatusTooManyRequests: 0, http.StatusUnprocessableEntity: 3} {
		withServer(t, func(s *server) {
			s.kind.Throttled = true
			s.inject(func(r *http.Request) (*http.Response, error) {
				if strings.Contains(r.URL.RawQuery, "sendInitialEvents") {
					return answer(code, "text/plain", "")
				}
				return nil, nil
			})
			s.start(3)
			pass(time.Minute)
			assert.Equal(s, lists, s.count("limit=500"), "after %d", code)
		})
	}
}

func TestResourceThatIsNotServedIsPolledOnceForAll(t *testing.T) {
	withServer(t, func(s *server) {
		missing := func(r *http.Request) (*http.Response, error) {
			if r.URL.Path == "/readyz" {
				return nil, nil
			}
			return answer(http.StatusNotFound, "text/plain", "")
		}
		s.inject(missing)
		s.start(200)
		pass(time.Minute)
		s.inject(missing)
		pass(time.Minute)
		assert.LessOrEqual(s, s.count(""), 21)
		s.inject(nil)
		pass(4 * time.Second)
		assert.EqualValues(s, 200, s.pacer.Watches())
	})
}

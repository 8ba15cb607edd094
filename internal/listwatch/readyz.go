package listwatch

import (
	"context"
	"io"
	"net/http"
	"strings"
	"time"
)

// A health is what /readyz says of the server.
type health int

const (
	// unreachable: there was no answer.
	unreachable health = iota
	// unready: the server says that it is starting or stopping.
	unready
	// unreadable: something answers, but not with the server's verdict. /readyz may be forbidden, or hidden by a proxy.
	unreadable
	// ready: the server has loaded its RoleBindings, so its denials are true.
	ready
)

// readyz reads /readyz on behalf of many callers, one request at a time, and they share the answers.
type readyz struct {
	client *http.Client // nil for a server that is always ready
	url    string

	lock   chan struct{} // guards the rest; unlike a mutex, a waiter can give up
	asked  time.Time     // when the last request began
	latest health
	since  time.Time // when latest was first seen
}

// after returns the answer to a request that began after the given moment, and since when the answer has been that.
func (r *readyz) after(ctx context.Context, moment time.Time) (_ health, since time.Time) {
	if r.client == nil {
		return ready, time.Time{}
	}
	select {
	case <-ctx.Done():
		return unreachable, time.Now()
	case r.lock <- struct{}{}:
		defer func() { <-r.lock }()
	}
	if !r.asked.After(moment) {
		asked, answer := time.Now(), r.ask(ctx)
		if ctx.Err() != nil {
			return unreachable, asked // this says nothing about the server, so it is not shared
		}
		if answer != r.latest || r.asked.IsZero() {
			r.latest, r.since = answer, asked
		}
		r.asked = asked
	}
	return r.latest, r.since
}

func (r *readyz) ask(ctx context.Context) health {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, r.url, nil)
	if err != nil {
		return unreadable
	}
	response, err := r.client.Do(request)
	if err != nil {
		return unreachable
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(response.Body, 16<<10)) // a part is enough to judge by
	switch code := response.StatusCode; {
	case code == http.StatusOK && strings.TrimSpace(string(body)) == "ok":
		return ready
	case strings.Contains(response.Header.Get("Content-Type"), "html"):
		return unreadable
	case code >= http.StatusInternalServerError, code == http.StatusTooManyRequests:
		return unready
	default:
		return unreadable
	}
}

package namespaces

import (
	"context"
	"net/http"
	"time"

	"k8s.io/client-go/rest"
)

type serverState int

const (
	serverUnready serverState = iota // or unreachable
	serverReady
	serverOpaque // it answers, but will not show us /readyz
)

// readiness reads /readyz on behalf of many callers, who share the results.
type readiness struct {
	client rest.Interface

	lock  chan struct{} // guards the rest; a channel, so that waiting for it can be cancelled
	asked time.Time
	state serverState
}

// since returns the server's state at some moment after the given one.
func (r *readiness) since(ctx context.Context, moment time.Time) serverState {
	select {
	case <-ctx.Done():
		return serverUnready
	case r.lock <- struct{}{}:
		defer func() { <-r.lock }()
	}
	if r.asked.After(moment) {
		return r.state
	}
	asked := time.Now()
	limited, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	var code int
	r.client.Get().AbsPath("/readyz").MaxRetries(0).Do(limited).StatusCode(&code)
	if ctx.Err() != nil {
		return serverUnready // which says nothing about the server, so it is not shared
	}
	r.asked, r.state = asked, serverUnready
	switch code {
	case http.StatusOK:
		r.state = serverReady
	case http.StatusForbidden, http.StatusNotFound:
		r.state = serverOpaque
	}
	return r.state
}

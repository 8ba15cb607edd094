// Package readyz reads an API server's /readyz on behalf of many callers, who share the answers.
package readyz

import (
	"context"
	"net/http"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
)

// A State is what /readyz says of the server.
type State int

const (
	// Unready is a server that says so, or whose answer says nothing.
	Unready State = iota
	// Refusing is an address at which nothing listens.
	Refusing
	// Opaque is a server that answers, but does not show us /readyz.
	Opaque
	// Ready is a server that has loaded its bindings, so that its denials are true.
	Ready
)

// An Answer is a State, and when that was first seen.
type Answer struct {
	State State
	Since time.Time
}

// Up reports whether the server answers and does not say that it is unready.
func (a Answer) Up() bool { return a.State == Ready || a.State == Opaque }

// A Reader makes one request at a time.
type Reader struct {
	client rest.Interface

	asking chan struct{} // a lock that respects contexts; guards the fields below
	asked  time.Time     // when the last request began
	latest Answer
}

// New returns a Reader. With a nil client, the server is always ready.
func New(client rest.Interface) *Reader {
	return &Reader{client: client, asking: make(chan struct{}, 1)}
}

// After returns the answer to a request that began after the given time.
func (r *Reader) After(ctx context.Context, moment time.Time) Answer {
	if r.client == nil {
		return Answer{State: Ready}
	}
	select {
	case <-ctx.Done():
		return Answer{}
	case r.asking <- struct{}{}:
		defer func() { <-r.asking }()
	}
	if !r.asked.After(moment) {
		asked, state := time.Now(), r.ask(ctx)
		if ctx.Err() != nil {
			return Answer{} // which says nothing about the server, so it is not shared
		}
		if state != r.latest.State || r.asked.IsZero() {
			r.latest = Answer{state, asked}
		}
		r.asked = asked
	}
	return r.latest
}

func (r *Reader) ask(ctx context.Context) State {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	var code int
	err := r.client.Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).StatusCode(&code).Error()
	switch {
	case code == http.StatusOK:
		return Ready
	case code == http.StatusForbidden, code == http.StatusNotFound:
		return Opaque
	case utilnet.IsConnectionRefused(err):
		return Refusing
	default:
		return Unready
	}
}

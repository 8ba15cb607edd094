package listwatch

import (
	"context"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync/atomic"
	"time"
)

// A call is one list or watch. It reaches the transport in the request's context,
// because a ListerWatcher passes on nothing else.
type call struct {
	pacer  *Pacer
	kind   *Kind
	cancel context.CancelCauseFunc
	timer  *time.Timer
	sent   atomic.Bool // it got a connection, so the client is no fake
}

type callKey struct{}

// begin returns the context for a list or watch, which is cancelled if end does not follow within the limit.
func (l *Loop) begin(ctx context.Context, limit time.Duration) (context.Context, *call) {
	c := &call{pacer: l.Pacer, kind: l.Kind}
	ctx, c.cancel = context.WithCancelCause(context.WithValue(ctx, callKey{}, c))
	c.timer = time.AfterFunc(limit, func() { c.cancel(ErrNoAnswer) })
	if l.Kind.OnBypass != nil && l.Kind.Request() == nil {
		ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { c.sent.Store(true) }})
	}
	return ctx, c
}

// end returns the call's error, or why it was cancelled. The call's context stays alive, for a watch.
func (c *call) end(ctx context.Context, verb string, err error) error {
	c.timer.Stop()
	if c.sent.Load() && c.kind.Request() == nil {
		c.kind.bypassed.Do(c.kind.OnBypass)
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if err != nil {
		return &Error{verb, err}
	}
	return nil
}

// IsLoopRequest reports whether a request is a Loop's list or watch.
func IsLoopRequest(r *http.Request) bool { return r.Context().Value(callKey{}) != nil }

// Wrap is a transport.WrapperFunc that shows the Pacer the failures which client-go retries out of sight.
func (p *Pacer) Wrap(next http.RoundTripper) http.RoundTripper { return &transport{p, next} }

type transport struct {
	pacer *Pacer
	next  http.RoundTripper
}

func (t *transport) RoundTrip(r *http.Request) (*http.Response, error) {
	c, _ := r.Context().Value(callKey{}).(*call)
	if c == nil || c.pacer != t.pacer {
		return t.next.RoundTrip(r)
	}
	c.kind.request.CompareAndSwap(nil, r.URL)
	response, err := t.next.RoundTrip(r)
	switch {
	case err != nil:
		// client-go would dial ten more times, and then pass a broken watch off as an empty one.
		c.cancel(&url.Error{Op: r.Method, URL: r.URL.Redacted(), Err: err})
	case response.StatusCode == http.StatusTooManyRequests:
		t.pacer.window.overloaded()
	}
	return response, err
}

// WrappedRoundTripper lets client-go reach the connections below.
func (t *transport) WrappedRoundTripper() http.RoundTripper { return t.next }

// Package fence is the transport that stops a controller's writes where its cache is blind.
// It also tells of the 403s that hint at a revocation, and of the versions that writes produce.
package fence

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// A Keeper decides which writes pass. Its methods must not block.
type Keeper interface {
	// Admit returns the context to send a write with, and a function to call when the write has been answered.
	// That function is nil if the Keeper wants to hear no more of the write.
	// If the error is an API status, the writer gets that as if from the server.
	Admit(ctx context.Context, target Target) (_ context.Context, answered func(), _ error)
	// Forbidden hears of each 403 in a namespace.
	Forbidden(r *http.Request, target Target)
	// Wrote hears of each write that succeeded. version reads the answer, and may be left uncalled.
	Wrote(target Target, version func() (_ uint64, known bool))
}

// Wrap returns a transport.WrapperFunc. prefix is the path of the server's address, which is not part of an API path.
func Wrap(keeper Keeper, prefix string) func(http.RoundTripper) http.RoundTripper {
	return func(next http.RoundTripper) http.RoundTripper { return &transport{keeper, prefix, next} }
}

type transport struct {
	keeper Keeper
	prefix string
	next   http.RoundTripper
}

func (t *transport) RoundTrip(r *http.Request) (response *http.Response, err error) {
	target := ParseTarget(r.URL.Path, t.prefix)
	switch {
	case target.Namespace == "":
		return t.next.RoundTrip(r)
	case writes(r) && !target.spared():
		response, err = t.write(r, target)
	default:
		response, err = t.next.RoundTrip(r)
	}
	if err == nil && response.StatusCode == http.StatusForbidden {
		t.keeper.Forbidden(r, target)
	}
	return response, err
}

// WrappedRoundTripper lets client-go reach the connections below.
func (t *transport) WrappedRoundTripper() http.RoundTripper { return t.next }

func (t *transport) write(r *http.Request, target Target) (*http.Response, error) {
	ctx, answered, err := t.keeper.Admit(r.Context(), target)
	if err != nil {
		if r.Body != nil {
			_ = r.Body.Close() // a RoundTripper's duty, also on errors
		}
		return refuse(r, err)
	}
	if answered == nil {
		return t.next.RoundTrip(r)
	}
	defer answered()
	if upgrades(r) || target.streams() {
		return t.next.RoundTrip(r) // the stream outlives this call, and so would outlive ctx
	}
	response, err := t.next.RoundTrip(r.WithContext(ctx))
	if err != nil {
		return nil, errors.Join(context.Cause(ctx), err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, errors.Join(context.Cause(ctx), err)
	}
	// The answer to the deletion of a collection has the version of a list, which no event will have.
	if response.StatusCode < http.StatusMultipleChoices && (r.Method != http.MethodDelete || target.Name != "") {
		t.keeper.Wrote(target, func() (uint64, bool) { return versionOf(body) })
	}
	buffered := *response
	buffered.Body = io.NopCloser(bytes.NewReader(body))
	return &buffered, nil
}

func refuse(r *http.Request, err error) (*http.Response, error) {
	var failure apierrors.APIStatus
	if !errors.As(err, &failure) {
		return nil, err
	}
	status := failure.Status()
	status.Kind, status.APIVersion = "Status", "v1"
	body, err := json.Marshal(status)
	if err != nil {
		return nil, err
	}
	return &http.Response{
		Request: r, StatusCode: int(status.Code), Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(bytes.NewReader(body)),
	}, nil
}

// writes includes exec and attach, which are GETs when they use WebSockets.
func writes(r *http.Request) bool {
	return r.Method != http.MethodGet && r.Method != http.MethodHead || upgrades(r)
}

// upgrades looks at two headers, because client-go adds Upgrade only below this transport, and other callers above.
func upgrades(r *http.Request) bool {
	return r.Header.Get("Upgrade") != "" || r.Header.Get("Sec-Websocket-Protocol") != ""
}

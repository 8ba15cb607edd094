// Package fence is the transport that stops writes to withdrawn namespaces,
// and notices the 403s that hint at a revocation.
package fence

import (
	"net/http"
	"strings"
)

// A Scope is what the transport consults.
type Scope struct {
	// Admit returns the error for a write to a namespace, or nil.
	Admit func(namespace string) error
	// Forbidden hears of each 403 in a namespace, and must not block.
	Forbidden func(r *http.Request, namespace string)
}

// Wrap is a transport.WrapperFunc.
func (s Scope) Wrap(next http.RoundTripper) http.RoundTripper { return &transport{s, next} }

type transport struct {
	scope Scope
	next  http.RoundTripper
}

func (t *transport) RoundTrip(r *http.Request) (*http.Response, error) {
	group, namespace, resource := target(r.URL.Path)
	if namespace == "" {
		return t.next.RoundTrip(r)
	}
	if writes(r) && !spared(group, resource) {
		if err := t.scope.Admit(namespace); err != nil {
			if r.Body != nil {
				_ = r.Body.Close() // a RoundTripper's duty, also on errors
			}
			return nil, err
		}
	}
	response, err := t.next.RoundTrip(r)
	if err == nil && response.StatusCode == http.StatusForbidden {
		t.scope.Forbidden(r, namespace)
	}
	return response, err
}

// WrappedRoundTripper lets client-go reach the connections below.
func (t *transport) WrappedRoundTripper() http.RoundTripper { return t.next }

// writes includes exec and attach, which are GETs when they use WebSockets.
// client-go adds their Upgrade header only below this transport; other callers add it above.
func writes(r *http.Request) bool {
	upgrades := r.Header.Get("Upgrade") != "" || r.Header.Get("Sec-Websocket-Protocol") != ""
	return r.Method != http.MethodGet && r.Method != http.MethodHead || upgrades
}

// spared is true of what keeps a controller elected, lets it report, or changes nothing.
func spared(group, resource string) bool {
	switch group {
	case "", "events.k8s.io":
		return resource == "events"
	case "coordination.k8s.io", "authorization.k8s.io":
		return true
	}
	return false
}

// target finds a namespaced resource in an API path, after any prefix that a
// proxy adds. The Namespace object itself is cluster-scoped, and is none.
func target(path string) (group, namespace, resource string) {
	for parts := strings.Split(path, "/"); len(parts) >= 5; parts = parts[1:] {
		switch {
		case parts[0] == "api" && parts[2] == "namespaces":
			if parts[4] == "status" || parts[4] == "finalize" {
				return "", "", ""
			}
			return "", parts[3], parts[4]
		case parts[0] == "apis" && len(parts) >= 6 && parts[3] == "namespaces":
			return parts[1], parts[4], parts[5]
		}
	}
	return "", "", ""
}

package namespaces_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"path"
	"strings"
	"sync"

	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"github.com/nsinformer/nsinformer/internal/dev/testbed"
)

// Outcomes of a request, besides the status codes.
const (
	hang     = -1
	proxy404 = -2
)

// A policy gives the outcome of a request for the namespace name, for "readyz" or for "selfsubjectaccessreviews".
type policy func(name string, watch bool) int

func allow(string, bool) int { return http.StatusOK }

// only gives outcome to names with a prefix, and allows the rest.
func only(prefix string, outcome int) policy {
	return func(name string, _ bool) int {
		if strings.HasPrefix(name, prefix) {
			return outcome
		}
		return http.StatusOK
	}
}

// A fakeServer serves single Namespaces, labelled onboarded=yes, without a socket. So tests own the clock.
type fakeServer struct {
	mu                sync.Mutex
	policy            policy
	reviews           policy // if set, decides what access reviews say, in place of policy
	requests, denials int
	watches           []*io.PipeWriter
}

func newFakeServer(p policy) *fakeServer { return &fakeServer{policy: p} }

func (s *fakeServer) config() *rest.Config {
	return &rest.Config{Host: "http://127.0.0.1", Transport: testbed.RoundTripper(s.serve)}
}

// restart ends all watches, and goes on with another policy.
func (s *fakeServer) restart(p policy) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, watch := range s.watches {
		_ = watch.Close()
	}
	s.policy, s.watches = p, nil
}

// send writes an event to each open watch.
func (s *fakeServer) send(event string) {
	s.mu.Lock()
	watches := s.watches
	s.mu.Unlock()
	for _, watch := range watches {
		_, _ = io.WriteString(watch, event)
	}
}

// countDenials returns the number of 403s since the last call.
func (s *fakeServer) countDenials() (denials int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	denials, s.denials = s.denials, 0
	return denials
}

// count returns the number of requests since the last call.
func (s *fakeServer) count() (requests int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	requests, s.requests = s.requests, 0
	return requests
}

func (s *fakeServer) serve(r *http.Request) (*http.Response, error) {
	name, watch := path.Base(r.URL.Path), strings.Contains(r.URL.Path, "/watch/")
	s.mu.Lock()
	s.requests++
	outcome := s.policy(name, watch)
	if name == "selfsubjectaccessreviews" && outcome == http.StatusOK {
		defer s.mu.Unlock()
		return s.review(r)
	}
	if outcome == http.StatusForbidden {
		s.denials++
	}
	s.mu.Unlock()
	switch {
	case outcome == hang:
		<-r.Context().Done()
		return nil, context.Cause(r.Context())
	case outcome == proxy404:
		return respond(http.StatusNotFound, strings.NewReader("no route")), nil
	case outcome != http.StatusOK:
		return respond(outcome, strings.NewReader(fmt.Sprintf(`{"apiVersion":"v1","kind":"Status","status":"Failure","code":%d,"message":"code %[1]d"}`, outcome))), nil
	case name == "readyz":
		return respond(outcome, strings.NewReader("ok")), nil
	case watch:
		body, writer := io.Pipe()
		context.AfterFunc(r.Context(), func() { _ = writer.Close() })
		s.mu.Lock()
		defer s.mu.Unlock()
		s.watches = append(s.watches, writer)
		return respond(outcome, body), nil
	}
	return respond(outcome, strings.NewReader(fmt.Sprintf(`{"apiVersion":"v1","kind":"Namespace","metadata":{"name":%q,"resourceVersion":"1","labels":{"onboarded":"yes"}}}`, name))), nil
}

func (s *fakeServer) review(r *http.Request) (*http.Response, error) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return nil, err
	}
	var review authorizationv1.SelfSubjectAccessReview
	if _, _, err := scheme.Codecs.UniversalDeserializer().Decode(body, nil, &review); err != nil {
		return nil, err
	}
	decide, asked := s.policy, review.Spec.ResourceAttributes
	if s.reviews != nil {
		decide = s.reviews
	}
	allowed := decide(asked.Name, asked.Verb == "watch") != http.StatusForbidden
	return respond(http.StatusCreated, strings.NewReader(fmt.Sprintf(`{"apiVersion":"authorization.k8s.io/v1","kind":"SelfSubjectAccessReview","status":{"allowed":%t}}`, allowed))), nil
}

func respond(code int, body io.Reader) *http.Response {
	return &http.Response{StatusCode: code, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(body)}
}

package listwatch_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/nsinformer/nsinformer/internal/listwatch"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A server answers a real client on a fake clock. It has no objects, unless fault says otherwise.
type server struct {
	*testing.T
	pacer  *listwatch.Pacer
	kind   listwatch.Kind
	client rest.Interface

	mu       sync.Mutex
	fault    func(*http.Request) (*http.Response, error) // answers in the server's place, if it returns either result
	requests []string
	watches  []*io.PipeWriter
}

func withServer(t *testing.T, test func(*server)) {
	synctest.Test(t, func(t *testing.T) {
		s := &server{T: t}
		config := &rest.Config{Host: "http://server.invalid", Transport: s, QPS: -1}
		var err error
		s.pacer, err = listwatch.NewPacer(config, listwatch.DefaultGrace)
		require.NoError(t, err)
		config.Wrap(s.pacer.Wrap)
		s.client = corev1client.NewForConfigOrDie(config).RESTClient()
		test(s)
	})
}

func answer(code int, contentType, body string) (*http.Response, error) {
	return &http.Response{StatusCode: code, Header: http.Header{"Content-Type": {contentType}}, Body: io.NopCloser(strings.NewReader(body))}, nil
}

func page(next string) (*http.Response, error) {
	return answer(http.StatusOK, "application/json", fmt.Sprintf(`{"apiVersion":"v1","kind":"PodList","metadata":{"resourceVersion":"7","continue":%q}}`, next))
}

func (s *server) RoundTrip(r *http.Request) (*http.Response, error) {
	s.mu.Lock()
	s.requests = append(s.requests, r.URL.RequestURI())
	fault := s.fault
	s.mu.Unlock()
	if fault != nil {
		if response, err := fault(r); response != nil || err != nil {
			return response, err
		}
	}
	time.Sleep(time.Millisecond)
	switch {
	case r.URL.Path == "/readyz":
		return answer(http.StatusOK, "text/plain", "ok")
	case !r.URL.Query().Has("watch"):
		return page("")
	}
	reader, writer := io.Pipe()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.watches = append(s.watches, writer)
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}, Body: reader}, nil
}

// inject sets the fault, ends all watches, and forgets the requests so far.
func (s *server) inject(fault func(*http.Request) (*http.Response, error)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, writer := range s.watches {
		_ = writer.Close()
	}
	s.fault, s.watches, s.requests = fault, nil, nil
}

func (s *server) count(part string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(slices.DeleteFunc(slices.Clone(s.requests), func(request string) bool { return !strings.Contains(request, part) }))
}

type discard struct{}

func (discard) Replace([]runtime.Object, string) error { return nil }
func (discard) Apply(watch.Event, string)              {}

// start runs loops until the test ends. The returned context ends when one of them is denied.
func (s *server) start(loops int) (denied context.Context) {
	denied, deny := context.WithCancel(context.Background())
	s.Cleanup(func() { time.Sleep(time.Hour); deny() }) // requests that ignore their context end
	for i := range loops {
		loop := &listwatch.Loop{
			Retrier: listwatch.Retrier{Pacer: s.pacer, Kind: &s.kind, Failed: func(listwatch.Failure) {}},
			Source:  cache.NewListWatchFromClient(s.client, "pods", fmt.Sprint("team-", i), fields.Everything()),
			Sink:    discard{}, Current: func() {},
		}
		go func() {
			if loop.Run(s.Context()) != nil {
				deny()
			}
		}()
	}
	return denied
}

func pass(period time.Duration) {
	time.Sleep(period)
	synctest.Wait()
}

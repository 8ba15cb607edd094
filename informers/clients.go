package informers

import (
	"net/http"
	"time"

	"k8s.io/client-go/discovery"
	authorizationv1 "k8s.io/client-go/kubernetes/typed/authorization/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/flowcontrol"

	"github.com/nsinformer/nsinformer/rbacprobe"
)

// clients make the scope's own requests, apart from the controller's rate limiters.
type clients struct {
	unfenced *rest.Config
	health   rest.Interface
	// budget limits steady probing. paced draws on it. unpaced is for first checks, which the pacer spreads out.
	budget         flowcontrol.RateLimiter
	paced, unpaced *rbacprobe.Prober
}

func (s *Scope) connect(config *rest.Config) error {
	s.clients.budget = flowcontrol.NewTokenBucketRateLimiter(s.options.ProbeQPS, 1)
	if config == nil {
		return nil
	}
	s.clients.unfenced = rest.CopyConfig(config)
	own := rest.CopyConfig(config)
	own.QPS, own.RateLimiter, own.Timeout = -1, nil, 10*time.Second
	server, err := discovery.NewDiscoveryClientForConfig(own)
	if err != nil {
		return err
	}
	s.clients.health = server.RESTClient()
	if s.options.Discovery == nil {
		s.options.Discovery = server
	}
	own.Wrap(func(next http.RoundTripper) http.RoundTripper { return countProbes{next, &s.counters} })
	unpaced, err := authorizationv1.NewForConfig(own)
	if err != nil {
		return err
	}
	own.RateLimiter = s.clients.budget
	paced, err := authorizationv1.NewForConfig(own)
	s.clients.paced, s.clients.unpaced = rbacprobe.New(paced), rbacprobe.New(unpaced)
	return err
}

// real reports whether the scope was given a config, and so is used with real clients.
func (c clients) real() bool { return c.health != nil }

type countProbes struct {
	http.RoundTripper
	counters *counters
}

func (c countProbes) RoundTrip(r *http.Request) (*http.Response, error) {
	c.counters.probes.Add(1)
	return c.RoundTripper.RoundTrip(r)
}

func (c countProbes) WrappedRoundTripper() http.RoundTripper { return c.RoundTripper }

package pace

import (
	"context"
	"errors"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
)

type health int

const (
	ready health = iota
	// unreadable: /readyz is forbidden or missing.
	unreadable
	unready
	// refusing: nothing listens at the address.
	refusing
)

const (
	pollPeriod = 250 * time.Millisecond
	// A server may fail /readyz for good and yet serve, so being unready holds attempts back only this long.
	unreadyPatience = 30 * time.Second
)

// server shares the answers of /readyz.
type server struct {
	client rest.Interface

	asking chan struct{} // a lock that respects contexts; guards the fields below
	asked  time.Time     // when the last request began
	latest answer
}

type answer struct {
	health health
	since  time.Time // when it was first seen to be so
}

// down reports whether attempts should wait.
func (a answer) down() bool {
	return a.health == refusing || a.health == unready && time.Since(a.since) < unreadyPatience
}

// check returns the answer to a request that began after the given time.
func (s *server) check(ctx context.Context, after time.Time) answer {
	if s.client == nil {
		return answer{health: ready}
	}
	if !acquire(ctx, s.asking) {
		return answer{health: unready}
	}
	defer func() { <-s.asking }()
	if !s.asked.After(after) {
		asked, health := time.Now(), s.ask(ctx)
		if ctx.Err() != nil {
			return answer{health: unready}
		}
		if s.asked = asked; health != s.latest.health {
			s.latest = answer{health, asked}
		}
	}
	return s.latest
}

func (s *server) ask(ctx context.Context) health {
	err := s.client.Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error()
	var status apierrors.APIStatus
	switch {
	case err == nil:
		return ready
	case utilnet.IsConnectionRefused(err):
		return refusing
	case errors.As(err, &status) && status.Status().Code < http.StatusInternalServerError && !apierrors.IsTooManyRequests(err):
		return unreadable
	default:
		return unready
	}
}

// await waits out an outage, if one explains a failure, and reports whether it did.
func (s *server) await(ctx context.Context, failure error) (waited bool) {
	after := time.Now()
	if status := apierrors.APIStatus(nil); errors.As(failure, &status) {
		after = after.Add(-time.Second) // the server is there, so a recent answer will do
	}
	for {
		if !s.check(ctx, after).down() {
			return waited
		}
		waited, after = true, time.Now()
		if !Sleep(ctx, pollPeriod) {
			return true
		}
	}
}

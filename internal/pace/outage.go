package pace

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/nsinformer/nsinformer/internal/readyz"
)

const (
	pollPeriod = 250 * time.Millisecond
	// A server may fail /readyz for good and yet serve, so being unready holds attempts back only this long.
	unreadyPatience = 30 * time.Second
)

// awaitServer waits out an outage, if one explains a failure, and reports whether it did.
func (p *Pacer) awaitServer(ctx context.Context, failure error) (waited bool) {
	after := time.Now()
	if status := apierrors.APIStatus(nil); errors.As(failure, &status) {
		after = after.Add(-time.Second) // the server is there, so a recent answer will do
	}
	for {
		answer := p.server.After(ctx, after)
		if answer.Up() || answer.State == readyz.Unready && time.Since(answer.Since) >= unreadyPatience {
			return waited
		}
		waited, after = true, time.Now()
		if !Sleep(ctx, pollPeriod) {
			return true
		}
	}
}

package rights

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	authorizationv1 "k8s.io/client-go/kubernetes/typed/authorization/v1"

	"github.com/nsinformer/nsinformer/internal/review"
)

const (
	// Once a rules review has been incomplete, none is made for checks during this time.
	webhookMemory = 10 * time.Minute
	// Reviews are a problem once this many in a row have failed.
	failuresForProblem = 3
	// An authorizer's failure shows only in some reviews, so its problem stands for this long after the last.
	authorizerProblemFor = time.Minute
	// sampled is how many of the permissions that a webhook may grant are asked about at a time.
	sampled = 4
)

// A Reviewer makes reviews, and remembers what they say about the server. Set its exported fields before use.
type Reviewer struct {
	Client authorizationv1.AuthorizationV1Interface
	// Problem hears why rights cannot be checked, and nil when they can again.
	Problem func(error)

	requests atomic.Int64

	mu               sync.Mutex // guards the rest, and is held while calling Problem
	sawWebhook       time.Time
	failures         int
	authorizerFailed time.Time
	troubled         bool
}

// Requests counts the reviews made.
func (r *Reviewer) Requests() int64 { return r.requests.Load() }

func (r *Reviewer) listingsSuffice() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return time.Since(r.sawWebhook) > webhookMemory
}

func (r *Reviewer) list(ctx context.Context, namespace string) (review.Listing, error) {
	listing, err := review.Rules(ctx, r.Client, namespace)
	r.note(ctx, err)
	if err == nil && !listing.Complete {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.sawWebhook = time.Now()
	}
	return listing, err
}

// Allowed makes an access review.
func (r *Reviewer) Allowed(ctx context.Context, namespace string, permission rbacv1.PolicyRule) (bool, error) {
	status, err := review.Access(ctx, r.Client, namespace, permission)
	r.note(ctx, err)
	return status.Allowed, err
}

func (r *Reviewer) note(ctx context.Context, err error) {
	r.requests.Add(1)
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case ctx.Err() != nil:
	case err == nil:
		if r.failures = 0; r.troubled && time.Since(r.authorizerFailed) > authorizerProblemFor {
			r.troubled = false
			r.Problem(nil)
		}
	case errors.Is(err, review.ErrAuthorizer):
		r.authorizerFailed, r.failures = time.Now(), failuresForProblem
		fallthrough
	default:
		if r.failures++; r.failures >= failuresForProblem && !r.troubled {
			r.troubled = true
			r.Problem(fmt.Errorf("reviews fail, so grants and revocations may go unnoticed: %w", err))
		}
	}
}

// Missing returns permissions that are not held in a namespace, or none. It makes few requests however many there
// are, so where only a webhook can grant them, it asks about those in doubt and a sample. Later checks cover the rest.
func (r *Reviewer) Missing(ctx context.Context, namespace string, permissions []rbacv1.PolicyRule, doubts ...rbacv1.PolicyRule) ([]rbacv1.PolicyRule, error) {
	listing, err := r.list(ctx, namespace)
	if err != nil {
		return nil, err
	}
	unlisted := listing.Lacks(permissions)
	sample := slices.Clone(unlisted)
	rand.Shuffle(len(sample), func(i, j int) { sample[i], sample[j] = sample[j], sample[i] })
	for _, permission := range slices.Concat(doubts, sample[:min(len(sample), sampled)]) {
		switch allowed, err := r.Allowed(ctx, namespace, permission); {
		case err != nil:
			return nil, err
		case allowed:
		case listing.Complete && len(unlisted) > 0:
			return unlisted, nil
		default:
			return []rbacv1.PolicyRule{permission}, nil
		}
	}
	return nil, nil
}

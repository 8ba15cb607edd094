package namespaces

import (
	"context"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	authorizationv1client "k8s.io/client-go/kubernetes/typed/authorization/v1"

	"github.com/nsinformer/nsinformer/internal/listwatch"
)

const (
	// A grant is likeliest soon after a denial, so for this long a denial counts as recent.
	recentDenial = time.Minute
	// recentPause is the least time between two checks of one recent denial.
	recentPause = 2 * time.Second

	// The gaps between checks, which all of a source's candidates share.
	recentGap     = 200 * time.Millisecond
	backgroundGap = 5 * time.Second
	// deniedGap replaces one backgroundGap after a check that has drawn a 403.
	deniedGap = 30 * time.Second
)

// A denial is a confirmed 403 for one verb on one Namespace.
type denial struct {
	namespace, verb string
	since           time.Time
}

// A grantPoller finds out when denied candidates are granted their right, at a rate that does not grow
// with their number. It asks by access review, which unlike a real request leaves no 403 in the audit log.
type grantPoller struct {
	reviews authorizationv1client.SelfSubjectAccessReviewInterface
	// Each tick lets one candidate check. A channel serves its receivers in order of arrival.
	recent, background *time.Ticker
}

func newGrantPoller(reviews authorizationv1client.SelfSubjectAccessReviewInterface) *grantPoller {
	return &grantPoller{reviews: reviews, recent: time.NewTicker(recentGap), background: time.NewTicker(backgroundGap)}
}

// deniedAgain says that a real request was denied after await had returned, because reviews fail or are wrong.
func (p *grantPoller) deniedAgain() { p.background.Reset(deniedGap) }

// awaitTurn waits until the denial may be checked, and reports false if ctx ends first.
// A signal on touched makes the denial recent again.
func (p *grantPoller) awaitTurn(ctx context.Context, d *denial, touched <-chan struct{}) bool {
	if time.Since(d.since) < recentDenial && !listwatch.Sleep(ctx, recentPause) {
		return false
	}
	for {
		var recent, background, expiry <-chan time.Time
		if left := recentDenial - time.Since(d.since); left > 0 {
			recent, expiry = p.recent.C, time.After(left)
		} else {
			background = p.background.C
		}
		select {
		case <-recent:
			return true
		case <-background:
			p.background.Reset(backgroundGap)
			return true
		case <-ctx.Done():
			return false
		case <-touched:
			d.since = time.Now()
		case <-expiry:
		}
	}
}

// stillDenied reports whether a review says so. If the review fails, only a real request can tell.
func (p *grantPoller) stillDenied(ctx context.Context, d *denial) bool {
	ctx, cancel := context.WithTimeout(ctx, getTimeout)
	defer cancel()
	review, err := p.reviews.Create(ctx, &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{
		ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: d.namespace, Verb: d.verb, Version: "v1", Resource: "namespaces", Name: d.namespace},
	}}, metav1.CreateOptions{})
	return err == nil && !review.Status.Allowed
}

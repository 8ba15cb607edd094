package informers

import (
	"context"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/nsinformer/nsinformer/internal/feed"
	"github.com/nsinformer/nsinformer/internal/pace"
	"github.com/nsinformer/nsinformer/rbacprobe"
)

// rulesCheck is the member that holds a namespace to ScopeOptions.Rules.
type rulesCheck struct{ scope *Scope }

func (c rulesCheck) needs() needs {
	return needs{"the controller's rights", c.scope.options.Rules}
}

func (c rulesCheck) start(t *task) {
	var ctx context.Context
	ctx, t.cancel = context.WithCancel(c.scope.ctx)
	retrier := pace.Retrier{Pacer: c.scope.pacer, Report: t, Denied: t.feed.Retries != nil}
	go func() {
		for {
			cancel, err := retrier.Do(ctx, func(ctx context.Context, _ bool) error { return c.review(ctx, t.feed.Namespace) })
			if err != nil {
				if ctx.Err() == nil {
					t.denied(err)
				}
				return
			}
			cancel()
			retrier.Settle()
			t.Ready()
			select {
			case <-t.verify:
			case <-ctx.Done():
			}
		}
	}()
}

func (c rulesCheck) review(ctx context.Context, namespace string) error {
	switch result := c.scope.clients.unpaced.Check(ctx, namespace, c.scope.options.Rules); result.Verdict {
	case rbacprobe.Allowed:
		return nil
	case rbacprobe.Denied:
		return &missingRules{apierrors.NewForbidden(schema.GroupResource{}, "", feed.Plain(rbacprobe.Describe(result.Missing))), result.Missing}
	default:
		// Only the text is kept: a review that is itself forbidden is no denial.
		return &feed.Error{Verb: "review", Err: feed.Plain(result.Err.Error())}
	}
}

// missingRules is a 403 that knows exactly what is missing.
type missingRules struct {
	*apierrors.StatusError
	rules []rbacv1.PolicyRule
}

package driver

import (
	"context"
	"errors"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/nsinformer/nsinformer/internal/listwatch"
	"github.com/nsinformer/nsinformer/rbacprobe"
)

// rulesCheck is the member that holds each namespace to the rules that the controller has declared.
type rulesCheck struct {
	driver *Driver
	needs  *Needs
	kind   listwatch.Kind
}

func newRulesCheck(d *Driver) *rulesCheck {
	return &rulesCheck{driver: d, needs: newNeeds(schema.GroupResource{}, d.Options.Rules)}
}

func (c *rulesCheck) Needs() *Needs { return c.needs }

func (c *rulesCheck) Start(t *Task) context.CancelFunc {
	ctx, cancel := context.WithCancel(c.driver.ctx)
	retrier := &listwatch.Retrier{Kind: &c.kind}
	t.prepare(retrier)
	go func() {
		for retrier.Do(ctx, func(ctx context.Context) error { return c.review(ctx, t) }) == nil {
			t.doubt.Store(nil)
			t.Loaded(nil)
			select {
			case <-t.verify:
			case <-ctx.Done():
				return
			}
		}
	}()
	return cancel
}

func (c *rulesCheck) review(ctx context.Context, t *Task) error {
	var doubts []rbacv1.PolicyRule
	if doubt := t.doubt.Load(); doubt != nil {
		doubts = append(doubts, *doubt)
	}
	missing, err := c.driver.reviewer.Missing(ctx, t.Feed.Namespace, c.needs.permissions, doubts...)
	switch {
	case err != nil:
		// Only the text is kept: a review that is itself forbidden is no denial.
		return &listwatch.Error{Verb: "review", Err: listwatch.PublicError(err.Error())}
	case len(missing) > 0:
		t.doubt.Store(&missing[0]) // so that the next attempt's sample has it
		return &missingRules{apierrors.NewForbidden(schema.GroupResource{}, "", errors.New(rbacprobe.Describe(rbacprobe.Compact(missing)))), missing}
	}
	return nil
}

// missingRules is a 403 that knows exactly what is missing.
type missingRules struct {
	*apierrors.StatusError
	permissions []rbacv1.PolicyRule
}

package informers

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/component-helpers/auth/rbac/validation"

	"github.com/nsinformer/nsinformer/internal/gate"
	"github.com/nsinformer/nsinformer/rbacprobe"
)

// Recheck asks for the controller's rights in some namespaces to be checked now,
// not at their turn. It does not wait, and cannot exceed ScopeOptions.ProbeQPS.
func (s *Scope) Recheck(namespaces ...string) {
	for _, namespace := range namespaces {
		s.patrol.Hint(namespace, 0)
	}
}

// recheckTwice is for a Namespace that has just changed: its RoleBinding tends to follow within a second.
func (s *Scope) recheckTwice(namespace string) {
	s.patrol.Hint(namespace, 0)
	s.patrol.Hint(namespace, 1200*time.Millisecond)
}

// visit spends about one request on finding a grant or a revocation, and reports
// whether the namespace is still wanted. A review only ever prompts a task to try:
// the task's own requests decide, as they may use other credentials than the scope's.
func (s *Scope) visit(ctx context.Context, namespace string) bool {
	s.mu.RLock()
	wanted, active := s.gate.Wanted(namespace), s.gate.Active(namespace)
	loaded, resting := s.gate.Feeds(namespace)
	rules, tasks := map[*gate.Feed][]rbacv1.PolicyRule{}, map[*gate.Feed]*task{}
	var all []rbacv1.PolicyRule
	for _, f := range slices.Concat(loaded, resting) {
		rules[f], tasks[f] = s.members[f.Member].needs().rules, s.tasks[f]
		all = append(all, rules[f]...)
	}
	blocking := slices.DeleteFunc(slices.Clone(resting), func(f *gate.Feed) bool { return !f.Member.Gates() })
	s.mu.RUnlock()

	if !active || !s.clients.real() {
		if len(blocking) == 0 {
			blocking = resting
		}
		// If one gets through, the gate retries the others.
		if len(blocking) > 0 {
			s.retry(ctx, blocking[rand.N(len(blocking))])
		}
		return wanted
	}
	review := s.clients.paced.Screen(ctx, namespace, all)
	// A review may fail, or be blind to a grant, as for a name in a selector that we cannot see.
	if len(resting) > 0 && (review.Verdict == rbacprobe.Unknown || rand.N(8) == 0) {
		s.retry(ctx, resting[rand.N(len(resting))])
	}
	if review.Verdict == rbacprobe.Unknown {
		return true
	}
	for _, f := range loaded {
		if overlap(review.Missing, rules[f]) {
			s.verify(ctx, tasks[f])
		}
	}
	for _, f := range resting {
		if !overlap(review.Missing, rules[f]) {
			s.retry(ctx, f)
		}
	}
	return true
}

func overlap(missing, rules []rbacv1.PolicyRule) bool {
	if len(missing) == 0 {
		return false
	}
	return slices.ContainsFunc(rules, func(rule rbacv1.PolicyRule) bool {
		return slices.ContainsFunc(validation.BreakdownRule(rule), func(part rbacv1.PolicyRule) bool {
			covered, _ := validation.Covers(missing, []rbacv1.PolicyRule{part})
			return covered
		})
	})
}

func (s *Scope) retry(ctx context.Context, f *gate.Feed) {
	if f.Member.Role == gate.Check {
		if s.clients.paced.Screen(ctx, f.Namespace, s.options.Rules).Verdict != rbacprobe.Allowed {
			return
		}
	} else if s.clients.budget.Wait(ctx) != nil {
		return
	}
	s.do(func() { s.gate.Retry(f) })
}

func (s *Scope) verify(ctx context.Context, t *task) {
	// A task that is doubted again has outlived a doubt, so its list and watch are steady traffic.
	if t.doubted.Swap(true) {
		for range 2 {
			if s.clients.budget.Wait(ctx) != nil {
				return
			}
		}
	}
	select {
	case t.verify <- struct{}{}:
	default:
	}
}

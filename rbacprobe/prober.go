package rbacprobe

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	authorizationv1client "k8s.io/client-go/kubernetes/typed/authorization/v1"

	"github.com/nsinformer/nsinformer/internal/review"
)

// A Prober asks the API server what its client may do. It keeps no state, is safe
// for concurrent use, and is paced only by the client's rate limiter.
type Prober struct {
	client authorizationv1client.AuthorizationV1Interface
}

// New returns a Prober for the user whom client authenticates as or impersonates.
func New(client authorizationv1client.AuthorizationV1Interface) *Prober {
	return &Prober{client: client}
}

// Check reports whether the client holds all of rules in namespace.
//
// It makes one rules review, and believes what that lists. If something is not listed, one
// access review confirms the denial. Where the rules review fails, is incomplete (as with a webhook
// authorizer) or is contradicted, each permission that it does not list gets an access review.
//
// The namespace "" asks about the whole cluster, with an access review for each permission.
// Ask that way about cluster-scoped kinds: the server reports a RoleBinding's rules
// for them as held in its namespace, although they allow no request.
func (p *Prober) Check(ctx context.Context, namespace string, rules []rbacv1.PolicyRule) Result {
	return p.probe(ctx, namespace, rules, true)
}

// Screen is [Prober.Check] without the confirmation, for callers that confirm in another way.
// Where the rules review is complete, it is the only request.
func (p *Prober) Screen(ctx context.Context, namespace string, rules []rbacv1.PolicyRule) Result {
	return p.probe(ctx, namespace, rules, false)
}

func (p *Prober) probe(ctx context.Context, namespace string, rules []rbacv1.PolicyRule, confirm bool) Result {
	if err := Validate(rules); err != nil {
		return Result{Err: err}
	}
	unlisted, complete, reason := p.reviewRules(ctx, namespace, permissions(rules))
	if complete && !confirm {
		return lacking(unlisted, reason)
	}
	var missing []rbacv1.PolicyRule
	for i, permission := range unlisted {
		status, err := review.Access(ctx, p.client, namespace, permission)
		if err != nil {
			return Result{Err: fmt.Errorf("reviewing %s: %w", Describe(unlisted[i:i+1]), err)}
		}
		if status.Allowed {
			complete = false // the rules review is out of date, or an authorizer lists no rules
			continue
		}
		reason = cmp.Or(status.Reason, reason)
		if complete {
			return lacking(unlisted, reason)
		}
		missing = append(missing, permission)
	}
	return lacking(missing, reason)
}

// reviewRules returns the wanted permissions that a rules review does not list,
// and whether their absence means that they are denied.
func (p *Prober) reviewRules(ctx context.Context, namespace string, wanted []rbacv1.PolicyRule) (unlisted []rbacv1.PolicyRule, complete bool, reason string) {
	if namespace == metav1.NamespaceAll || len(wanted) == 0 {
		return wanted, false, ""
	}
	listed, err := review.Rules(ctx, p.client, namespace)
	if err != nil {
		return wanted, false, "" // access reviews decide, or fail in their turn
	}
	unlisted = listed.Lacks(wanted)
	// The review also lists URLs that come through a RoleBinding and so do not hold. It cannot decide them.
	if !listed.Complete || slices.ContainsFunc(unlisted, isURL) {
		return unlisted, false, ""
	}
	return unlisted, true, listed.Reason
}

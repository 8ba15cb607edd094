package rbacprobe

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	authorizationv1client "k8s.io/client-go/kubernetes/typed/authorization/v1"
	"k8s.io/component-helpers/auth/rbac/validation"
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
		status, err := p.reviewAccess(ctx, namespace, permission)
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
	review, err := p.client.SelfSubjectRulesReviews().Create(ctx, &authorizationv1.SelfSubjectRulesReview{
		Spec: authorizationv1.SelfSubjectRulesReviewSpec{Namespace: namespace},
	}, metav1.CreateOptions{})
	if err != nil {
		return wanted, false, "" // access reviews decide, or fail in their turn
	}
	var held []rbacv1.PolicyRule
	for _, rule := range review.Status.ResourceRules {
		held = append(held, rbacv1.PolicyRule{Verbs: rule.Verbs, APIGroups: rule.APIGroups, Resources: rule.Resources, ResourceNames: rule.ResourceNames})
	}
	_, unlisted = validation.Covers(held, wanted)
	// The review also lists URLs that come through a RoleBinding and so do not hold. It cannot decide them.
	if review.Status.Incomplete || slices.ContainsFunc(unlisted, isURL) {
		return unlisted, false, ""
	}
	return unlisted, true, review.Status.EvaluationError
}

func (p *Prober) reviewAccess(ctx context.Context, namespace string, permission rbacv1.PolicyRule) (authorizationv1.SubjectAccessReviewStatus, error) {
	var spec authorizationv1.SelfSubjectAccessReviewSpec
	if isURL(permission) {
		spec.NonResourceAttributes = &authorizationv1.NonResourceAttributes{Verb: permission.Verbs[0], Path: permission.NonResourceURLs[0]}
	} else {
		resource, subresource, _ := strings.Cut(permission.Resources[0], "/")
		spec.ResourceAttributes = &authorizationv1.ResourceAttributes{
			Namespace: namespace, Verb: permission.Verbs[0], Group: permission.APIGroups[0], Resource: resource, Subresource: subresource,
		}
		if len(permission.ResourceNames) > 0 {
			spec.ResourceAttributes.Name = permission.ResourceNames[0]
		}
	}
	review, err := p.client.SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{Spec: spec}, metav1.CreateOptions{})
	if err != nil {
		return authorizationv1.SubjectAccessReviewStatus{}, err
	}
	if !review.Status.Allowed && review.Status.EvaluationError != "" {
		return review.Status, fmt.Errorf("an authorizer failed: %s", review.Status.EvaluationError)
	}
	return review.Status, nil
}

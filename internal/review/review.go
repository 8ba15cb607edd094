// Package review makes the two requests with which a client asks the API server about its own rights.
//
// A permission is a rule with one verb and one target. A rules review lists all rights in a namespace, but
// sees only what RBAC grants. An access review asks every authorizer, about one permission.
package review

import (
	"context"
	"errors"
	"fmt"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	authorizationv1client "k8s.io/client-go/kubernetes/typed/authorization/v1"
	"k8s.io/component-helpers/auth/rbac/validation"
)

// A Listing is the answer to a rules review.
type Listing struct {
	rules []rbacv1.PolicyRule
	// Complete is false if the server has an authorizer that cannot list its rules, as any webhook.
	// That may allow what is not listed, and deny what is.
	Complete bool
	// Reason may explain what is missing, such as a role that does not exist.
	Reason string
}

// Lacks returns the permissions of rules that are not listed.
func (l Listing) Lacks(rules []rbacv1.PolicyRule) []rbacv1.PolicyRule {
	_, unlisted := validation.Covers(l.rules, rules)
	return unlisted
}

// Rules makes a rules review.
func Rules(ctx context.Context, client authorizationv1client.AuthorizationV1Interface, namespace string) (Listing, error) {
	answer, err := client.SelfSubjectRulesReviews().Create(ctx, &authorizationv1.SelfSubjectRulesReview{
		Spec: authorizationv1.SelfSubjectRulesReviewSpec{Namespace: namespace},
	}, metav1.CreateOptions{})
	if err != nil {
		return Listing{}, err
	}
	listing := Listing{Complete: !answer.Status.Incomplete, Reason: answer.Status.EvaluationError}
	for _, rule := range answer.Status.ResourceRules {
		listing.rules = append(listing.rules, rbacv1.PolicyRule{Verbs: rule.Verbs, APIGroups: rule.APIGroups, Resources: rule.Resources, ResourceNames: rule.ResourceNames})
	}
	return listing, nil
}

// ErrAuthorizer is the error of an access review in which no authorizer allowed the permission, and one failed.
var ErrAuthorizer = errors.New("an authorizer failed")

// Access makes an access review. The namespace "" asks about the whole cluster.
func Access(ctx context.Context, client authorizationv1client.AuthorizationV1Interface, namespace string, permission rbacv1.PolicyRule) (authorizationv1.SubjectAccessReviewStatus, error) {
	var spec authorizationv1.SelfSubjectAccessReviewSpec
	if len(permission.NonResourceURLs) > 0 {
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
	answer, err := client.SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{Spec: spec}, metav1.CreateOptions{})
	if err != nil {
		return authorizationv1.SubjectAccessReviewStatus{}, err
	}
	if !answer.Status.Allowed && answer.Status.EvaluationError != "" {
		return answer.Status, fmt.Errorf("%w: %s", ErrAuthorizer, answer.Status.EvaluationError)
	}
	return answer.Status, nil
}

package main

import (
	"context"
	"slices"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/component-helpers/auth/rbac/validation"

	"github.com/nsinformer/nsinformer/rbacprobe"
	"github.com/nsinformer/nsinformer/rbacprobe/internal/scopes"
)

// noNamespace is a name that no namespace can have, so that what holds there holds everywhere.
const noNamespace = "rbacprobe.cluster-wide"

// commonRules are what Kubernetes gives every user or service account.
var commonRules = []rbacv1.PolicyRule{
	{APIGroups: []string{"authorization.k8s.io"}, Resources: []string{"selfsubjectaccessreviews", "selfsubjectrulesreviews"}, Verbs: []string{"create"}},
	{APIGroups: []string{"authentication.k8s.io"}, Resources: []string{"selfsubjectreviews"}, Verbs: []string{"create"}},
	{APIGroups: []string{"certificates.k8s.io"}, Resources: []string{"clustertrustbundles"}, Verbs: []string{"get", "list", "watch"}},
}

// clusterWide is the access to resources that a subject holds without any RoleBinding, commonRules aside.
type clusterWide struct {
	Rules []rbacv1.PolicyRule `json:"rules"`
	// Namespaced is the part of Rules that reaches the objects in every namespace.
	Namespaced []rbacv1.PolicyRule `json:"namespaced,omitempty"`
	// Complete says that there is no more. Otherwise Reason says why there may be.
	Complete bool   `json:"complete"`
	Reason   string `json:"reason,omitempty"`

	// failed says that not even the wanted rules could be tried.
	failed bool
}

// reviewClusterWide asks about the wanted rules one by one if the server cannot list everything.
func reviewClusterWide(ctx context.Context, client kubernetes.Interface, wanted []rbacv1.PolicyRule, table *scopes.Table) clusterWide {
	var held []rbacv1.PolicyRule
	review, err := client.AuthorizationV1().SelfSubjectRulesReviews().Create(ctx, &authorizationv1.SelfSubjectRulesReview{
		Spec: authorizationv1.SelfSubjectRulesReviewSpec{Namespace: noNamespace},
	}, metav1.CreateOptions{})
	if err == nil {
		for _, rule := range review.Status.ResourceRules {
			held = append(held, rbacv1.PolicyRule{Verbs: rule.Verbs, APIGroups: rule.APIGroups, Resources: rule.Resources, ResourceNames: rule.ResourceNames})
		}
	}
	access := clusterWide{Complete: err == nil && !review.Status.Incomplete}
	if !access.Complete {
		wanted = slices.DeleteFunc(slices.Clone(wanted), func(rule rbacv1.PolicyRule) bool { return len(rule.NonResourceURLs) > 0 })
		if result := rbacprobe.New(client.AuthorizationV1()).Check(ctx, metav1.NamespaceAll, wanted); result.Err != nil {
			access.Reason, access.failed = result.Err.Error(), true
		} else {
			access.Reason = "the server cannot list every rule, so only the given ones were tried"
			held = append(held, slices.DeleteFunc(scopes.Permissions(wanted), contains(result.Missing))...)
		}
	}
	_, held = validation.Covers(commonRules, held)
	access.Rules = append([]rbacv1.PolicyRule{}, rbacprobe.Compact(held)...) // [] in JSON, not null
	access.Namespaced = rbacprobe.Compact(table.OnNamespacedResources(held))
	return access
}

// contains returns a test for whether rules spell out a single permission. It does not expand wildcards:
// that "*" is missing does not mean that "get" is.
func contains(rules []rbacv1.PolicyRule) func(permission rbacv1.PolicyRule) bool {
	spelt := map[string]bool{}
	for _, permission := range scopes.Permissions(rules) {
		spelt[permission.String()] = true
	}
	return func(permission rbacv1.PolicyRule) bool { return spelt[permission.String()] }
}

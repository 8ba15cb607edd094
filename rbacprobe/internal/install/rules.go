package install

import (
	"slices"
	"sync"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
)

// DefaultRoles holds those ClusterRoles of Kubernetes that installs often bind and whose rules do not change between versions.
var DefaultRoles = map[RoleID][]rbacv1.PolicyRule{
	ClusterRole("cluster-admin"): {
		{Verbs: []string{"*"}, APIGroups: []string{"*"}, Resources: []string{"*"}},
		{Verbs: []string{"*"}, NonResourceURLs: []string{"*"}},
	},
	ClusterRole("system:auth-delegator"): {
		{Verbs: []string{"create"}, APIGroups: []string{"authentication.k8s.io"}, Resources: []string{"tokenreviews"}},
		{Verbs: []string{"create"}, APIGroups: []string{"authorization.k8s.io"}, Resources: []string{"subjectaccessreviews"}},
	},
}

// Rules returns what is known of a role's rules without a cluster, and whether that is all of them. It is not all for
// a role that is defined elsewhere, nor for an aggregated role, which other installs may add to.
func (in *Install) Rules(id RoleID) (rules []rbacv1.PolicyRule, complete bool) {
	role, defined := in.Roles[id]
	if !defined {
		rules, complete = DefaultRoles[id]
		return rules, complete
	}
	return in.aggregate(id, sync.OnceValue(in.RoleIDs), sets.New(id)), role.AggregationRule == nil
}

// aggregate does what Kubernetes' aggregation controller will: the rules of the matching ClusterRoles replace the role's own.
func (in *Install) aggregate(id RoleID, ids func() []RoleID, visited sets.Set[RoleID]) []rbacv1.PolicyRule {
	role := in.Roles[id]
	if role.AggregationRule == nil {
		return role.Rules
	}
	var parts [][]rbacv1.PolicyRule
	for _, expression := range role.AggregationRule.ClusterRoleSelectors {
		selector, _ := metav1.LabelSelectorAsSelector(&expression) // it was validated when read
		for _, other := range ids() {
			if other.Kind == "ClusterRole" && !visited.Has(other) && selector.Matches(labels.Set(in.Roles[other].Labels)) {
				parts = append(parts, in.aggregate(other, ids, visited.Insert(other)))
			}
		}
	}
	if len(parts) == 0 {
		return role.Rules // an export from a cluster has the rules without the parts
	}
	return slices.Concat(parts...)
}

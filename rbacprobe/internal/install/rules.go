package install

import (
	"slices"
	"strings"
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

// IsPart reports whether an aggregated role takes in a ClusterRole's rules: one in the install or,
// to judge by a label with "aggregate-to-" in its key, one that is defined elsewhere.
func (in *Install) IsPart(id RoleID) bool {
	own := labels.Set(in.Roles[id].Labels)
	for key := range own {
		if strings.Contains(key, "aggregate-to-") {
			return true
		}
	}
	for _, role := range in.Roles {
		if slices.ContainsFunc(selectors(role), func(selector labels.Selector) bool { return selector.Matches(own) }) {
			return true
		}
	}
	return false
}

// selectors returns those by which a role chooses its parts.
func selectors(role rbacv1.ClusterRole) (all []labels.Selector) {
	if role.AggregationRule == nil {
		return nil
	}
	for _, expression := range role.AggregationRule.ClusterRoleSelectors {
		selector, _ := metav1.LabelSelectorAsSelector(&expression) // it was validated when read
		all = append(all, selector)
	}
	return all
}

// aggregate does what Kubernetes' aggregation controller will: the rules of the matching ClusterRoles replace the role's own.
func (in *Install) aggregate(id RoleID, ids func() []RoleID, visited sets.Set[RoleID]) []rbacv1.PolicyRule {
	role := in.Roles[id]
	var parts [][]rbacv1.PolicyRule
	for _, selector := range selectors(role) {
		for _, other := range ids() {
			if other.Kind == "ClusterRole" && !visited.Has(other) && selector.Matches(labels.Set(in.Roles[other].Labels)) {
				parts = append(parts, in.aggregate(other, ids, visited.Insert(other)))
			}
		}
	}
	if len(parts) == 0 {
		return role.Rules // it is not aggregated, or is an export from a cluster, which has the rules without the parts
	}
	return slices.Concat(parts...)
}

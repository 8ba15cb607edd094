package main

import (
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/nsinformer/nsinformer/rbacprobe"
	"github.com/nsinformer/nsinformer/rbacprobe/internal/scopes"
)

// keepClusterScoped returns what --cluster-scoped keeps of some rules, and notes what is kept, lost or in doubt. whose says where the rules are from.
func (o *options) keepClusterScoped(whose string, split scopes.Split) []rbacv1.PolicyRule {
	o.noteUnknownScope(whose, split.Unknown)
	kept := slices.Concat(split.ClusterScoped, split.Matched)
	if len(kept) == 0 {
		return nil
	}
	what := describe(split.ClusterScoped)
	if len(split.Wildcards) > 0 {
		if what != "" {
			what += "; and "
		}
		what += "the cluster-scoped resources of Kubernetes and of the input that these wildcards match: " + describe(split.Wildcards)
	}
	if !o.clusterScoped {
		o.notes.addf("%s: left out, because no RoleBinding can grant them (--cluster-scoped keeps them): %s.", whose, what)
		return nil
	}
	o.notes.addf("%s: kept cluster-wide, because no RoleBinding can grant them: %s.", whose, what)
	if canEscape(kept) {
		o.notes.addf("%s: with those rules it can still give itself rights in any namespace, through a ClusterRole or by impersonation.", whose)
	}
	return kept
}

func (o *options) noteUnknownScope(whose string, unknown []rbacv1.PolicyRule) {
	if len(unknown) == 0 {
		return
	}
	var resources []rbacv1.PolicyRule
	for _, permission := range unknown {
		resource := scopes.Resource(permission)
		resources = append(resources, rbacv1.PolicyRule{Verbs: []string{"*"}, APIGroups: []string{resource.Group}, Resources: []string{resource.Resource}})
	}
	var names []string
	for _, rule := range rbacprobe.Compact(resources) {
		rule.Verbs = nil
		names = append(names, rbacprobe.Describe([]rbacv1.PolicyRule{rule}))
	}
	o.notes.addf("%s: of unknown scope, and taken to be namespaced (--resource-scope RESOURCE.GROUP=cluster or =namespaced places each): %s.", whose, strings.Join(names, ", "))
}

// canEscape reports whether cluster-wide rules plainly let a subject widen its own rights.
func canEscape(rules []rbacv1.PolicyRule) bool {
	return scopes.Grants(rules, "escalate", rbacv1.GroupName, "clusterroles") ||
		scopes.Grants(rules, "bind", rbacv1.GroupName, "clusterroles") && scopes.Grants(rules, "create", rbacv1.GroupName, "clusterrolebindings") ||
		scopes.Grants(rules, "impersonate", "", "users") || scopes.Grants(rules, "impersonate", "", "groups")
}

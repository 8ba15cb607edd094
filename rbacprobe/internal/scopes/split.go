package scopes

import (
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/component-helpers/auth/rbac/validation"
)

// A Split holds permissions by the binding that can grant them. One permission may be in several fields.
type Split struct {
	// Namespaced is what a RoleBinding can grant, or may: it includes Wildcards and Unknown.
	Namespaced []rbacv1.PolicyRule
	// ClusterScoped is what the rules name and only a ClusterRoleBinding can grant.
	ClusterScoped []rbacv1.PolicyRule
	// Wildcards also match cluster-scoped resources. Matched spells out the known ones.
	Wildcards, Matched []rbacv1.PolicyRule
	// Unknown is about resources of unknown scope.
	Unknown []rbacv1.PolicyRule
}

// Split sorts rules by the binding that can grant them, for subjects with the given usage.
func (t *Table) Split(rules []rbacv1.PolicyRule, u Usage) Split {
	var s Split
	for _, permission := range Permissions(rules) {
		if len(permission.NonResourceURLs) > 0 {
			s.ClusterScoped = append(s.ClusterScoped, permission)
			continue
		}
		resource := Resource(permission)
		scope := t.Of(resource.Group, resource.Resource)
		if scope == Cluster {
			inNamespace, clusterWide := u.divide(permission)
			s.Namespaced, s.ClusterScoped = append(s.Namespaced, inNamespace...), append(s.ClusterScoped, clusterWide...)
			continue
		}
		s.Namespaced = append(s.Namespaced, permission)
		if scope == Unknown && !t.has(resource.Group, resource.Resource, Namespaced) && !t.has(resource.Group, resource.Resource, Cluster) {
			s.Unknown = append(s.Unknown, permission)
		}
		if matched := t.matchClusterScoped(permission, u); len(matched) > 0 {
			s.Wildcards, s.Matched = append(s.Wildcards, permission), append(s.Matched, matched...)
		}
	}
	return s
}

// OnNamespacedResources returns the permissions in rules that may reach objects inside a namespace.
func (t *Table) OnNamespacedResources(rules []rbacv1.PolicyRule) []rbacv1.PolicyRule {
	return slices.DeleteFunc(Permissions(rules), func(permission rbacv1.PolicyRule) bool {
		if len(permission.NonResourceURLs) > 0 {
			return true
		}
		r := Resource(permission)
		if scope := t.Of(r.Group, r.Resource); scope != Unknown {
			return scope == Cluster
		}
		return t.has(r.Group, r.Resource, Cluster) && !t.has(r.Group, r.Resource, Namespaced)
	})
}

// matchClusterScoped spells out what a wildcard grants that only a ClusterRoleBinding can.
func (t *Table) matchClusterScoped(permission rbacv1.PolicyRule, u Usage) (matched []rbacv1.PolicyRule) {
	if r := Resource(permission); r.Group != rbacv1.APIGroupAll && r.Resource != rbacv1.ResourceAll {
		return nil
	}
	for group, resources := range t.known {
		if permission.APIGroups[0] != group && permission.APIGroups[0] != rbacv1.APIGroupAll {
			continue
		}
		for resource := range resources {
			if narrowed, ok := Narrow(permission, group, resource); ok && t.Of(group, resource) == Cluster {
				_, clusterWide := u.divide(narrowed)
				matched = append(matched, clusterWide...)
			}
		}
	}
	return matched
}

// A Usage is what all of a subject's rules say about how it works. Some permissions are needed cluster-wide only in company with others.
type Usage struct{ listsNamespaces, bindsClusterWide bool }

// UsageOf returns the usage of a subject that holds rules.
func UsageOf(rules []rbacv1.PolicyRule) Usage {
	return Usage{Grants(rules, "list", "", "namespaces"), Grants(rules, "create", rbacv1.GroupName, "clusterrolebindings")}
}

// With returns the usage of two subjects, or two roles, together.
func (u Usage) With(other Usage) Usage {
	return Usage{u.listsNamespaces || other.listsNamespaces, u.bindsClusterWide || other.bindsClusterWide}
}

// divide takes a permission on a cluster-scoped resource. The server authorizes a few of those in a namespace all the same.
func (u Usage) divide(permission rbacv1.PolicyRule) (inNamespace, clusterWide []rbacv1.PolicyRule) {
	whole, verb := []rbacv1.PolicyRule{permission}, permission.Verbs[0]
	only := func(verbs ...string) (permissions []rbacv1.PolicyRule) {
		for _, v := range verbs {
			if verb == v || verb == rbacv1.VerbAll {
				permission.Verbs = []string{v}
				permissions = append(permissions, permission)
			}
		}
		return permissions
	}
	switch Resource(permission) {
	case schema.GroupResource{Resource: "namespaces"}:
		// A request that names a Namespace is authorized in that namespace.
		switch {
		case len(permission.ResourceNames) > 0: // such as kube-system, whose UID identifies the cluster
			return whole, whole
		case permission.Resources[0] != "namespaces":
			return whole, nil
		}
		clusterWide = only("create", "deletecollection", "list")
		if verb == rbacv1.VerbAll || len(clusterWide) == 0 {
			inNamespace = whole
		}
		if u.listsNamespaces { // whoever lists them all goes on to read them all
			clusterWide = append(clusterWide, only("get", "watch")...)
		}
		return inNamespace, clusterWide
	case schema.GroupResource{Group: rbacv1.GroupName, Resource: "clusterroles"}:
		// "bind" is authorized in the namespace of the binding that is being made.
		if verb == "bind" && !u.bindsClusterWide {
			return whole, nil
		}
		return only("bind"), whole
	case schema.GroupResource{Group: "security.openshift.io", Resource: "securitycontextconstraints"}:
		// "use" is authorized in the namespace of the Pod.
		if verb == "use" {
			return whole, nil
		}
		return only("use"), whole
	}
	return nil, whole
}

// Permissions breaks rules down into rules with one verb and one target.
func Permissions(rules []rbacv1.PolicyRule) []rbacv1.PolicyRule {
	var permissions []rbacv1.PolicyRule
	for _, rule := range rules {
		permissions = append(permissions, validation.BreakdownRule(rule)...)
	}
	return permissions
}

// Resource returns what a permission is about, without its subresource. For a URL it is the zero value.
func Resource(permission rbacv1.PolicyRule) schema.GroupResource {
	if len(permission.Resources) == 0 {
		return schema.GroupResource{}
	}
	resource, _, _ := strings.Cut(permission.Resources[0], "/")
	return schema.GroupResource{Group: permission.APIGroups[0], Resource: resource}
}

// Narrow returns the part of a permission that is about one resource, if it names or matches that resource.
func Narrow(permission rbacv1.PolicyRule, group, resource string) (_ rbacv1.PolicyRule, matches bool) {
	narrowed := rbacv1.PolicyRule{Verbs: permission.Verbs, APIGroups: []string{group}, Resources: []string{resource}, ResourceNames: permission.ResourceNames}
	matches, _ = validation.Covers([]rbacv1.PolicyRule{permission}, []rbacv1.PolicyRule{narrowed})
	return narrowed, matches
}

// Grants reports whether rules allow a verb on every object of a resource.
func Grants(rules []rbacv1.PolicyRule, verb, group, resource string) bool {
	covered, _ := validation.Covers(rules, []rbacv1.PolicyRule{{Verbs: []string{verb}, APIGroups: []string{group}, Resources: []string{resource}}})
	return covered
}

// Package scopes knows which resources are namespaced, and so which RBAC rules a RoleBinding can grant.
//
// A "permission" here is a rule with one verb and one target, as [Permissions] returns them.
package scopes

import (
	"fmt"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
)

// A Scope says where the requests for a resource are authorized.
type Scope int

const (
	// Unknown is the scope of a resource that no definition, server or user has described.
	Unknown Scope = iota
	// Namespaced resources are authorized in a namespace.
	Namespaced
	// Cluster resources are authorized with no namespace.
	Cluster
)

// A Table holds the scopes of resources.
type Table struct {
	// known holds resources and "resource/subresource" entries by API group.
	known map[string]map[string]Scope
	// placed holds the user's choices, which win. The resource "*" stands for those of its group that are not known.
	placed map[schema.GroupResource]Scope
}

// Builtin returns a table of Kubernetes' own resources.
func Builtin() *Table {
	t := &Table{known: map[string]map[string]Scope{}, placed: map[schema.GroupResource]Scope{}}
	for scope, groups := range map[Scope]map[string]string{Cluster: builtinCluster, Namespaced: builtinNamespaced} {
		for group, resources := range groups {
			t.Add(scope, group, strings.Fields(resources)...)
		}
	}
	return t
}

// Add records the scope of resources, which may be given as "resource/subresource".
func (t *Table) Add(scope Scope, group string, resources ...string) {
	if t.known[group] == nil {
		t.known[group] = map[string]Scope{}
	}
	for _, resource := range resources {
		parent, _, _ := strings.Cut(resource, "/")
		t.known[group][resource], t.known[group][parent] = scope, scope
	}
}

// Place records a user's choice, written as "RESOURCE.GROUP=cluster" or "RESOURCE.GROUP=namespaced".
func (t *Table) Place(choice string) error {
	name, word, _ := strings.Cut(choice, "=")
	scope := map[string]Scope{"cluster": Cluster, "namespaced": Namespaced}[strings.ToLower(strings.TrimSpace(word))]
	resource := schema.ParseGroupResource(strings.ToLower(strings.TrimSpace(name)))
	if scope == Unknown || resource.Resource == "" || strings.Contains(name, "/") || resource.Group == rbacv1.APIGroupAll {
		return fmt.Errorf("%q is neither RESOURCE.GROUP=cluster nor RESOURCE.GROUP=namespaced", choice)
	}
	if known := t.known[resource.Group][resource.Resource]; known != Unknown && known != scope {
		return fmt.Errorf("%q contradicts the definition of %s", choice, resource)
	}
	if resource.Resource == rbacv1.ResourceAll && scope == Cluster && t.has(resource.Group, rbacv1.ResourceAll, Namespaced) {
		return fmt.Errorf("%q: the group has namespaced resources, so name the cluster-scoped ones", choice)
	}
	t.placed[resource] = scope
	if resource.Resource != rbacv1.ResourceAll {
		t.Add(scope, resource.Group, resource.Resource)
	}
	return nil
}

// Discover adds what a server serves. After an error it has added the groups that answered.
func (t *Table) Discover(client discovery.DiscoveryInterface) error {
	_, lists, err := client.ServerGroupsAndResources()
	for _, list := range lists {
		group := schema.FromAPIVersionAndKind(list.GroupVersion, "").Group
		for _, resource := range list.APIResources {
			scope := Cluster
			if resource.Namespaced {
				scope = Namespaced
			}
			t.Add(scope, group, resource.Name)
		}
	}
	return err
}

// Of returns the scope of a resource, which a subresource shares. It does not expand wildcards.
func (t *Table) Of(group, resource string) Scope {
	resource, _, _ = strings.Cut(resource, "/")
	if scope := t.placed[schema.GroupResource{Group: group, Resource: resource}]; scope != Unknown {
		return scope
	}
	if scope := t.known[group][resource]; scope != Unknown {
		return scope
	}
	return t.placed[schema.GroupResource{Group: group, Resource: rbacv1.ResourceAll}]
}

// has reports whether a resource of that scope matches a group and a resource, each of which may be "*".
func (t *Table) has(group, resource string, scope Scope) bool {
	for g, resources := range t.known {
		if group != g && group != rbacv1.APIGroupAll {
			continue
		}
		for r, s := range resources {
			if s == scope && (resource == r || resource == rbacv1.ResourceAll) {
				return true
			}
		}
	}
	return false
}

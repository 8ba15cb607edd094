package main

import (
	"slices"

	coordinationv1 "k8s.io/api/coordination/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nsinformer/nsinformer/rbacprobe"
	"github.com/nsinformer/nsinformer/rbacprobe/internal/install"
	"github.com/nsinformer/nsinformer/rbacprobe/internal/scopes"
)

// A controller is one subject of an install, with the roles that it needs.
type controller struct {
	subject subject
	// home is the namespace that it runs in, or "" if that is not known.
	home string
	// roles are those that it needs in each tenant.
	roles []tenantRole
	// replaces are the install's ClusterRoleBindings for those roles.
	replaces []*install.Binding
	// local are its RoleBindings that stay where the install puts them.
	local []localGrant
	// bare says that the input binds nothing to it, and so does not say what it needs at home.
	bare bool
	// carried holds the rules of the Roles at home that manifests printed before, by the value of their partLabel.
	carried map[string][]rbacv1.PolicyRule
	// boundAtHome names the ClusterRoles that it needs at home and whose rules the input does not fully give.
	boundAtHome sets.Set[string]
	// formerNames are the default names that the first release may have given its bindings for this install.
	formerNames []string

	// name is that of its generated objects, and bindings are what each tenant gets.
	name     string
	bindings []rbacprobe.Binding
}

// An origin says why a role is taken to be for the tenants.
type origin int

const (
	// fromClusterBinding roles held everywhere, so also at home and for cluster-scoped resources.
	fromClusterBinding origin = iota
	// fromFlag roles were named by the user, or were the only one in the input.
	fromFlag
	// fromTenantBinding roles are bound in some tenant already, and held nowhere else.
	fromTenantBinding
)

// A tenantRole is a role that a controller needs in each tenant.
type tenantRole struct {
	id     install.RoleID
	origin origin
	rules  []rbacv1.PolicyRule
	// copied says that its rules go into the generated ClusterRole. Otherwise the role itself is bound,
	// because it lives in the cluster or is aggregated.
	copied bool
	// partial says that only a cluster knows all of its rules.
	partial bool
	// generatedFor is the owner for which manifests made the role, or unknownOwner. It is empty for other roles.
	generatedFor string
}

// A localGrant is a role that a controller has in one namespace only.
type localGrant struct {
	binding *install.Binding
	rules   []rbacv1.PolicyRule
	partial bool
}

// generatesRole reports whether the controller's rules are copied into a ClusterRole called c.name.
func (c *controller) generatesRole() bool {
	return slices.ContainsFunc(c.roles, func(r tenantRole) bool { return r.copied })
}

func (c *controller) roleIDs() []install.RoleID {
	ids := make([]install.RoleID, len(c.roles))
	for i, role := range c.roles {
		ids[i] = role.id
	}
	return ids
}

// rules returns those of all its tenant roles.
func (c *controller) rules() (rules []rbacv1.PolicyRule) {
	for _, role := range c.roles {
		rules = append(rules, role.rules...)
	}
	return rules
}

// needs are a controller's permissions by where they must be granted.
type needs struct {
	// Split.Namespaced is needed in each tenant.
	scopes.Split
	// copied is the part of Namespaced that goes into the generated ClusterRole.
	copied []rbacv1.PolicyRule
	// leases and settings (ConfigMaps and Secrets) are needed at home.
	leases, settings []rbacv1.PolicyRule
	// inert is in roles that the install binds only with RoleBindings, which do not grant it.
	inert []rbacv1.PolicyRule
}

func (o *options) needs(c *controller, table *scopes.Table) needs {
	n := needs{leases: slices.Clone(c.carried[partLeases]), settings: slices.Clone(c.carried[partHome])}
	usage := scopes.UsageOf(slices.Concat(c.rules(), c.carried[partClusterScoped]))
	n.ClusterScoped = table.Split(c.carried[partClusterScoped], usage).ClusterScoped
	for _, role := range c.roles {
		split := table.Split(role.rules, usage)
		n.Unknown = append(n.Unknown, split.Unknown...)
		if role.origin == fromTenantBinding {
			n.inert = append(n.inert, split.ClusterScoped...)
		} else {
			n.ClusterScoped, n.Wildcards, n.Matched = append(n.ClusterScoped, split.ClusterScoped...), append(n.Wildcards, split.Wildcards...), append(n.Matched, split.Matched...)
		}
		if role.partial && c.boundAtHome.Has(role.id.Name) { // a copy at home would outlast the rules that leave the role
			n.Namespaced = append(n.Namespaced, split.Namespaced...)
			continue
		}
		for _, permission := range split.Namespaced {
			if c.home != "" && role.origin == fromClusterBinding {
				n.settings = append(n.settings, narrow(permission, "", "configmaps", "secrets")...)
				n.leases = append(n.leases, narrow(permission, coordinationv1.GroupName, "leases")...)
			}
			if c.home != "" && o.leaseRole && role.origin != fromTenantBinding && isOnLeases(permission) {
				n.leases = append(n.leases, permission)
				continue
			}
			n.Namespaced = append(n.Namespaced, permission)
			if role.copied {
				n.copied = append(n.copied, permission)
			}
		}
	}
	if o.hold {
		n.Namespaced, n.copied = append(n.Namespaced, holdRules(c.name)...), append(n.copied, holdRules(c.name)...)
	}
	return n
}

// narrow returns what a permission grants on the given resources.
func narrow(permission rbacv1.PolicyRule, group string, resources ...string) (permissions []rbacv1.PolicyRule) {
	for _, resource := range resources {
		if narrowed, ok := scopes.Narrow(permission, group, resource); ok {
			permissions = append(permissions, narrowed)
		}
	}
	return permissions
}

func isOnLeases(permission rbacv1.PolicyRule) bool {
	resource := scopes.Resource(permission)
	return resource.Group == coordinationv1.GroupName && (resource.Resource == "leases" || resource.Resource == "leasecandidates")
}

// holdRules returns what Scope.HoldBinding needs. They must come through the binding that it holds, as no other outlasts the namespace's deletion.
func holdRules(binding string) []rbacv1.PolicyRule {
	return []rbacv1.PolicyRule{
		{APIGroups: []string{""}, Resources: []string{"namespaces"}, Verbs: []string{"get"}},
		{APIGroups: []string{rbacv1.GroupName}, Resources: []string{"rolebindings"}, ResourceNames: []string{binding}, Verbs: []string{"get", "list", "watch", "patch"}},
	}
}

var (
	// shareRules are what namespaces.Share needs in the namespace of its group.
	shareRules = []rbacv1.PolicyRule{{APIGroups: []string{coordinationv1.GroupName}, Resources: []string{"leases"}, Verbs: []string{"get", "list", "watch", "create", "update", "delete"}}}
	// leaderRules are what leader election needs.
	leaderRules = []rbacv1.PolicyRule{{APIGroups: []string{coordinationv1.GroupName}, Resources: []string{"leases"}, Verbs: []string{"create", "get", "update"}}}
)

// tenantBindings returns c.bindings without one to a generated role that would have no rules.
func (c *controller) tenantBindings(n needs) []rbacprobe.Binding {
	if !c.generatesRole() || len(n.copied) > 0 {
		return c.bindings
	}
	rest := slices.Clone(c.bindings[1:])
	if len(rest) > 0 {
		rest[0].FormerNames = slices.Concat(rest[0].FormerNames, c.bindings[0].FormerNames)
	}
	return rest
}

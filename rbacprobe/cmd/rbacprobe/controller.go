package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	coordinationv1 "k8s.io/api/coordination/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/component-helpers/auth/rbac/validation"

	"github.com/nsinformer/nsinformer/rbacprobe"
)

const nameSuffix = "-namespaced"

var errNoSubject = errors.New("name the controller with --serviceaccount NAMESPACE:NAME: no binding in the input does")

// A controller is what the commands know about the program that needs the rules.
type controller struct {
	subject subject
	// home is where its Leases are. If empty, Leases get no special treatment.
	home string
	// name is that of its RoleBindings, and of the ClusterRole to generate.
	name string
	// existingRole is a ClusterRole in the cluster to bind as it is, in place of a generated one.
	existingRole string

	// replaces names the ClusterRoleBindings in the files that grant the same rules everywhere.
	replaces []string

	roles []roleID // where the rules came from
	rules []rbacv1.PolicyRule
	kinds clusterKinds
	notes []string // for the user, one line each
}

func (c *controller) notef(format string, args ...any) {
	c.notes = append(c.notes, fmt.Sprintf(format, args...))
}

func (c *controller) printNotes(w io.Writer, prefix string) {
	for _, note := range c.notes {
		fmt.Fprintln(w, prefix+note)
	}
}

// clusterRole names the role that its RoleBindings refer to.
func (c *controller) clusterRole() string { return cmp.Or(c.existingRole, c.name) }

// parts are rules by where they must be granted. Each is compact.
type parts struct {
	namespaced, leases, clusterScoped []rbacv1.PolicyRule
	// wildcards are those namespaced rules that also match cluster-scoped kinds.
	wildcards []rbacv1.PolicyRule
}

func (c *controller) split() parts {
	var p parts
	listsNamespaces, _ := validation.Covers(c.rules, []rbacv1.PolicyRule{{APIGroups: []string{""}, Resources: []string{"namespaces"}, Verbs: []string{"list"}}})
	for _, permission := range breakDown(c.rules) {
		if c.kinds.beyondRoleBinding(permission) {
			p.clusterScoped = append(p.clusterScoped, permission)
			continue
		}
		group, resource := groupResource(permission)
		if c.home != "" && group == coordinationv1.GroupName && (resource == "leases" || resource == "leasecandidates") {
			p.leases = append(p.leases, permission)
			continue
		}
		p.namespaced = append(p.namespaced, permission)
		if c.kinds.wildcardReaches(permission) {
			p.wildcards = append(p.wildcards, permission)
		}
		if listsNamespaces && group == "" && resource == "namespaces" && slices.Contains([]string{"get", "watch"}, permission.Verbs[0]) {
			p.clusterScoped = append(p.clusterScoped, permission) // whoever lists them all goes on to read them all
		}
	}
	return parts{rbacprobe.Compact(p.namespaced), rbacprobe.Compact(p.leases), rbacprobe.Compact(p.clusterScoped), rbacprobe.Compact(p.wildcards)}
}

// breakDown returns single permissions: rules with one verb and one target.
func breakDown(rules []rbacv1.PolicyRule) []rbacv1.PolicyRule {
	var permissions []rbacv1.PolicyRule
	for _, rule := range rules {
		permissions = append(permissions, validation.BreakdownRule(rule)...)
	}
	return permissions
}

package main

import (
	"cmp"
	"context"
	"strconv"

	"github.com/spf13/cobra"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

type manifestsCommand struct {
	*options
	output *choice
}

func newManifestsCommand(cluster *cluster) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "manifests (-f FILE | --clusterrole NAME | --role NAME) [--namespaces NAMES]",
		Short: "Print only RBAC: for each subject a ClusterRole, its RoleBindings, and Roles at home",
		Long: `Print, for each subject, a ClusterRole with the rules that it needs in a tenant, a
RoleBinding to that in each selected namespace, and Roles for its Leases,
ConfigMaps and Secrets at home. Nothing is applied, and the same input gives the
same output. To print the whole install instead, use "rbacprobe convert".

Rules that no RoleBinding can grant, such as those for nodes, are left out and
listed. Files and plain namespace names need no cluster. Without a selection
only the roles are printed, for use with "rbacprobe bind".`,
		Example: `  # From a controller's install, which also names its service accounts
  rbacprobe manifests -f install.yaml --namespaces team-a,team-b

  # Bindings to a ClusterRole in the cluster, for the namespaces that have a label now
  rbacprobe manifests --clusterrole my-controller --serviceaccount ops:my-controller --namespace-selector tenant=true`,
	}
	m := &manifestsCommand{options: newOptions(cmd, cluster), output: addChoice(cmd, "output", "o", "Output format", "yaml", "json")}
	m.addControllerFlags()
	m.addLeaseRoleFlag()
	m.addExtraRightsFlags("grant")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return m.run(cmd.Context()) }
	return cmd
}

func (m *manifestsCommand) run(ctx context.Context) error {
	controllers, table, err := m.controllers(ctx, "")
	if err != nil {
		return err
	}
	if len(m.files) == 0 { // what is made from files must not depend on the cluster at hand
		if err := m.discover(table); err != nil {
			return err
		}
	}
	// Without a selection, rights outside the tenants are enough: check prints such a fix for a helper that has no others.
	forTenants, noTenantRules := m.withTenantRules(controllers, table)
	if noTenantRules != nil && m.selects() {
		return noTenantRules
	}
	if err := m.nameObjects(controllers, forTenants); err != nil {
		return err
	}
	var tenants []string
	if m.selects() {
		if tenants, err = m.namespaces(ctx); err != nil {
			return err
		}
	}
	objects := []any{}
	for _, c := range controllers {
		objects = append(objects, m.generate(c, m.needs(c, table), tenants)...)
	}
	if noTenantRules != nil && len(objects) == 0 {
		return noTenantRules
	}
	return m.printObjects(m.output.value, objects)
}

// generate returns a controller's objects, roles before their bindings, and notes what a reviewer should know.
func (m *manifestsCommand) generate(c *controller, n needs, tenants []string) (objects []any) {
	whose, to := strconv.Quote(string(c.subject)), c.subject.rbac()
	m.noteSources(c, n)
	if c.generatesRole() && len(n.copied) > 0 {
		meta := partMeta(partNamespaced, "", c.name)
		meta.Annotations = map[string]string{subjectAnnotation: c.subject.owner()}
		objects = append(objects, newRole(meta, n.copied))
	}
	for _, binding := range c.tenantBindings(n) {
		for _, namespace := range tenants {
			objects = append(objects, newBinding(partMeta(partNamespaced, namespace, binding.Name), "ClusterRole", binding.ClusterRole, to))
		}
		if len(tenants) == 0 {
			m.notes.addf("No namespace is selected, so ClusterRole %q is bound in no tenant.", binding.ClusterRole)
		} else if tenants[0] == metav1.NamespaceAll {
			m.notes.addf("--all-namespaces makes a ClusterRoleBinding. For a RoleBinding in each namespace, use --namespaces '*'.")
		}
	}

	if c.bare && c.home != "" && m.leaseRole && len(n.leases) == 0 && len(n.Namespaced) > 0 {
		n.leases = leaderRules
		m.notes.addf("The rules have no Leases, so those for leader election are added. --lease-role=false leaves them out.")
	}
	add := func(part, namespace string, rules []rbacv1.PolicyRule) {
		if len(rules) > 0 && (namespace != "" || part == partClusterScoped) {
			objects = append(objects, newGrant(partMeta(part, namespace, cmp.Or(c.name, c.subject.nameFor(partNamespaced))+"-"+part), rules, to)...)
		}
	}
	add(partLeases, c.home, n.leases)
	add(partHome, c.home, n.settings)
	if c.home != "" {
		for _, role := range sets.List(c.boundAtHome) {
			objects = append(objects, newBinding(partMeta(partHome, c.home, c.subject.nameFor(role)+"-at-"+partHome), "ClusterRole", role, to))
		}
	}
	add(partShare, m.shareLeases, shareRules)
	add(partClusterScoped, "", m.keepClusterScoped(whose, n.Split))
	return objects
}

// noteSources says where a controller's rules are from, and what of its install the output does not replace.
func (m *manifestsCommand) noteSources(c *controller, n needs) {
	if len(c.roles) > 0 {
		m.notes.addf("Rules from %s, for %q.", list(c.roleIDs()), c.subject)
	}
	for _, role := range c.roles {
		if role.partial {
			m.notes.addf("Only a cluster knows all the rules of %s, so it is bound as it is. Any cluster-scoped rules of it that are not in the files are left out.", role.id)
		}
	}
	for _, binding := range c.replaces {
		m.notes.addf("This replaces %s. While that is applied, it goes on granting its rules.", binding)
	}
	for _, grant := range c.local {
		m.notes.addf("%s is not for tenants, so it is left out. Keep it and its role.", grant.binding)
	}
	m.noteLimits(c, n)
}

// noteLimits names what neither manifests grants nor check requires.
func (o *options) noteLimits(c *controller, n needs) {
	if len(n.inert) > 0 {
		o.notes.addf("%q: left out, because the install binds them with a RoleBinding, which does not grant them: %s.", c.subject, describe(n.inert))
	}
	switch {
	case c.home == "" && len(c.roles) > 0:
		o.notes.addf("The home namespace of %q is not known, so what it needs there is left out. --namespace names it.", c.subject)
	case c.bare:
		o.notes.addf("No binding says what %q needs in its home namespace %q, so only Leases count there. Select that namespace too if it reads settings there.", c.subject, c.home)
	}
}

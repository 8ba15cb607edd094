package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"
	coordinationv1 "k8s.io/api/coordination/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/nsinformer/nsinformer/rbacprobe"
)

// partLabel is on every generated object. Its values are also the suffixes of their names.
const (
	partLabel         = "nsinformer.io/part"
	partNamespaced    = "namespaced"
	partLeases        = "leases"
	partClusterScoped = "cluster-scoped"
)

type manifestsCommand struct {
	*options
	output        *choice
	clusterScoped bool
}

func newManifestsCommand(cluster *cluster) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "manifests (-f FILE | --clusterrole NAME | --role NAME) [--namespaces NAMES]",
		Short: "Print a ClusterRole, a RoleBinding for each namespace, and a Role for Leases",
		Long: `Print a ClusterRole, a RoleBinding for each selected namespace, and a Role for
Leases in the controller's home namespace. Nothing is applied, and the same input
gives the same output.

Rules that no RoleBinding can grant, such as those for nodes, are left out and
listed. Files and plain namespace names need no cluster. Without a selection
only the roles are printed, for use with "rbacprobe bind".`,
		Example: `  # From a controller's install manifest, which also names its service account
  rbacprobe manifests -f install.yaml --namespaces team-a,team-b

  # Bindings to a ClusterRole in the cluster, for the namespaces that have a label now
  rbacprobe manifests --clusterrole my-controller --serviceaccount ops:my-controller --namespace-selector tenant=true`,
	}
	m := &manifestsCommand{options: newOptions(cmd, cluster), output: addChoice(cmd, "output", "o", "Output format", "yaml", "json")}
	m.addLeaseRole()
	cmd.Flags().BoolVar(&m.clusterScoped, "cluster-scoped", false, "Also grant the rules that no RoleBinding can, through a ClusterRoleBinding")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return m.run(cmd.Context()) }
	return cmd
}

func (m *manifestsCommand) run(ctx context.Context) error {
	c, err := m.controller(ctx, "")
	if err != nil {
		return err
	}
	if c.subject == "" {
		return errNoSubject
	}
	if len(m.files) == 0 { // what is made from files must not depend on the cluster at hand
		if err := m.discover(c); err != nil {
			return err
		}
	}
	var names []string
	if m.selects() {
		if names, err = m.namespaces(ctx); err != nil {
			return err
		}
	}
	objects := m.generate(c, names)
	c.printNotes(m.cmd.ErrOrStderr(), "note: ")
	if m.output.value == "json" {
		return printJSON(m.cmd.OutOrStdout(), map[string]any{"apiVersion": "v1", "kind": "List", "items": objects})
	}
	c.printNotes(m.cmd.OutOrStdout(), "# ")
	for _, object := range objects {
		document, err := yaml.Marshal(object)
		if err == nil {
			_, err = fmt.Fprintf(m.cmd.OutOrStdout(), "---\n%s", document)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// generate returns the objects, roles before their bindings, and notes what a reviewer should know.
func (m *manifestsCommand) generate(c *controller, names []string) []any {
	p, objects := c.split(), []any{}
	c.notef("Rules from %s, for %q.", listRoles(c.roles), c.subject)
	for _, name := range slices.Compact(slices.Sorted(slices.Values(c.replaces))) {
		c.notef("This replaces ClusterRoleBinding %q. While that is applied, the rules hold in every namespace.", name)
	}
	if c.existingRole == "" {
		objects = append(objects, role(partNamespaced, "", c.name, p.namespaced))
	}
	for _, namespace := range names {
		objects = append(objects, binding(partNamespaced, namespace, c.name, "ClusterRole", c.clusterRole(), c.subject))
	}
	if len(names) == 0 {
		c.notef("No namespace is selected, so ClusterRole %q is bound nowhere.", c.clusterRole())
	} else if names[0] == metav1.NamespaceAll {
		c.notef("--all-namespaces makes a ClusterRoleBinding. For a RoleBinding in each namespace, use --namespaces '*'.")
	}

	if c.home != "" {
		if len(p.leases) == 0 {
			p.leases = []rbacv1.PolicyRule{{APIGroups: []string{coordinationv1.GroupName}, Resources: []string{"leases"}, Verbs: []string{"create", "get", "update"}}}
			c.notef("The rules have no Leases, so those for leader election are added. --lease-role=false leaves them out.")
		}
		name := c.name + "-" + partLeases
		objects = append(objects, role(partLeases, c.home, name, p.leases), binding(partLeases, c.home, name, "Role", name, c.subject))
		if len(names) > 0 && !slices.Contains(names, c.home) && names[0] != metav1.NamespaceAll {
			c.notef("In its home namespace %q the controller gets only Leases. Select that too if it reads settings there.", c.home)
		}
	}

	if len(p.clusterScoped) > 0 && m.clusterScoped {
		name := c.name + "-" + partClusterScoped
		objects = append(objects, role(partClusterScoped, "", name, p.clusterScoped), binding(partClusterScoped, "", name, "ClusterRole", name, c.subject))
		c.notef("No RoleBinding can grant these, so ClusterRoleBinding %q does: %s.", name, rbacprobe.Describe(p.clusterScoped))
	} else if len(p.clusterScoped) > 0 {
		c.notef("Left out, because no RoleBinding can grant them (--cluster-scoped adds a ClusterRoleBinding): %s.", rbacprobe.Describe(p.clusterScoped))
	}
	if len(p.wildcards) > 0 {
		c.notef("These wildcards also match cluster-scoped kinds, which a RoleBinding does not grant: %s.", rbacprobe.Describe(p.wildcards))
	}
	return objects
}

// role returns a Role or, without a namespace, a ClusterRole.
func role(part, namespace, name string, rules []rbacv1.PolicyRule) rbacv1.Role {
	return rbacv1.Role{TypeMeta: typeMeta("Role", namespace), ObjectMeta: objectMeta(part, namespace, name), Rules: rules}
}

// binding returns a RoleBinding or, without a namespace, a ClusterRoleBinding.
func binding(part, namespace, name, roleKind, roleName string, s subject) rbacv1.RoleBinding {
	return rbacv1.RoleBinding{
		TypeMeta:   typeMeta("RoleBinding", namespace),
		ObjectMeta: objectMeta(part, namespace, name),
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: roleKind, Name: roleName},
		Subjects:   []rbacv1.Subject{s.rbac()},
	}
}

func typeMeta(kind, namespace string) metav1.TypeMeta {
	if namespace == metav1.NamespaceAll {
		kind = "Cluster" + kind
	}
	return metav1.TypeMeta{APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: kind}
}

func objectMeta(part, namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{partLabel: part}}
}

func printJSON(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/nsinformer/nsinformer/namespaces"
	"github.com/nsinformer/nsinformer/rbacprobe/internal/install"
	"github.com/nsinformer/nsinformer/rbacprobe/internal/selection"
)

// options are the flags that all commands share: which rules, for whom, and in which namespaces.
type options struct {
	cmd     *cobra.Command
	cluster *cluster

	files                          []string
	clusterRoles, roles            []string
	resourceScopes                 []string
	serviceAccount, user           string
	name                           string
	leaseRole, clusterScoped, hold bool
	shareLeases                    string
	sources                        *namespaces.Flags
	configMapFlag                  string // the text of --namespaces-configmap

	notes notes
}

// sourceFlags are those flags of package namespaces that suit a command, in an admin's terms.
// Sharing among replicas is left out: each replica of bind would prune the bindings of the others.
var sourceFlags = []struct{ name, shorthand, usage string }{
	{"namespaces", "", "Select namespaces by a `pattern` of names, globs, /regexes/ and !exclusions. Narrows a file or ConfigMap"},
	{"namespace-selector", "l", "Select only namespaces whose labels match this `selector`"},
	{"namespaces-file", "", "Select the namespaces listed in the file at this `path`"},
	{"namespaces-configmap", "", "Select the namespaces listed in this ConfigMap, given as `NAMESPACE/NAME[:KEY]`"},
	{"all-namespaces", "A", "The whole cluster, which takes a ClusterRoleBinding. For each namespace in turn, use --namespaces '*'"},
}

func newOptions(cmd *cobra.Command, cluster *cluster) *options {
	var goFlags flag.FlagSet
	o := &options{cmd: cmd, cluster: cluster, sources: namespaces.AddFlags(&goFlags, namespaces.WithoutWatchNamespace())}
	cmd.Args, cmd.ValidArgsFunction = cobra.NoArgs, cobra.NoFileCompletions
	flags := cmd.Flags()
	for _, source := range sourceFlags {
		f := pflag.PFlagFromGoFlag(goFlags.Lookup(source.name))
		f.Shorthand, f.Usage = source.shorthand, source.usage
		flags.AddFlag(f)
	}
	configMap := flags.Lookup("namespaces-configmap")
	configMap.Value = recorded{configMap.Value, &o.configMapFlag}
	flags.StringArrayVarP(&o.files, "filename", "f", nil, "YAML or JSON `file` with the install; - is standard input. May be repeated")
	flags.StringArrayVar(&o.clusterRoles, "clusterrole", nil, "Grant the ClusterRole with this `name` in the tenants: one in the files, or without files in the cluster. May be repeated")
	flags.StringArrayVar(&o.roles, "role", nil, "Grant the rules of the Role with this `name` in the tenants: one in the files, or without files in the cluster. May be repeated")
	flags.StringVar(&o.serviceAccount, "serviceaccount", "", "The controller's service account, as `NAMESPACE:NAME` (default: each subject that the files bind)")
	flags.StringVar(&o.user, "subject-user", "", "The controller's user `name`, if it is not a service account")
	flags.StringSliceVar(&o.resourceScopes, "resource-scope", nil, "Place a resource of unknown scope, as `RESOURCE.GROUP=SCOPE`, where SCOPE is cluster or namespaced and RESOURCE may be *. May be repeated")
	cmd.MarkFlagsMutuallyExclusive("serviceaccount", "subject-user")
	cobra.CheckErr(cmd.MarkFlagFilename("filename", "yaml", "yml", "json"))
	for _, name := range []string{"clusterrole", "role", "serviceaccount", "subject-user", "resource-scope", "namespaces", "namespace-selector", "namespaces-configmap"} {
		cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, cobra.NoFileCompletions))
	}
	return o
}

// addControllerFlags adds the flags of the commands that work subject by subject, which is all but convert.
func (o *options) addControllerFlags() {
	o.cmd.Flags().StringVar(&o.name, "name", "", "The `name` of the RoleBindings, and of a generated ClusterRole (default: derived from the role and the subject)")
	o.cmd.MarkFlagsOneRequired("filename", "clusterrole", "role")
}

// addLeaseRoleFlag adds the flag of the commands that move Leases to the home namespace.
func (o *options) addLeaseRoleFlag() {
	o.cmd.Flags().BoolVar(&o.leaseRole, "lease-role", true, "Leases belong in the home namespace. If false, they are like any other resource")
}

// addExtraRightsFlags adds the flags for rights beyond those in tenants and at home. verb says what the command does with them.
func (o *options) addExtraRightsFlags(verb string) {
	flags := o.cmd.Flags()
	flags.BoolVar(&o.clusterScoped, "cluster-scoped", false, "Also "+verb+" the rules that only a ClusterRoleBinding can grant. Otherwise they are only listed")
	flags.BoolVar(&o.hold, "hold", false, "Also "+verb+" the rules that the controller needs to hold its RoleBindings (Scope.HoldBinding)")
	flags.StringVar(&o.shareLeases, "share-leases", "", "Also "+verb+" the rules on Leases in this `namespace` that replicas need to share the namespaces (namespaces.Share)")
}

// homeFlag returns kubectl's --namespace.
func (o *options) homeFlag() string { return *o.cluster.flags.Namespace }

// subjectFlag returns the subject that the flags name, if any.
func (o *options) subjectFlag() subject {
	if o.serviceAccount != "" {
		return subject(serviceAccountPrefix + strings.TrimPrefix(o.serviceAccount, serviceAccountPrefix))
	}
	return subject(o.user)
}

// namedRoles returns the roles that the flags name. A Role has no namespace yet.
func (o *options) namedRoles() (named []install.RoleID) {
	for _, name := range o.clusterRoles {
		named = append(named, install.ClusterRole(name))
	}
	for _, name := range o.roles {
		named = append(named, install.RoleID{Kind: "Role", Name: name})
	}
	return named
}

func (o *options) validate() error {
	if home := o.homeFlag(); home != "" {
		if err := namespaces.ValidateNames(home); err != nil {
			return fmt.Errorf("--namespace is the controller's home, and --namespaces selects: %w", err)
		}
	}
	if o.cmd.Flags().Changed("share-leases") {
		if err := namespaces.ValidateNames(o.shareLeases); err != nil {
			return fmt.Errorf("--share-leases takes the namespace of the group: %w", err)
		}
	}
	if slices.Contains(o.clusterRoles, "") || slices.Contains(o.roles, "") {
		return errors.New("--clusterrole or --role needs a name")
	}
	if faults := rest.IsValidPathSegmentName(o.name); len(faults) > 0 {
		return fmt.Errorf("invalid name %q: %s", o.name, strings.Join(faults, "; "))
	}
	return o.subjectFlag().validate()
}

// applyCommand returns a shell command that applies the manifests for the same rules and subject.
func (o *options) applyCommand(c *controller, flags ...string) string {
	connection := o.cluster.kubectlFlags()
	input := flagWords("filename", o.files...)
	for _, id := range o.namedRoles() {
		if isNamed(id, c.roleIDs()) { // the command names the subject, which would then get the roles of the others too
			input = append(input, flagWords(strings.ToLower(id.Kind), id.Name)...)
		}
	}
	input = slices.Concat(input, flagWords("name", o.name), flagWords("namespace", o.homeFlag()), flagWords("resource-scope", o.resourceScopes...), flagWords("share-leases", o.shareLeases))
	if !o.leaseRole {
		input = append(input, "--lease-role=false")
	}
	if o.hold {
		input = append(input, "--hold")
	}
	return shell(slices.Concat([]string{"rbacprobe", "manifests"}, connection, input, c.subject.flag(), flags)...) +
		" | " + o.cluster.kubectl("apply", "-f", "-")
}

// selects reports whether a flag selects namespaces.
func (o *options) selects() bool {
	for _, source := range sourceFlags {
		if f := o.cmd.Flags().Lookup(source.name); f.Changed && (f.NoOptDefVal == "" || f.Value.String() == "true") {
			return true
		}
	}
	return false
}

// source needs a kubeconfig only if the selection needs a cluster.
func (o *options) source() (namespaces.Source, error) {
	// A controller falls back on its own namespace. Here that would make a forgotten flag prune all the others.
	if !o.selects() {
		return nil, errors.New("select namespaces with --namespaces, --namespace-selector, --namespaces-file or --namespaces-configmap")
	}
	config, noCluster := o.cluster.config()
	source, err := o.sources.Source(config)
	if err != nil {
		return nil, errors.Join(err, noCluster)
	}
	return source, nil
}

// namespaces returns the selected names, or the one name "" for --all-namespaces.
func (o *options) namespaces(ctx context.Context) ([]string, error) {
	source, err := o.source()
	if err != nil {
		return nil, err
	}
	if namespaces.IsAll(source) {
		return []string{metav1.NamespaceAll}, nil
	}
	return selection.Resolve(ctx, source)
}

// A recorded flag keeps the text that it is given.
type recorded struct {
	pflag.Value
	text *string
}

func (r recorded) Set(text string) error {
	*r.text = text
	return r.Value.Set(text)
}

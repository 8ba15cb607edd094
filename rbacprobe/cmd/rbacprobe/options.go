package main

import (
	"context"
	"errors"
	"flag"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nsinformer/nsinformer/namespaces"
	"github.com/nsinformer/nsinformer/rbacprobe/internal/selection"
)

// options are the flags that all commands share: which rules, for whom, and in which namespaces.
type options struct {
	cmd     *cobra.Command
	cluster *cluster

	files                []string
	clusterRole, role    string
	serviceAccount, user string
	name                 string
	leaseRole            bool
	sources              *namespaces.Flags
}

// sourceFlags are those flags of package namespaces that suit a command, in an admin's terms.
// Sharding is left out: each shard of bind would prune the others.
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
	flags.StringArrayVarP(&o.files, "filename", "f", nil, "YAML or JSON `file` with the rules, such as a controller's install manifest; - is standard input. May be repeated")
	flags.StringVar(&o.clusterRole, "clusterrole", "", "Take the rules from the ClusterRole with this `name`: in the files, or without files in the cluster")
	flags.StringVar(&o.role, "role", "", "Take the rules from the Role with this `name`: in the files, or without files in the cluster")
	flags.StringVar(&o.serviceAccount, "serviceaccount", "", "The controller's service account, as `NAMESPACE:NAME` (default: the subject that the files bind)")
	flags.StringVar(&o.user, "subject-user", "", "The controller's user `name`, if it is not a service account")
	flags.StringVar(&o.name, "name", "", "The `name` of the RoleBindings, and of a generated ClusterRole (default: derived from the role)")
	cmd.MarkFlagsOneRequired("filename", "clusterrole", "role")
	cmd.MarkFlagsMutuallyExclusive("clusterrole", "role")
	cmd.MarkFlagsMutuallyExclusive("serviceaccount", "subject-user")
	cobra.CheckErr(cmd.MarkFlagFilename("filename", "yaml", "yml", "json"))
	for _, name := range []string{"clusterrole", "role", "serviceaccount", "subject-user", "name", "namespaces", "namespace-selector", "namespaces-configmap"} {
		cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, cobra.NoFileCompletions))
	}
	return o
}

// addLeaseRole adds the flag for commands that deal with the home namespace.
func (o *options) addLeaseRole() {
	o.cmd.Flags().BoolVar(&o.leaseRole, "lease-role", true, "Leases belong in the home namespace. If false, they are like any other resource")
}

// applyCommand returns a shell command that applies the manifests for the same rules and subject.
func (o *options) applyCommand(c *controller, flags ...string) string {
	connection := o.cluster.kubectlFlags()
	rules := slices.Concat(flagWords("filename", o.files...), flagWords("clusterrole", o.clusterRole), flagWords("role", o.role),
		flagWords("name", o.name), flagWords("namespace", *o.cluster.flags.Namespace))
	return shell(slices.Concat([]string{"rbacprobe", "manifests"}, connection, rules, c.subject.flag(), flags)...) +
		" | " + shell(slices.Concat([]string{"kubectl", "apply"}, connection, []string{"-f", "-"})...)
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

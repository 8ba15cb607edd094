package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/nsinformer/nsinformer/rbacprobe/internal/install"
)

// A cluster is kubectl's connection flags. It reads no kubeconfig until a command needs the server.
type cluster struct {
	flags *genericclioptions.ConfigFlags
	// asSelf leaves --as and its kin out of config, for a command that applies them to some requests only.
	asSelf bool
}

func newCluster(flags *pflag.FlagSet) *cluster {
	c := &cluster{flags: genericclioptions.NewConfigFlags(true)}
	c.flags.CacheDir = nil
	c.flags.AddFlags(flags)
	flags.Lookup("namespace").Usage = "The controller's home namespace, where objects without a namespace go (default: that of the service account). It selects nothing: see --namespaces"
	return c
}

// configAsGiven returns the config with the impersonation flags applied.
func (c *cluster) configAsGiven() (*rest.Config, error) {
	config, err := c.flags.ToRESTConfig()
	if err != nil {
		return nil, err
	}
	if *c.flags.APIServer == "" && config.Host == clientcmd.ClusterDefaults.Server {
		return nil, errors.New("no kubeconfig names a cluster: set --kubeconfig, --context or KUBECONFIG")
	}
	config.QPS = -1 // the commands bound their requests in flight, and the server paces them
	return config, nil
}

func (c *cluster) config() (*rest.Config, error) {
	config, err := c.configAsGiven()
	if err == nil && c.asSelf && *c.flags.Impersonate != "" {
		config.Impersonate = rest.ImpersonationConfig{}
	}
	return config, err
}

func (c *cluster) client() (kubernetes.Interface, error) {
	config, err := c.config()
	if err != nil {
		return nil, err
	}
	return kubernetes.NewForConfig(config)
}

// role reads a ClusterRole or a Role, whose fields are a subset of a ClusterRole's.
func (c *cluster) role(ctx context.Context, id install.RoleID) (rbacv1.ClusterRole, error) {
	var role rbacv1.ClusterRole
	client, err := c.client()
	if err != nil {
		return role, err
	}
	if id.Kind == "Role" {
		var found *rbacv1.Role
		if found, err = client.RbacV1().Roles(id.Namespace).Get(ctx, id.Name, metav1.GetOptions{}); err == nil {
			return rbacv1.ClusterRole{Rules: found.Rules}, nil
		}
	} else {
		var found *rbacv1.ClusterRole
		if found, err = client.RbacV1().ClusterRoles().Get(ctx, id.Name, metav1.GetOptions{}); err == nil {
			return *found, nil
		}
	}
	return role, fmt.Errorf("reading %s: %w", id, err)
}

// kubectlFlags returns the flags that point a printed command at the same cluster. They hold no credential.
func (c *cluster) kubectlFlags() []string {
	return slices.Concat(flagWords("kubeconfig", *c.flags.KubeConfig), flagWords("context", *c.flags.Context),
		flagWords("cluster", *c.flags.ClusterName), flagWords("user", *c.flags.AuthInfoName), flagWords("server", *c.flags.APIServer))
}

// kubectl returns a shell command for the same cluster.
func (c *cluster) kubectl(verb string, args ...string) string {
	return shell(slices.Concat([]string{"kubectl", verb}, c.kubectlFlags(), args)...)
}

func (c *cluster) addCompletions(root *cobra.Command) {
	cobra.CheckErr(root.RegisterFlagCompletionFunc("context", func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		config, _ := c.flags.ToRawKubeConfigLoader().RawConfig() // a broken kubeconfig completes nothing
		return slices.Sorted(maps.Keys(config.Contexts)), cobra.ShellCompDirectiveNoFileComp
	}))
}

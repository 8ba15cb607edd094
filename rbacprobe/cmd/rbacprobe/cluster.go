package main

import (
	"errors"
	"maps"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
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
	flags.Lookup("namespace").Usage = "The controller's home namespace, which holds its Leases and any --role (default: that of the service account). It selects nothing: see --namespaces"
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

// kubectlFlags returns the flags that point a printed command at the same cluster. They hold no credential.
func (c *cluster) kubectlFlags() []string {
	return slices.Concat(flagWords("kubeconfig", *c.flags.KubeConfig), flagWords("context", *c.flags.Context),
		flagWords("cluster", *c.flags.ClusterName), flagWords("user", *c.flags.AuthInfoName), flagWords("server", *c.flags.APIServer))
}

func (c *cluster) addCompletions(root *cobra.Command) {
	cobra.CheckErr(root.RegisterFlagCompletionFunc("context", func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		config, _ := c.flags.ToRawKubeConfigLoader().RawConfig() // a broken kubeconfig completes nothing
		return slices.Sorted(maps.Keys(config.Contexts)), cobra.ShellCompDirectiveNoFileComp
	}))
}

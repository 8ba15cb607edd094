// Command rbacprobe converts, checks and applies the RBAC of a controller that has only RoleBindings.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // the kubeconfig auth providers that kubectl has
)

// An exitCode ends the command without a message, because its output has said why.
type exitCode int

const (
	exitWrong   exitCode = 1
	exitFailure exitCode = 2
	exitUnknown exitCode = 3
)

func (c exitCode) Error() string { return fmt.Sprintf("exit code %d", int(c)) }

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends even a read of standard input
	os.Exit(int(run(ctx, os.Args[1:], genericiooptions.IOStreams{In: os.Stdin, Out: os.Stdout, ErrOut: os.Stderr})))
}

func run(ctx context.Context, args []string, streams genericiooptions.IOStreams) exitCode {
	root := &cobra.Command{
		Use:   "rbacprobe",
		Short: "Convert, check and apply the RBAC of a controller that has only RoleBindings",
		Long: `Convert, check and apply the RBAC of a controller that has only RoleBindings.

Each command takes an install, which is the controller's manifests, and a
selection of namespaces, its tenants. Without a command, rbacprobe is a
kustomize function that does what convert does.

Exit codes: 0 success; 1 check or bind found rights that are wrong; 2 bad input
or a failure; 3 check found nothing wrong, but got no answer for something.`,
		Example: `  # Install a controller with RoleBindings in two namespaces, in place of its ClusterRoleBindings
  rbacprobe convert -f install.yaml --namespaces team-a,team-b | kubectl apply -f -

  # See what its service accounts may do there, and what they still hold cluster-wide
  rbacprobe check -f install.yaml --namespaces team-a,team-b`,
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetArgs(args)
	root.SetIn(streams.In)
	root.SetOut(streams.Out)
	root.SetErr(streams.ErrOut)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w\nSee '%s --help' for usage", err, cmd.CommandPath())
	})
	cluster := newCluster(root.PersistentFlags())
	root.RunE = func(cmd *cobra.Command, _ []string) error { return runFunction(cmd, cluster) }
	root.AddCommand(newConvertCommand(cluster).cmd, newCheckCommand(cluster), newManifestsCommand(cluster), newBindCommand(cluster))
	cluster.addCompletions(root)

	var code exitCode
	if err := root.ExecuteContext(ctx); err != nil && !errors.As(err, &code) {
		fmt.Fprintln(streams.ErrOut, "error:", err)
		return exitFailure
	}
	return code
}

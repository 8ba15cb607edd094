package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nsinformer/nsinformer/namespaces"
	"github.com/nsinformer/nsinformer/rbacprobe"
)

type bindCommand struct {
	*options
	dryRun *choice
	watch  bool
	failed bool
}

func newBindCommand(cluster *cluster) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "bind (-f FILE | --clusterrole NAME | --role NAME) --namespaces NAMES",
		Short: "Apply a RoleBinding to each selected namespace, and prune those no longer selected",
		Long: `Apply a RoleBinding to each selected namespace, and delete the ones that it made
in namespaces that are no longer selected. The ClusterRole must exist:
"rbacprobe manifests" prints it.

It changes only bindings that it made for the same subject under the same name,
and prunes nothing while the selection cannot be read or has matched no namespace.
To prune every binding, select --namespaces '[]'.

With a pattern or a label selector, whoever may create or label a namespace can
give the controller its rights there.`,
		Example: `  # Create the roles once, see what would change, and change it
  rbacprobe manifests -f install.yaml | kubectl apply -f -
  rbacprobe bind -f install.yaml --namespaces 'team-*' --dry-run
  rbacprobe bind -f install.yaml --namespaces 'team-*'

  # Keep an existing ClusterRole bound wherever a label is
  rbacprobe bind --clusterrole my-controller --serviceaccount ops:my-controller --namespace-selector tenant=true --watch`,
	}
	b := &bindCommand{options: newOptions(cmd, cluster), dryRun: addChoice(cmd, "dry-run", "", "Have the server check each change, and store none", "none", "server")}
	cmd.Flags().Lookup("dry-run").NoOptDefVal = "server"
	cmd.Flags().Lookup("all-namespaces").Hidden = true // it is refused, with the alternatives
	cmd.Flags().BoolVarP(&b.watch, "watch", "w", false, "Keep going as namespaces come and go, and repair edited bindings")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return b.run(cmd.Context()) }
	return cmd
}

func (b *bindCommand) run(ctx context.Context) error {
	c, err := b.controller(ctx, "")
	if err != nil {
		return err
	}
	if c.subject == "" {
		return errNoSubject
	}
	source, err := b.source()
	if err != nil {
		return err
	}
	if namespaces.IsAll(source) {
		return errors.New("bind makes RoleBindings, and --all-namespaces takes a ClusterRoleBinding: to bind in each namespace, use --namespaces '*'")
	}
	client, err := b.cluster.client()
	if err != nil {
		return err
	}
	// The server lets an admin bind a role that does not exist. Other errors are for the writes to meet.
	if _, err := client.RbacV1().ClusterRoles().Get(ctx, c.clusterRole(), metav1.GetOptions{}); apierrors.IsNotFound(err) {
		return fmt.Errorf("ClusterRole %q does not exist. Bind another with --clusterrole and no --filename, or create it:\n  %s", c.clusterRole(), b.applyCommand(c))
	}
	c.printNotes(b.cmd.ErrOrStderr(), "note: ")
	err = rbacprobe.Bind(ctx, client, source, rbacprobe.Binding{
		Name: c.name,
		// Two controllers that share a role must not prune each other's bindings.
		Owner:       fmt.Sprintf("rbacprobe-%.8x", sha256.Sum256([]byte(c.subject))),
		ClusterRole: c.clusterRole(),
		Subjects:    []rbacv1.Subject{c.subject.rbac()},
	}, rbacprobe.BindOptions{Watch: b.watch, DryRun: b.dryRun.value != "none", Report: func(outcome rbacprobe.Outcome) { b.print(c.name, outcome) }})
	if err != nil && b.failed {
		return exitFailure
	}
	return err
}

func (b *bindCommand) print(name string, outcome rbacprobe.Outcome) {
	if outcome.Action == rbacprobe.Failed {
		b.failed = true
		fmt.Fprintln(b.cmd.ErrOrStderr(), "error:", outcome.Err)
		return
	}
	line := fmt.Sprintf("%s: rolebinding/%s %s", outcome.Namespace, printable(name), outcome.Action)
	if outcome.Err != nil {
		line += ": " + outcome.Err.Error()
	}
	if b.dryRun.value != "none" {
		line += " (server dry run)"
	}
	fmt.Fprintln(b.cmd.OutOrStdout(), line)
}

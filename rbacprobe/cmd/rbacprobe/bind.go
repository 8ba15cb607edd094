package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes"

	"github.com/nsinformer/nsinformer/namespaces"
	"github.com/nsinformer/nsinformer/rbacprobe"
	"github.com/nsinformer/nsinformer/rbacprobe/internal/install"
)

type bindCommand struct {
	*options
	dryRun          *choice
	watch           bool
	publish, listen string

	client     kubernetes.Interface
	forTenants []*controller
	bindings   []rbacprobe.Binding
	publisher  *publisher // nil without --publish-configmap

	mu     sync.Mutex // guards failed and the output
	failed bool
}

func newBindCommand(cluster *cluster) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "bind (-f FILE | --clusterrole NAME | --role NAME) --namespaces NAMES",
		Short: "Apply a RoleBinding to each selected namespace, and prune those no longer selected",
		Long: `Apply a RoleBinding to each selected namespace, and delete the ones that it made
in namespaces that are no longer selected. The ClusterRole must exist: with -f,
"rbacprobe manifests" prints it.

It changes only bindings that it made for the same subject under the same name,
and prunes nothing while the selection cannot be read or has matched no namespace.
To prune every binding, select --namespaces '[]'. It reports other bindings that
grant the subject its role outside the selection, and then exits with 1.

With a pattern or a label selector, whoever may create or label a namespace can
give the controller its rights there.`,
		Example: `  # Create the roles once, see what would change, and change it
  rbacprobe manifests -f install.yaml | kubectl apply -f -
  rbacprobe bind -f install.yaml --namespaces 'team-*' --dry-run
  rbacprobe bind -f install.yaml --namespaces 'team-*'

  # Keep an existing ClusterRole bound wherever a label is, and tell the controller where that is
  rbacprobe bind --clusterrole my-controller --serviceaccount ops:my-controller --namespace-selector tenant=true \
    --watch --publish-configmap ops/my-controller-namespaces`,
	}
	b := &bindCommand{options: newOptions(cmd, cluster), dryRun: addChoice(cmd, "dry-run", "", "Have the server check each change, and store none", "none", "server")}
	b.addControllerFlags()
	b.addLeaseRoleFlag()
	flags := cmd.Flags()
	flags.Lookup("dry-run").NoOptDefVal = "server"
	flags.Lookup("all-namespaces").Hidden = true // it is refused, with the alternatives
	flags.BoolVarP(&b.watch, "watch", "w", false, "Keep going as namespaces come and go, and repair edited bindings")
	flags.StringVar(&b.publish, "publish-configmap", "", "Write the bound namespaces to this ConfigMap, given as `NAMESPACE/NAME[:KEY]`, for the controller's --namespaces-configmap")
	flags.StringVar(&b.listen, "listen", "", "With --watch, serve /healthz and /readyz at this `address`, such as :8080")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return b.run(cmd.Context()) }
	return cmd
}

func (b *bindCommand) run(ctx context.Context) error {
	if b.listen != "" && !b.watch {
		return errors.New("--listen needs --watch")
	}
	source, err := b.prepare(ctx)
	if err != nil {
		return err
	}
	if b.watch {
		return b.keepBinding(ctx, source)
	}
	passes := make([]rbacprobe.Pass, len(b.bindings))
	for i := range b.bindings {
		// Bind has reported its failures, unless it could not start or was interrupted.
		if err := b.bind(ctx, source, i, func(pass rbacprobe.Pass) { passes[i] = pass }); err != nil && (!b.failed || ctx.Err() != nil) {
			return err
		}
	}
	all := combine(passes)
	if b.publisher != nil && all.Bound != nil {
		b.printError(b.publisher.publish(ctx, all.Bound))
	}
	var strays []string
	if all.Err == nil {
		strays, err = b.findStrays(ctx, all.Selected)
		b.printError(err)
		b.printStrays(strays)
	}
	switch {
	case b.failed:
		return exitFailure
	case len(strays) > 0:
		return exitWrong
	}
	return nil
}

// prepare settles the bindings to make, and returns the source of their namespaces.
func (b *bindCommand) prepare(ctx context.Context) (namespaces.Source, error) {
	controllers, table, err := b.controllers(ctx, "")
	if err != nil {
		return nil, err
	}
	if b.forTenants, err = b.withTenantRules(controllers, table); err != nil {
		return nil, err
	}
	if err := b.nameObjects(controllers, b.forTenants); err != nil {
		return nil, err
	}
	source, err := b.source()
	if err != nil {
		return nil, err
	}
	if namespaces.IsAll(source) {
		return nil, errors.New("bind makes RoleBindings, and --all-namespaces takes a ClusterRoleBinding: to bind in each namespace, use --namespaces '*'")
	}
	if b.client, err = b.cluster.client(); err != nil {
		return nil, err
	}
	if b.cmd.Flags().Changed("publish-configmap") {
		if b.publisher, err = b.newPublisher(); err != nil {
			return nil, fmt.Errorf("--publish-configmap: %w", err)
		}
	}
	for _, c := range b.forTenants {
		for _, binding := range c.tenantBindings(b.needs(c, table)) {
			// The server lets an admin bind a role that does not exist. Other errors are for the writes to meet.
			_, err := b.cluster.role(ctx, install.ClusterRole(binding.ClusterRole))
			if apierrors.IsNotFound(err) && binding.ClusterRole == c.name {
				return nil, fmt.Errorf("ClusterRole %q does not exist. Bind another with --clusterrole and no --filename, or create it:\n  %s", c.name, b.applyCommand(c))
			} else if apierrors.IsNotFound(err) {
				return nil, err
			}
			b.bindings = append(b.bindings, binding)
		}
	}
	b.notes.print(b.cmd.ErrOrStderr(), "note: ")
	return source, nil
}

// bind runs the reconciler for one of b.bindings.
func (b *bindCommand) bind(ctx context.Context, source namespaces.Source, i int, afterPass func(rbacprobe.Pass)) error {
	return rbacprobe.Bind(ctx, b.client, source, b.bindings[i], rbacprobe.BindOptions{Watch: b.watch, DryRun: b.isDryRun(), Report: b.print, AfterPass: afterPass})
}

func (b *bindCommand) isDryRun() bool { return b.dryRun.value != "none" }

// combine returns one Pass for several bindings. A namespace is bound if it has them all.
func combine(passes []rbacprobe.Pass) rbacprobe.Pass {
	all := passes[0]
	for _, pass := range passes[1:] {
		all.Err = cmp.Or(all.Err, pass.Err)
		if all.Bound == nil || pass.Bound == nil {
			all.Bound = nil
		} else {
			all.Bound = sets.List(sets.New(all.Bound...).Intersection(sets.New(pass.Bound...)))
		}
	}
	return all
}

func (b *bindCommand) print(outcome rbacprobe.Outcome) {
	if outcome.Action == rbacprobe.Failed {
		b.printError(outcome.Err)
		return
	}
	line := fmt.Sprintf("%s: rolebinding/%s %s", outcome.Namespace, printable(outcome.Name), outcome.Action)
	if outcome.Err != nil {
		line += ": " + outcome.Err.Error()
	}
	if b.isDryRun() {
		line += " (server dry run)"
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	fmt.Fprintln(b.cmd.OutOrStdout(), line)
}

// printError reports a failure, if err is one.
func (b *bindCommand) printError(err error) {
	if err == nil {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.failed = true
	fmt.Fprintln(b.cmd.ErrOrStderr(), "error:", err)
}

package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	authenticationv1 "k8s.io/api/authentication/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/component-helpers/auth/rbac/validation"

	"github.com/nsinformer/nsinformer/rbacprobe"
)

const parallelChecks = 16

type checkCommand struct {
	*options
	output        *choice
	clusterScoped bool

	// caller reads the cluster as whoever runs the command; reviewer asks as the subject.
	caller, reviewer kubernetes.Interface
}

func newCheckCommand(cluster *cluster) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check (-f FILE | --clusterrole NAME | --role NAME) --namespaces NAMES",
		Short: "Show which rules a controller holds in each namespace, and what it holds cluster-wide",
		Long: `Show which rules a controller holds in each namespace, the command that fixes
each gap, and all the access that it holds cluster-wide. Nothing is changed.

The subject is the one that --serviceaccount or --as names, else the one that the
files bind, else you. Only the reviews impersonate it: roles and namespaces are
read with your own rights.

Exit codes: 0 all allowed; 1 something is denied; 2 bad input or a failure;
3 nothing is denied, but something got no answer.`,
		Example: `  # The service account and rules of an install manifest
  rbacprobe check -f install.yaml --namespaces 'team-*'

  # A ClusterRole in the cluster, as JSON
  rbacprobe check --clusterrole my-controller --as system:serviceaccount:ops:my-controller --namespace-selector tenant=true -o json`,
	}
	k := &checkCommand{options: newOptions(cmd, cluster), output: addChoice(cmd, "output", "o", "Output format (wide has a row for every resource)", "table", "wide", "json")}
	k.addLeaseRole()
	cmd.Flags().BoolVar(&k.clusterScoped, "cluster-scoped", false, "Also require the rules that no RoleBinding can grant. Otherwise they are only reported")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return k.run(cmd.Context()) }
	return cmd
}

func (k *checkCommand) run(ctx context.Context) error {
	k.cluster.asSelf = true
	c, err := k.controller(ctx, subject(*k.cluster.flags.Impersonate))
	if err != nil {
		return err
	}
	names, err := k.namespaces(ctx)
	if err != nil {
		return err
	}
	if len(names) == 0 {
		return errors.New("no namespace is selected, so there is nothing to check")
	}
	if err := k.connect(ctx, c); err != nil {
		return err
	}
	known := c.split().clusterScoped
	if err := k.discover(c); err != nil {
		return err
	}
	if all, found := validation.Covers(known, c.split().clusterScoped); !all && len(k.files) > 0 {
		c.notef("The files do not say that these are cluster-scoped, so give manifests their CustomResourceDefinitions with another -f: %s.", rbacprobe.Describe(rbacprobe.Compact(found)))
	}
	c.printNotes(k.cmd.ErrOrStderr(), "note: ")
	r := k.check(ctx, c, names)
	if err := ctx.Err(); err != nil {
		return err
	}
	if k.output.value == "json" {
		err = printJSON(k.cmd.OutOrStdout(), r)
	} else {
		err = r.printTable(k.cmd.OutOrStdout(), k.output.value == "wide")
	}
	if err != nil {
		return err
	}
	return r.exitCode()
}

// connect makes the two clients, and settles who the subject is.
func (k *checkCommand) connect(ctx context.Context, c *controller) (err error) {
	if as := subject(*k.cluster.flags.Impersonate); as != "" && as != c.subject {
		return fmt.Errorf("--as names %q, and another flag %q: give one subject", as, c.subject)
	}
	if k.caller, err = k.cluster.client(); err != nil {
		return err
	}
	config, err := k.cluster.configAsGiven()
	if err != nil {
		return err
	}
	if config.Impersonate.UserName != string(c.subject) || c.subject == "" {
		self, err := whoAmI(ctx, k.caller)
		if err != nil {
			return err
		}
		if c.subject == "" || c.subject == self { // it needs no right to impersonate itself
			c.subject, k.reviewer = self, k.caller
			return nil
		}
		config.Impersonate.UserName = string(c.subject)
	}
	if k.reviewer, err = kubernetes.NewForConfig(config); err != nil {
		return err
	}
	if _, err := whoAmI(ctx, k.reviewer); err != nil {
		return fmt.Errorf("impersonating %q: %w", c.subject, err)
	}
	return nil
}

func whoAmI(ctx context.Context, client kubernetes.Interface) (subject, error) {
	review, err := client.AuthenticationV1().SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err != nil {
		return "", err
	}
	return subject(review.Status.UserInfo.Username), nil
}

func (k *checkCommand) check(ctx context.Context, c *controller, names []string) *report {
	p := c.split()
	r := &report{Subject: c.subject, Namespaces: make([]finding, len(names)), requireClusterScoped: k.clusterScoped}
	// fix grants nothing that was not checked.
	fix := func(flags ...string) string {
		if len(p.leases) == 0 {
			flags = append(flags, "--lease-role=false")
		}
		return k.applyCommand(c, flags...)
	}
	progress := newProgress(k.cmd.ErrOrStderr(), len(names))
	defer progress.close()

	var group errgroup.Group
	group.SetLimit(parallelChecks)
	spawn := func(f func()) { group.Go(func() error { f(); return nil }) }
	spawn(func() { r.ClusterWide = reviewClusterWide(ctx, k.reviewer, c.rules) })
	if len(p.leases) > 0 {
		r.Leases = new(finding)
		spawn(func() { *r.Leases = k.find(ctx, c.home, p.leases, fix()) })
	}
	if len(p.clusterScoped) > 0 {
		r.ClusterScoped = new(finding)
		spawn(func() { *r.ClusterScoped = k.find(ctx, metav1.NamespaceAll, p.clusterScoped, fix("--cluster-scoped")) })
	}
	for i, namespace := range names {
		selection := "--namespaces=" + namespace
		if namespace == metav1.NamespaceAll {
			selection = "--all-namespaces"
		}
		spawn(func() {
			r.Namespaces[i] = k.find(ctx, namespace, p.namespaced, fix(selection))
			progress.step()
		})
	}
	_ = group.Wait() // failures are in the findings
	return r
}

func (k *checkCommand) find(ctx context.Context, namespace string, rules []rbacv1.PolicyRule, fix string) finding {
	result := rbacprobe.New(k.reviewer.AuthorizationV1()).Check(ctx, namespace, rules)
	f := finding{Namespace: namespace, Verdict: result.Verdict, Missing: result.Missing, Reason: result.Reason, rules: rules}
	switch result.Verdict {
	case rbacprobe.Unknown:
		f.Reason = result.Err.Error()
	case rbacprobe.Denied:
		f.Fix = fix
		// A review cannot tell a missing namespace from an unbound one.
		if namespace != metav1.NamespaceAll && k.isMissing(ctx, namespace) {
			f.Reason = "the namespace does not exist"
			f.Fix = shell(slices.Concat([]string{"kubectl", "create", "namespace"}, k.cluster.kubectlFlags(), []string{namespace})...) + " && " + fix
		}
	}
	return f
}

func (k *checkCommand) isMissing(ctx context.Context, namespace string) bool {
	_, err := k.caller.CoreV1().Namespaces().Get(ctx, namespace, metav1.GetOptions{})
	return apierrors.IsNotFound(err)
}

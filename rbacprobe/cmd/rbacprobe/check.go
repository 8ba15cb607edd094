package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	authenticationv1 "k8s.io/api/authentication/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/component-helpers/auth/rbac/validation"

	"github.com/nsinformer/nsinformer/rbacprobe"
	"github.com/nsinformer/nsinformer/rbacprobe/internal/install"
	"github.com/nsinformer/nsinformer/rbacprobe/internal/scopes"
)

const parallelChecks = 16

// requestVerbs are those that an API request can have. Any other verb is one that some program asks the authorizer about,
// and "*" may stand for such a one.
var requestVerbs = []string{"get", "list", "watch", "create", "update", "patch", "delete", "deletecollection"}

type checkCommand struct {
	*options
	output            *choice
	failOnClusterWide bool

	// caller reads the cluster as whoever runs the command, who is self.
	caller kubernetes.Interface
	self   subject
	table  *scopes.Table
}

func newCheckCommand(cluster *cluster) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check (-f FILE | --clusterrole NAME | --role NAME) --namespaces NAMES",
		Short: "Show which rules a controller holds in each tenant and at home, and what it holds cluster-wide",
		Long: `Show which rules a controller holds in each selected namespace and at home, the
command that fixes each gap, and all the access that it holds cluster-wide.
Nothing is changed.

The subject is the one that --serviceaccount or --as names, else each that the
files bind, else you. Only the reviews impersonate it: roles and namespaces are
read with your own rights.

Exit codes: 0 all allowed; 1 something is denied, or held cluster-wide with
--fail-on-cluster-wide; 2 bad input or a failure; 3 nothing is denied, but
something got no answer.`,
		Example: `  # Every service account of an install
  rbacprobe check -f install.yaml --namespaces 'team-*'

  # In CI: also fail while a ClusterRoleBinding still grants a namespaced right
  rbacprobe check -f install.yaml --namespaces 'team-*' --fail-on-cluster-wide

  # A ClusterRole in the cluster, as JSON
  rbacprobe check --clusterrole my-controller --as system:serviceaccount:ops:my-controller --namespace-selector tenant=true -o json`,
	}
	k := &checkCommand{options: newOptions(cmd, cluster), output: addChoice(cmd, "output", "o", "Output format (wide has a row for every resource)", "table", "wide", "json")}
	k.addControllerFlags()
	k.addLeaseRoleFlag()
	k.addExtraRightsFlags("require")
	cmd.Flags().BoolVar(&k.failOnClusterWide, "fail-on-cluster-wide", false, "Fail if a right on a namespaced resource is held in every namespace")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return k.run(cmd.Context()) }
	return cmd
}

func (k *checkCommand) run(ctx context.Context) error {
	k.cluster.asSelf = true
	as := subject(*k.cluster.flags.Impersonate)
	if named := k.subjectFlag(); as != "" && named != "" && as != named {
		return fmt.Errorf("--as names %q, and another flag %q: give one subject", as, named)
	}
	controllers, table, err := k.controllers(ctx, as)
	if err != nil {
		return err
	}
	tenants, err := k.namespaces(ctx)
	if err != nil {
		return err
	}
	if len(tenants) == 0 {
		return errors.New("no namespace is selected, so there is nothing to check")
	}
	k.table = table
	if err := k.prepare(ctx, controllers); err != nil {
		return err
	}
	var reports []*report
	for _, c := range controllers {
		reviewer, err := k.reviewer(ctx, c.subject)
		if err != nil {
			return err
		}
		reports = append(reports, k.check(ctx, reviewer, c, tenants))
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	k.notes.print(k.cmd.ErrOrStderr(), "note: ")
	for i, r := range reports {
		if k.output.value == "json" {
			err = printJSON(k.cmd.OutOrStdout(), r)
		} else {
			if i > 0 {
				fmt.Fprintln(k.cmd.OutOrStdout())
			}
			err = r.printTable(k.cmd.OutOrStdout(), k.output.value == "wide")
		}
		if err != nil {
			return err
		}
	}
	return exitCodeOf(reports...)
}

// prepare completes the controllers with what only the cluster knows: who the caller is, the scopes of resources, and some rules.
func (k *checkCommand) prepare(ctx context.Context, controllers []*controller) (err error) {
	if k.caller, err = k.cluster.client(); err != nil {
		return err
	}
	if *k.cluster.flags.Impersonate == "" {
		if k.self, err = whoAmI(ctx, k.caller); err != nil {
			return err
		}
	}
	for _, c := range controllers {
		if c.subject == "" {
			c.subject, c.home = k.self, cmp.Or(c.home, k.self.home())
		}
	}
	clusterScoped := func() (rules []rbacv1.PolicyRule) {
		for _, c := range controllers {
			n := k.needs(c, k.table)
			if rules = append(rules, n.ClusterScoped...); k.clusterScoped {
				rules = append(rules, n.Matched...)
			}
		}
		return rbacprobe.Compact(rules)
	}
	known := clusterScoped()
	if err := k.discover(k.table); err != nil {
		return err
	}
	if all, found := validation.Covers(known, clusterScoped()); !all && len(k.files) > 0 {
		k.notes.addf("The files do not say that these are cluster-scoped, so convert and manifests need --resource-scope, or their CustomResourceDefinitions with another -f: %s.", describe(found))
	}
	for _, c := range controllers {
		if err := k.completeRules(ctx, c); err != nil {
			return err
		}
	}
	forTenants, err := k.withTenantRules(controllers, k.table)
	if err != nil {
		return err
	}
	return k.nameObjects(controllers, forTenants)
}

// completeRules reads the roles that the files bind but do not fully define. To check only some of their rules could say "allowed" wrongly.
func (k *checkCommand) completeRules(ctx context.Context, c *controller) error {
	complete := func(id install.RoleID, rules []rbacv1.PolicyRule) ([]rbacv1.PolicyRule, error) {
		role, err := k.cluster.role(ctx, id)
		if apierrors.IsNotFound(err) && len(rules) > 0 {
			return rules, nil // an aggregated role that is not installed has no other parts
		}
		return slices.Concat(rules, role.Rules), err
	}
	var err error
	for i, role := range c.roles {
		if role.partial {
			if c.roles[i].rules, err = complete(role.id, role.rules); err != nil {
				return err
			}
			c.roles[i].partial = false
		}
	}
	for i, grant := range c.local {
		if grant.binding.Namespace == "" {
			return fmt.Errorf("%s names no namespace: give it with --namespace", grant.binding)
		}
		if grant.partial {
			if c.local[i].rules, err = complete(grant.binding.Role(), grant.rules); err != nil {
				return err
			}
		}
	}
	return nil
}

// reviewer returns a client that asks as a subject.
func (k *checkCommand) reviewer(ctx context.Context, s subject) (kubernetes.Interface, error) {
	if s == k.self { // it needs no right to impersonate itself
		return k.caller, nil
	}
	config, err := k.cluster.configAsGiven()
	if err != nil {
		return nil, err
	}
	config.Impersonate.UserName = string(s)
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	if _, err := whoAmI(ctx, client); err != nil {
		return nil, fmt.Errorf("impersonating %q: %w", s, err)
	}
	return client, nil
}

func whoAmI(ctx context.Context, client kubernetes.Interface) (subject, error) {
	review, err := client.AuthenticationV1().SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err != nil {
		return "", err
	}
	return subject(review.Status.UserInfo.Username), nil
}

// check plans a finding for each set of rules and place, and then asks the server about them all.
func (k *checkCommand) check(ctx context.Context, reviewer kubernetes.Interface, c *controller, tenants []string) *report {
	n := k.needs(c, k.table)
	r := &report{Subject: c.subject, Namespaces: []*finding{}, requireClusterScoped: k.clusterScoped, failOnClusterWide: k.failOnClusterWide}
	var planned []*finding
	plan := func(namespace string, rules []rbacv1.PolicyRule, fix string) *finding {
		if len(rules) == 0 {
			return nil // a check of nothing would say "allowed"
		}
		planned = append(planned, &finding{Namespace: namespace, rules: rbacprobe.Compact(rules), Fix: fix})
		return planned[len(planned)-1]
	}
	// fix grants nothing that was not checked.
	fix := func(flags ...string) string {
		if k.leaseRole && c.bare && len(n.leases) == 0 {
			flags = append(flags, "--lease-role=false")
		}
		return k.applyCommand(c, flags...)
	}

	if len(n.Namespaced) > 0 {
		for _, namespace := range tenants {
			selection := "--namespaces=" + namespace
			if namespace == metav1.NamespaceAll {
				selection = "--all-namespaces"
			}
			r.Namespaces = append(r.Namespaces, plan(namespace, n.Namespaced, fix(selection)))
		}
	} else {
		k.notes.addf("The install gives %q no rule in the tenants, so none is checked there.", c.subject)
	}
	if c.home != "" {
		r.Leases = plan(c.home, n.leases, fix())
		r.Home = append(r.Home, plan(c.home, n.settings, fix()))
	}
	if k.shareLeases != "" {
		r.Home = append(r.Home, plan(k.shareLeases, shareRules, fix()))
	}
	for _, grant := range c.local {
		f := plan(grant.binding.Namespace, k.table.Split(grant.rules, scopes.Usage{}).Namespaced, "")
		if r.Home = append(r.Home, f); f != nil {
			f.Reason = fmt.Sprintf("apply the install's %s and its role", grant.binding)
		}
	}
	r.Home = slices.DeleteFunc(r.Home, func(f *finding) bool { return f == nil })
	if k.clusterScoped {
		r.ClusterScoped = plan(metav1.NamespaceAll, slices.Concat(n.ClusterScoped, n.Matched), fix("--cluster-scoped"))
	} else {
		r.ClusterScoped = plan(metav1.NamespaceAll, n.ClusterScoped, fix("--cluster-scoped"))
		if len(n.Wildcards) > 0 {
			k.notes.addf("%q: these wildcards also match cluster-scoped resources, which count only with --cluster-scoped: %s.", c.subject, describe(n.Wildcards))
		}
	}
	// A resource that the server does not serve gets no requests. But a program may ask the authorizer about it with a verb
	// of its own, and if it asks with no namespace, a RoleBinding is of no use.
	r.UnknownScope = plan(metav1.NamespaceAll, slices.DeleteFunc(slices.Clone(n.Unknown), func(p rbacv1.PolicyRule) bool { return slices.Contains(requestVerbs, p.Verbs[0]) }), "")
	k.noteUnknownScope(strconv.Quote(string(c.subject)), n.Unknown)
	k.noteLimits(c, n)

	progress := newProgress(k.cmd.ErrOrStderr(), len(planned))
	defer progress.close()
	var group errgroup.Group
	group.SetLimit(parallelChecks)
	group.Go(func() error { r.ClusterWide = reviewClusterWide(ctx, reviewer, c.rules(), k.table); return nil })
	for _, f := range planned {
		group.Go(func() error { k.find(ctx, reviewer, f); progress.step(); return nil })
	}
	_ = group.Wait() // failures are in the findings
	if f := r.UnknownScope; f != nil && f.Verdict == rbacprobe.Denied {
		f.Verdict, f.Missing = rbacprobe.Unknown, nil
		f.Reason = "the server does not serve these, so it is not known where they are asked about. Place each with --resource-scope RESOURCE.GROUP=cluster or =namespaced: " + describe(f.rules)
	}
	return r
}

// find gives a planned finding its verdict. The planned advice stands only if that is a denial.
func (k *checkCommand) find(ctx context.Context, reviewer kubernetes.Interface, f *finding) {
	result := rbacprobe.New(reviewer.AuthorizationV1()).Check(ctx, f.Namespace, f.rules)
	f.Verdict, f.Missing = result.Verdict, result.Missing
	switch {
	case result.Verdict == rbacprobe.Allowed:
		f.Reason, f.Fix = "", ""
	case result.Verdict == rbacprobe.Unknown:
		f.Reason, f.Fix = result.Err.Error(), ""
	// A review cannot tell a missing namespace from an unbound one.
	case f.Namespace != metav1.NamespaceAll && k.isMissing(ctx, f.Namespace):
		f.Reason = "the namespace does not exist"
		f.Fix = strings.TrimSuffix(k.cluster.kubectl("create", "namespace", f.Namespace)+" && "+f.Fix, " && ")
	default:
		f.Reason = cmp.Or(result.Reason, f.Reason)
	}
}

func (k *checkCommand) isMissing(ctx context.Context, namespace string) bool {
	_, err := k.caller.CoreV1().Namespaces().Get(ctx, namespace, metav1.GetOptions{})
	return apierrors.IsNotFound(err)
}

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/nsinformer/nsinformer/namespaces"
	"github.com/nsinformer/nsinformer/rbacprobe"
)

var usualVerb = regexp.MustCompile(`^(\*|[a-z][a-z0-9:_-]*)$`)

// controller reads the rules. The subject is the one that the flags name, else fallback, else the one in the files.
func (o *options) controller(ctx context.Context, fallback subject) (*controller, error) {
	c := &controller{subject: cmp.Or(subject(o.user), fallback), home: *o.cluster.flags.Namespace, kinds: builtinKinds()}
	if o.serviceAccount != "" {
		c.subject = subject(serviceAccountPrefix + strings.TrimPrefix(o.serviceAccount, serviceAccountPrefix))
	}
	if c.home != "" {
		if err := namespaces.ValidateNames(c.home); err != nil {
			return nil, fmt.Errorf("--namespace is the controller's home, and --namespaces selects: %w", err)
		}
	}
	if err := c.subject.validate(); err != nil {
		return nil, err
	}
	c.home = cmp.Or(c.home, c.subject.rbac().Namespace)
	named := roleID{kind: "ClusterRole", name: o.clusterRole}
	if o.role != "" {
		named = roleID{kind: "Role", name: o.role}
	}
	read := o.readCluster
	if len(o.files) > 0 {
		read = o.readFiles
	}
	rules, err := read(ctx, c, named)
	if err = cmp.Or(err, rbacprobe.Validate(rules), c.subject.validate()); err != nil {
		return nil, err
	}
	if len(rules) == 0 {
		return nil, fmt.Errorf("%s: %s has no rules", cmp.Or(describeFiles(o.files...), "the cluster"), listRoles(c.roles))
	}
	for _, rule := range rules {
		for _, verb := range rule.Verbs {
			if !usualVerb.MatchString(verb) {
				c.notef("The verb %q looks mistyped. RBAC takes it literally, and so do we.", verb)
			}
		}
	}
	c.rules, c.name = rules, cmp.Or(o.name, c.name)
	if faults := rest.IsValidPathSegmentName(c.name); len(faults) > 0 {
		return nil, fmt.Errorf("invalid name %q: %s", c.name, strings.Join(faults, "; "))
	}
	if c.home = cmp.Or(c.home, c.subject.rbac().Namespace); !o.leaseRole {
		c.home = ""
	}
	return c, nil
}

func (o *options) readFiles(_ context.Context, c *controller, named roleID) ([]rbacv1.PolicyRule, error) {
	in, err := readFiles(o.files, o.cmd.InOrStdin())
	if err != nil {
		return nil, err
	}
	if c.roles, err = in.choose(c, named); err != nil {
		return nil, fmt.Errorf("%s: %w", describeFiles(o.files...), err)
	}
	c.kinds.add(in.clusterScoped...)
	// The suffix keeps the generated ClusterRole from overwriting the one that it came from.
	c.name = strings.TrimSuffix(c.roles[0].name, nameSuffix) + nameSuffix
	var rules []rbacv1.PolicyRule
	for _, id := range c.roles {
		role := in.roles[id]
		if role.AggregationRule != nil && len(role.Rules) == 0 {
			return nil, fmt.Errorf("%s: %s is aggregated, so only a cluster knows its rules: use --clusterrole without --filename", describeFiles(o.files...), id)
		}
		if role.Labels[partLabel] == partNamespaced {
			c.name = id.name
		}
		rules = append(rules, role.Rules...)
	}
	return rules, nil
}

func (o *options) readCluster(ctx context.Context, c *controller, named roleID) ([]rbacv1.PolicyRule, error) {
	if named.name == "" {
		return nil, errors.New("--clusterrole or --role needs a name")
	}
	client, err := o.cluster.client()
	if err != nil {
		return nil, err
	}
	if named.kind == "ClusterRole" {
		role, err := client.RbacV1().ClusterRoles().Get(ctx, named.name, metav1.GetOptions{})
		if err != nil {
			return nil, fmt.Errorf("reading %s: %w", named, err)
		}
		c.roles, c.name, c.existingRole = []roleID{named}, named.name, named.name
		if role.Labels[partLabel] != partNamespaced {
			c.name += "-" + c.subject.slug() // others may use the role, and their bindings must not be overwritten
		}
		return role.Rules, nil
	}
	if named.namespace = c.home; c.home == "" {
		if named.namespace, _, err = o.cluster.flags.ToRawKubeConfigLoader().Namespace(); err != nil {
			return nil, err
		}
	}
	c.roles, c.name = []roleID{named}, named.name+nameSuffix
	role, err := client.RbacV1().Roles(named.namespace).Get(ctx, named.name, metav1.GetOptions{})
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", named, err)
	}
	return role.Rules, nil
}

// discover teaches c the cluster's own cluster-scoped kinds.
func (o *options) discover(c *controller) error {
	client, err := o.cluster.client()
	if err != nil {
		return err
	}
	err = c.kinds.discover(client.Discovery())
	if discovery.IsGroupDiscoveryFailedError(err) {
		c.notef("Kinds in some API groups are taken to be namespaced: %q", err)
		return nil
	}
	return err
}

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/client-go/discovery"

	"github.com/nsinformer/nsinformer/rbacprobe"
	"github.com/nsinformer/nsinformer/rbacprobe/internal/install"
	"github.com/nsinformer/nsinformer/rbacprobe/internal/scopes"
)

var (
	usualVerb    = regexp.MustCompile(`^(\*|[a-z][a-z0-9:_-]*)$`)
	errNoSubject = errors.New("name the controller with --serviceaccount NAMESPACE:NAME: no binding in the input does")
)

// controllers reads the rules, from the files or else from the cluster. It returns the subject that the flags name, else chosen,
// else each that the files bind. If there is none of those, the one controller has no subject. Call nameObjects next.
func (o *options) controllers(ctx context.Context, chosen subject) ([]*controller, *scopes.Table, error) {
	if err := cmp.Or(o.validate(), chosen.validate()); err != nil {
		return nil, nil, err
	}
	chosen = cmp.Or(o.subjectFlag(), chosen)
	read := o.controllersInCluster
	if len(o.files) > 0 {
		read = o.controllersInFiles
	}
	controllers, table, err := read(ctx, chosen)
	if err != nil {
		return nil, nil, err
	}
	for _, c := range controllers {
		if err := cmp.Or(c.subject.validate(), rbacprobe.Validate(c.rules())); err != nil {
			return nil, nil, err
		}
		for _, rule := range c.rules() {
			for _, verb := range rule.Verbs {
				if !usualVerb.MatchString(verb) {
					o.notes.addf("The verb %q looks mistyped. RBAC takes it literally, and so do we.", verb)
				}
			}
		}
	}
	return controllers, table, nil
}

// readInstall reads the files, and notes what it cannot interpret.
func (o *options) readInstall(chosen subject) (*install.Install, error) {
	in, err := install.Read(o.files, o.cmd.InOrStdin(), install.Options{Namespace: o.homeFlag(), Fallback: chosen.home()})
	if err != nil {
		return nil, err
	}
	for _, object := range in.Unread {
		o.notes.addf("%s has a binding nested in it, which is left as it is and not read.", object)
	}
	if err := o.placeResources(in.Scopes); err != nil {
		return nil, err
	}
	// What --cluster-scoped printed before comes without the definitions that it was made from.
	for _, role := range in.Roles {
		if role.Labels[partLabel] == partClusterScoped {
			for _, permission := range in.Scopes.Split(role.Rules, scopes.Usage{}).Unknown {
				if resource := scopes.Resource(permission); resource.Resource != rbacv1.ResourceAll {
					in.Scopes.Add(scopes.Cluster, resource.Group, resource.Resource)
				}
			}
		}
	}
	return in, nil
}

func (o *options) placeResources(table *scopes.Table) error {
	for _, choice := range o.resourceScopes {
		if err := table.Place(choice); err != nil {
			return fmt.Errorf("--resource-scope: %w", err)
		}
	}
	return nil
}

func (o *options) controllersInCluster(ctx context.Context, chosen subject) ([]*controller, *scopes.Table, error) {
	c := &controller{subject: chosen, home: cmp.Or(o.homeFlag(), chosen.home()), bare: true}
	for _, id := range o.namedRoles() {
		if id.Kind == "Role" {
			if id.Namespace = c.home; c.home == "" {
				var err error
				if id.Namespace, _, err = o.cluster.flags.ToRawKubeConfigLoader().Namespace(); err != nil {
					return nil, nil, err
				}
			}
		}
		role, err := o.cluster.role(ctx, id)
		if err != nil {
			return nil, nil, err
		}
		c.roles = append(c.roles, tenantRole{id: id, origin: fromFlag, rules: role.Rules, copied: id.Kind == "Role", generatedFor: generatedFor(role)})
	}
	table := scopes.Builtin()
	return []*controller{c}, table, o.placeResources(table)
}

// discover adds the cluster's own resources to a table.
func (o *options) discover(table *scopes.Table) error {
	client, err := o.cluster.client()
	if err != nil {
		return err
	}
	err = table.Discover(client.Discovery())
	if discovery.IsGroupDiscoveryFailedError(err) {
		o.notes.addf("The scopes of some resources could not be read: %q", err)
		return nil
	}
	return err
}

// withTenantRules returns the controllers that need something in a tenant. If none does, any result
// would say nothing about the tenants, so that is an error, which names the roles that may have been meant.
func (o *options) withTenantRules(controllers []*controller, table *scopes.Table) ([]*controller, error) {
	var found []*controller
	var roles []install.RoleID
	var local []*install.Binding
	for _, c := range controllers {
		if slices.ContainsFunc(c.roles, func(role tenantRole) bool {
			rules := table.OnNamespacedResources(role.rules)
			if o.leaseRole && c.home != "" && role.origin != fromTenantBinding {
				rules = slices.DeleteFunc(rules, isOnLeases)
			}
			return len(rules) > 0 || role.partial
		}) {
			found = append(found, c)
		}
		roles = append(roles, c.roleIDs()...)
		for _, grant := range c.local {
			local = append(local, grant.binding)
		}
	}
	if len(found) > 0 {
		return found, nil
	}
	err := fmt.Errorf("%s: no ClusterRoleBinding grants the controller a role", install.DescribeFiles(o.files...))
	if len(roles) > 0 {
		err = fmt.Errorf("%s: there are no rules for a tenant's objects in %s", cmp.Or(install.DescribeFiles(o.files...), "the cluster"), list(roles))
	}
	if len(local) > 0 {
		err = fmt.Errorf("%w. Its other roles are bound only at home. Name each that it needs in a tenant, among:\n%s", err, roleChoices(local))
	}
	return nil, err
}

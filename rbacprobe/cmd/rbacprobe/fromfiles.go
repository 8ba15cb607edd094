package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nsinformer/nsinformer/rbacprobe/internal/install"
	"github.com/nsinformer/nsinformer/rbacprobe/internal/scopes"
)

func (o *options) controllersInFiles(_ context.Context, chosen subject) ([]*controller, *scopes.Table, error) {
	in, err := o.readInstall(chosen)
	if err != nil {
		return nil, nil, err
	}
	controllers, err := o.controllersIn(in, chosen)
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", install.DescribeFiles(o.files...), err)
	}
	o.noteUnused(in, controllers)
	return controllers, in.Scopes, nil
}

func (o *options) controllersIn(in *install.Install, chosen subject) ([]*controller, error) {
	all := readGrants(in, o.homeFlag())
	named, err := o.findNamedRoles(in, cmp.Or(o.homeFlag(), chosen.home()))
	if err != nil {
		return nil, err
	}
	if len(all) == 0 && len(named) == 0 {
		switch named = in.RoleIDs(); len(named) {
		case 0:
			return nil, errors.New("no ClusterRole or Role found")
		case 1:
		default:
			return nil, fmt.Errorf("no binding says which role is the controller's; choose with --clusterrole or --role, among %s", list(named))
		}
	}

	picked := slices.DeleteFunc(slices.Clone(all), func(g *grants) bool {
		if chosen != "" {
			return g.subject != chosen
		}
		return len(named) > 0 && !slices.ContainsFunc(named, g.has)
	})
	switch {
	case len(picked) > 0:
	case len(named) > 0:
		picked = []*grants{{in: in, subject: chosen}}
	case len(all) > 1:
		return nil, chooseAmong(fmt.Sprintf("nothing is bound to %q", chosen), subjectsIn(all))
	default:
		o.notes.addf("Nothing is bound to %q, so it takes the place of the only subject, %q.", chosen, all[0].subject)
		picked = all
	}

	for _, id := range named {
		if len(picked) > 1 && !slices.ContainsFunc(picked, func(g *grants) bool { return g.has(id) }) {
			return nil, chooseAmong(fmt.Sprintf("no binding says whom %s is for", id), subjectsIn(picked))
		}
	}

	var controllers []*controller
	for _, g := range picked {
		c := &controller{subject: cmp.Or(chosen, g.subject), bare: len(g.all())+len(g.generated) == 0}
		// With several subjects, --namespace cannot be meant to move the Leases of them all.
		if c.home = cmp.Or(c.subject.home(), o.homeFlag()); len(picked) == 1 {
			c.home = cmp.Or(o.homeFlag(), c.home)
		}
		own := named
		if chosen == "" && len(picked) > 1 { // no subject gets a role that the install gives only to another
			own = slices.DeleteFunc(slices.Clone(named), func(id install.RoleID) bool { return !g.has(id) })
		}
		if err := o.assignRoles(c, g, own); err != nil {
			return nil, err
		}
		controllers = append(controllers, c)
	}
	return controllers, nil
}

func (o *options) findNamedRoles(in *install.Install, home string) ([]install.RoleID, error) {
	named := o.namedRoles()
	for i := range named {
		var err error
		if named[i], err = findRole(in, named[i], home); err != nil {
			return nil, err
		}
	}
	return named, nil
}

// isNamed reports whether a flag names a role. A flag does not tell Roles in different namespaces apart.
func isNamed(role install.RoleID, named []install.RoleID) bool {
	return slices.ContainsFunc(named, func(id install.RoleID) bool { return id.Kind == role.Kind && id.Name == role.Name })
}

func subjectsIn(all []*grants) []subject {
	subjects := make([]subject, len(all))
	for i, g := range all {
		subjects[i] = g.subject
	}
	return subjects
}

// assignRoles decides which of a subject's roles are for tenants: the named ones, or else those that its bindings show to be.
func (o *options) assignRoles(c *controller, g *grants, named []install.RoleID) error {
	origins, local := map[install.RoleID]origin{}, g.local
	for _, id := range named {
		origins[id] = fromFlag
	}
	c.carried, c.boundAtHome = map[string][]rbacv1.PolicyRule{}, sets.New[string]()
	for _, binding := range g.generated {
		part := binding.Labels[partLabel]
		if part == partHome && binding.RoleRef.Kind == "ClusterRole" {
			c.boundAtHome.Insert(binding.RoleRef.Name)
			continue
		}
		rules, _ := g.in.Rules(binding.Role())
		c.carried[part] = append(c.carried[part], rules...)
		// What manifests prints for no namespace has the tenants' role, but no binding to it.
		if id := install.ClusterRole(strings.TrimSuffix(binding.Name, "-"+part)); len(named) == 0 && generatedFor(g.in.Roles[id]) != "" {
			origins[id] = fromTenantBinding
		}
	}
	if len(named) > 0 {
		local = slices.Concat(local, slices.DeleteFunc(slices.Clone(g.elsewhere), func(b *install.Binding) bool { return isNamed(b.Role(), named) }))
	} else {
		model, err := g.modelBindings()
		if err != nil {
			return err
		}
		for _, binding := range model {
			origins[binding.Role()] = fromTenantBinding
		}
	}
	for _, binding := range g.clusterWide {
		if len(named) > 0 && !isNamed(binding.Role(), named) {
			o.notes.addf("%s, which %s grants, is left out because no flag names it.", binding.Role(), binding)
			continue
		}
		origins[binding.Role()] = fromClusterBinding
		c.replaces = append(c.replaces, binding)
	}

	for id, origin := range origins {
		definition, defined := g.in.Roles[id]
		if !defined && id.Kind == "Role" {
			return fmt.Errorf("%s is bound but not defined", id)
		}
		rules, complete := g.in.Rules(id)
		c.roles = append(c.roles, tenantRole{
			id: id, origin: origin, rules: rules, partial: !complete, generatedFor: generatedFor(definition),
			copied: defined && complete,
		})
		if !complete && origin == fromClusterBinding {
			c.boundAtHome.Insert(id.Name)
		}
		c.formerNames = append(c.formerNames, formerCopyName(id))
	}
	if len(named) == 0 { // with flags, the bindings for the other roles may be those of another run
		for _, binding := range g.all() {
			c.formerNames = append(c.formerNames, formerCopyName(binding.Role()))
		}
	}
	slices.SortFunc(c.roles, func(a, b tenantRole) int { return cmp.Or(cmp.Compare(a.origin, b.origin), a.id.Compare(b.id)) })
	for _, binding := range local {
		if c.subject != g.subject && g.subject != "" {
			o.notes.addf("%s is left out, because it is for %q.", binding, g.subject)
			continue
		}
		rules, complete := g.in.Rules(binding.Role())
		c.local = append(c.local, localGrant{binding, rules, !complete})
	}
	return nil
}

// noteUnused names the groups and roles in an install that the controllers do not account for.
func (o *options) noteUnused(in *install.Install, controllers []*controller) {
	used := sets.New[install.RoleID]()
	for _, binding := range in.Bindings {
		used.Insert(binding.Role())
		for _, s := range binding.Subjects {
			if s.Kind == rbacv1.GroupKind {
				o.notes.addf("The group %q in %s is left out. Only convert handles groups.", s.Name, binding)
			}
		}
	}
	for _, c := range controllers {
		used.Insert(c.roleIDs()...)
	}
	if unused := slices.DeleteFunc(in.RoleIDs(), used.Has); len(unused) > 0 {
		o.notes.addf("No binding names these roles, so they count only as parts of an aggregated role: %s.", list(unused))
	}
}

package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/nsinformer/nsinformer/rbacprobe/internal/install"
)

// planExtraRights prepares --hold, and returns the objects for --share-leases.
func (c *conversion) planExtraRights() ([]any, error) {
	if !c.hold && c.shareLeases == "" {
		return nil, nil
	}
	forTenants := func(g *grants) []*install.Binding {
		return append(g.clusterWideForTenants(), slices.DeleteFunc(g.all(), func(b *install.Binding) bool { return !c.repeats(b) })...)
	}
	candidates := slices.DeleteFunc(slices.Clone(c.grants), func(g *grants) bool { return len(forTenants(g)) == 0 })
	picked := slices.DeleteFunc(slices.Clone(candidates), func(g *grants) bool { return c.subjectFlag() != "" && g.subject != c.subjectFlag() })
	if len(candidates) == 0 {
		return nil, errors.New("--hold and --share-leases are for a subject with rights in the tenants, and there is none")
	} else if len(picked) != 1 {
		return nil, chooseAmong("--hold and --share-leases are for one subject with rights in the tenants", subjectsIn(candidates))
	}
	g := picked[0]
	if c.hold {
		if err := c.planHold(forTenants(g)); err != nil {
			return nil, fmt.Errorf("--hold: %w", err)
		}
	}
	if c.shareLeases == "" {
		return nil, nil
	}
	name := g.subject.nameFor(forTenants(g)[0].RoleRef.Name) + "-" + partShare
	if c.taken[objectID{"RoleBinding", c.shareLeases, name}] {
		return nil, nil // the input is the output of this command
	}
	return newGrant(partMeta(partShare, c.shareLeases, name), shareRules, g.subject.rbac()), g.subject.validate()
}

// planHold finds the role to extend. A controller holds one binding, so all its rights must come through that one.
func (c *conversion) planHold(bindings []*install.Binding) error {
	const instead = `"rbacprobe manifests --hold" makes a role for it`
	if len(bindings) > 1 {
		return fmt.Errorf("the subject has its rights through several bindings (%s), and can hold only one: %s", list(bindings), instead)
	}
	binding := bindings[0]
	if role, defined := c.in.Roles[binding.Role()]; !defined || role.AggregationRule != nil || binding.RoleRef.Kind != "ClusterRole" {
		return fmt.Errorf("%s is no ClusterRole with its rules in the input, so it cannot be given these: %s", binding.Role(), describe(holdRules(binding.Name)))
	}
	if len(binding.Subjects) > 1 || slices.ContainsFunc(c.in.Bindings, func(b *install.Binding) bool { return b != binding && b.Role() == binding.Role() }) {
		return fmt.Errorf("others have %s too, and would gain the hold's rules: %s", binding.Role(), instead)
	}
	if c.in.IsPart(binding.Role()) {
		return fmt.Errorf("the labels of %s make it part of an aggregated role, which would gain the hold's rules: %s", binding.Role(), instead)
	}
	for _, tenant := range c.tenants {
		taken := c.taken[objectID{"RoleBinding", tenant, binding.Name}] || c.taken[objectID{"RoleBinding", "", binding.Name}] ||
			!binding.ClusterWide() && c.taken[objectID{"ClusterRoleBinding", "", binding.Name}]
		if taken && tenant != binding.Namespace {
			return fmt.Errorf("another binding in %q has the name of %s: %s", tenant, binding, instead)
		}
	}
	c.held, c.heldBinding = binding.Role(), binding.Name
	c.notes.addf("%s has the hold's rules added. The name to give HoldBinding is %q.", c.held, binding.Name)
	return nil
}

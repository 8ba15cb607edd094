package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/component-helpers/auth/rbac/validation"

	"github.com/nsinformer/nsinformer/rbacprobe"
	"github.com/nsinformer/nsinformer/rbacprobe/internal/install"
)

// partLabel is on every generated object. Its values are also the suffixes of their names.
const (
	partLabel         = "nsinformer.io/part"
	partNamespaced    = "namespaced"
	partLeases        = "leases"
	partHome          = "home"
	partShare         = "share"
	partClusterScoped = "cluster-scoped"
)

const (
	// subjectAnnotation is on a generated ClusterRole. It holds the owner, as in rbacprobe.OwnerLabel, that the role was made for.
	subjectAnnotation = "nsinformer.io/generated-for"
	// unknownOwner stands in for it on the roles of the first release.
	unknownOwner = "unknown"
)

func generatedFor(role rbacv1.ClusterRole) string {
	if role.Labels[partLabel] != partNamespaced {
		return ""
	}
	return cmp.Or(role.Annotations[subjectAnnotation], unknownOwner)
}

// nameObjects settles the names of the controllers' objects. forTenants are those of them that need something in a tenant.
func (o *options) nameObjects(controllers, forTenants []*controller) error {
	if (o.name != "" || o.hold || o.shareLeases != "") && len(controllers) > 1 {
		subjects := make([]subject, len(forTenants))
		for i, c := range forTenants {
			subjects[i] = c.subject
		}
		return chooseAmong("--name, --hold and --share-leases are for one subject, and the install has several", subjects)
	}
	for _, c := range controllers {
		if c.subject == "" {
			return errNoSubject
		}
		c.nameBindings(o.name)
		if o.hold && len(c.bindings) > 1 {
			return fmt.Errorf("--hold needs all the rules in one RoleBinding, and %s take several: put their rules in one ClusterRole", list(c.roleIDs()))
		}
		if o.hold && !c.generatesRole() {
			if held, _ := validation.Covers(c.rules(), holdRules(c.name)); !held {
				return fmt.Errorf("--hold cannot change %s, which is bound as it is: give a definition that is not aggregated with --filename, or add to it: %s", list(c.roleIDs()), describe(holdRules(c.name)))
			}
		}
	}
	return nil
}

// nameBindings sets c.name and c.bindings. chosen is the user's choice of name.
func (c *controller) nameBindings(chosen string) {
	add := func(name, role, former string) {
		binding := rbacprobe.Binding{Name: name, Owner: c.subject.owner(), ClusterRole: role, Subjects: []rbacv1.Subject{c.subject.rbac()}}
		if chosen == "" && former != name {
			binding.FormerNames = []string{former}
		}
		c.bindings, c.name = append(c.bindings, binding), cmp.Or(c.name, name)
	}
	if first := slices.IndexFunc(c.roles, func(role tenantRole) bool { return role.copied }); first >= 0 {
		// The suffix keeps these names apart from those of bindings to the role itself.
		base := strings.TrimSuffix(c.roles[first].id.Name, "-"+partNamespaced)
		name, former := c.subject.nameFor(base)+"-"+partNamespaced, formerCopyName(c.roles[first].id)
		for _, role := range c.roles {
			if role.generatedFor == c.subject.owner() {
				name = role.id.Name
			}
			if role.generatedFor != "" {
				former = role.id.Name
			}
		}
		name = cmp.Or(chosen, name)
		add(name, name, former)
	}
	for _, role := range c.roles {
		if role.copied {
			continue
		}
		name, former := c.subject.nameFor(role.id.Name), c.subject.formerNameFor(role.id.Name)
		switch {
		case chosen != "" && len(c.bindings) == 0:
			name = chosen
		case chosen != "":
			name = chosen + "-" + role.id.Name
		case role.generatedFor == c.subject.owner():
			name, former = role.id.Name, role.id.Name
		case role.generatedFor != "":
			former = role.id.Name
		}
		add(name, role.id.Name, former)
	}
	if chosen != "" || len(c.bindings) == 0 {
		return
	}
	former := sets.New(c.formerNames...).Insert(c.bindings[0].FormerNames...)
	for _, binding := range c.bindings {
		former.Delete(binding.Name)
	}
	c.bindings[0].FormerNames = sets.List(former)
}

// formerCopyName returns the default name that the first release gave to a copy of a role, and to its bindings.
func formerCopyName(role install.RoleID) string {
	return strings.TrimSuffix(role.Name, "-"+partNamespaced) + "-" + partNamespaced
}

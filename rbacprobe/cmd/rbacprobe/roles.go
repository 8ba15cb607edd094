package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// A reach is how a role is bound. The roles with the widest reach are the ones that a
// controller uses on its tenants; the others, such as a Role for leader election, stay as they are.
type reach int

const (
	ownRole reach = iota
	sharedRole
	wholeCluster
)

// A grant is one role bound to one subject.
type grant struct {
	binding string
	subject subject
	role    roleID
	reach   reach
}

// grants lists what the files bind to users and service accounts. Objects without a namespace are in home.
func (in *install) grants(home string) []grant {
	var grants []grant
	for _, binding := range in.bindings {
		g := grant{binding: binding.Name, role: newRoleID(binding.RoleRef.Kind, binding.Namespace, binding.RoleRef.Name)}
		switch {
		case binding.Labels[partLabel] == partClusterScoped:
			g.reach = sharedRole // our own output: the rest of its rules are in RoleBindings
		case binding.Kind == "ClusterRoleBinding":
			g.reach = wholeCluster
		case binding.RoleRef.Kind == "ClusterRole" || binding.Labels[partLabel] == partLeases:
			g.reach = sharedRole
		}
		for _, s := range binding.Subjects {
			switch s.Kind {
			case rbacv1.ServiceAccountKind:
				g.subject = serviceAccount(cmp.Or(s.Namespace, binding.Namespace, home), s.Name)
			case rbacv1.UserKind:
				g.subject = subject(s.Name)
			default:
				continue
			}
			grants = append(grants, g)
		}
	}
	return grants
}

// choose picks the controller's roles, and its subject if the flags name none.
func (in *install) choose(c *controller, named roleID) ([]roleID, error) {
	if len(in.roles) == 0 {
		return nil, errors.New("no ClusterRole or Role found")
	}
	grants := in.grants(c.home)
	defined := slices.SortedFunc(maps.Keys(in.roles), compareRoleIDs)
	if named.name != "" || len(grants) == 0 {
		role, err := chooseOne(defined, named, c.home)
		bound := subjects(slices.DeleteFunc(grants, func(g grant) bool { return g.role != role }))
		if c.subject == "" && len(bound) == 1 {
			c.subject = bound[0]
		}
		return []roleID{role}, err
	}

	// A subject that the files do not know takes the place of their only one.
	model, bound := c.subject, subjects(grants)
	if !slices.Contains(bound, model) {
		if len(bound) > 1 {
			var flags []string
			for _, s := range bound {
				flags = append(flags, shell(s.flag()...))
			}
			return nil, fmt.Errorf("roles are bound to several subjects; choose a role with --clusterrole or --role, or one of:\n  %s", strings.Join(flags, "\n  "))
		}
		model = bound[0]
	}
	c.subject = cmp.Or(c.subject, model)
	return in.widest(c, slices.DeleteFunc(grants, func(g grant) bool { return g.subject != model }))
}

// widest returns the roles of one subject that reach furthest, and notes the others.
func (in *install) widest(c *controller, grants []grant) ([]roleID, error) {
	reaches, widest := map[roleID]reach{}, ownRole
	for _, g := range grants {
		reaches[g.role] = max(reaches[g.role], g.reach)
		if _, ok := in.roles[g.role]; ok {
			widest = max(widest, g.reach)
			if g.reach == wholeCluster {
				c.replaces = append(c.replaces, g.binding)
			}
		}
	}
	var chosen []roleID
	for _, id := range slices.SortedFunc(maps.Keys(reaches), compareRoleIDs) {
		switch _, defined := in.roles[id]; {
		case !defined:
			c.notef("%s is bound to the controller but not defined in the files, so its rules are left out.", id)
		case reaches[id] < widest:
			c.notef("%s is bound more narrowly than the controller's other roles, so its rules are left out. Keep it and its binding.", id)
		default:
			chosen = append(chosen, id)
		}
	}
	if len(chosen) == 0 {
		return nil, fmt.Errorf("%s is bound but not defined; choose a role with --clusterrole or --role", grants[0].role)
	}
	return chosen, nil
}

func chooseOne(defined []roleID, named roleID, home string) (roleID, error) {
	matches := slices.DeleteFunc(slices.Clone(defined), func(id roleID) bool {
		return named.name != "" && (id.kind != named.kind || id.name != named.name)
	})
	if inHome := (roleID{named.kind, home, named.name}); slices.Contains(matches, inHome) {
		return inHome, nil
	}
	switch len(matches) {
	case 0:
		return roleID{}, fmt.Errorf("no %s; there is %s", named, listRoles(defined))
	case 1:
		return matches[0], nil
	default:
		return roleID{}, fmt.Errorf("choose with --clusterrole, or --role and --namespace, among %s", listRoles(matches))
	}
}

func subjects(grants []grant) []subject {
	all := sets.New[subject]()
	for _, g := range grants {
		all.Insert(g.subject)
	}
	return sets.List(all)
}

func compareRoleIDs(a, b roleID) int { return strings.Compare(a.String(), b.String()) }

func listRoles(ids []roleID) string {
	names := make([]string, len(ids))
	for i, id := range ids {
		names[i] = id.String()
	}
	return strings.Join(names, ", ")
}

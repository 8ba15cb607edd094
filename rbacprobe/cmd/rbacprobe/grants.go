package main

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nsinformer/nsinformer/rbacprobe"
	"github.com/nsinformer/nsinformer/rbacprobe/internal/install"
	"github.com/nsinformer/nsinformer/rbacprobe/internal/scopes"
)

// grants are the bindings that an install gives one subject, by where they hold. Every command reads an install this way.
type grants struct {
	in      *install.Install
	subject subject
	// clusterWide holds the ClusterRoleBindings.
	clusterWide []*install.Binding
	// local holds the RoleBindings that are plainly not for tenants: see isLocal and onlyVisits.
	local []*install.Binding
	// elsewhere holds the other RoleBindings, which may be in tenants.
	elsewhere []*install.Binding
	// generated holds the bindings that this command made for the subject's home and for cluster-scoped resources.
	generated []*install.Binding
}

// readGrants returns the grants of each user and service account in an install, sorted by subject. home is the user's choice of it.
func readGrants(in *install.Install, home string) []*grants {
	bySubject := map[subject]*grants{}
	for _, binding := range in.Bindings {
		for _, s := range subjectsOf(binding) {
			if bySubject[s] == nil {
				bySubject[s] = &grants{in: in, subject: s}
			}
			g := bySubject[s]
			switch part := binding.Labels[partLabel]; {
			case isGeneratedClusterScoped(in, binding), !binding.ClusterWide() && (part == partLeases || part == partHome):
				g.generated = append(g.generated, binding)
			case binding.ClusterWide():
				g.clusterWide = append(g.clusterWide, binding)
			case g.isLocal(binding, home):
				g.local = append(g.local, binding)
			default:
				g.elsewhere = append(g.elsewhere, binding)
			}
		}
	}
	homes := sets.New[string]()
	for s := range bySubject {
		homes.Insert(s.home())
	}
	for _, g := range bySubject {
		if g.onlyVisits(homes) {
			g.local, g.elsewhere = append(g.local, g.elsewhere...), nil
		}
	}
	return slices.SortedFunc(maps.Values(bySubject), func(a, b *grants) int { return cmp.Compare(a.subject, b.subject) })
}

// subjectsOf returns a binding's users and service accounts, each once.
func subjectsOf(binding *install.Binding) (all []subject) {
	for _, s := range binding.Subjects {
		if user := subjectOf(s); user != "" {
			all = append(all, user)
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// isGeneratedClusterScoped reports whether a binding is what --cluster-scoped printed, and still grants nothing else.
func isGeneratedClusterScoped(in *install.Install, binding *install.Binding) bool {
	if !binding.ClusterWide() || binding.Labels[partLabel] != partClusterScoped {
		return false
	}
	rules, complete := in.Rules(binding.Role())
	return complete && len(in.Scopes.OnNamespacedResources(rules)) == 0
}

// isLocal reports whether a RoleBinding is at home or in a namespace of Kubernetes' own, or grants only Leases and named objects.
func (g *grants) isLocal(binding *install.Binding, home string) bool {
	if slices.Contains([]string{"", home, g.subject.home(), g.in.Namespace}, binding.Namespace) || strings.HasPrefix(binding.Namespace, "kube-") {
		return true
	}
	rules, complete := g.in.Rules(binding.Role())
	return complete && !slices.ContainsFunc(scopes.Permissions(rules), func(permission rbacv1.PolicyRule) bool {
		return !isOnLeases(permission) && len(permission.ResourceNames) == 0
	})
}

// onlyVisits reports whether the bindings in g.elsewhere are all in the home of one other subject, as when
// an install lets a monitoring system into the controller's namespace. What manifests made for a tenant is no visit.
func (g *grants) onlyVisits(homes sets.Set[string]) bool {
	return !slices.ContainsFunc(g.elsewhere, func(b *install.Binding) bool {
		return b.Namespace != g.elsewhere[0].Namespace || !homes.Has(b.Namespace) || b.Labels[partLabel] == partNamespaced
	})
}

// reachesTenants reports whether a binding's role may grant anything on the objects in a namespace.
func reachesTenants(in *install.Install, binding *install.Binding) bool {
	rules, complete := in.Rules(binding.Role())
	return !complete || len(in.Scopes.OnNamespacedResources(rules)) > 0
}

// clusterWideForTenants returns the ClusterRoleBindings that give the subject something in a tenant.
func (g *grants) clusterWideForTenants() []*install.Binding {
	return slices.DeleteFunc(slices.Clone(g.clusterWide), func(b *install.Binding) bool { return !reachesTenants(g.in, b) })
}

// all returns the bindings that are not generated.
func (g *grants) all() []*install.Binding { return slices.Concat(g.clusterWide, g.local, g.elsewhere) }

// has reports whether a binding gives the subject a role that a flag names.
func (g *grants) has(named install.RoleID) bool {
	return slices.ContainsFunc(g.all(), func(b *install.Binding) bool { return isNamed(b.Role(), []install.RoleID{named}) })
}

// modelBindings returns the RoleBindings that show what a tenant should have, as in an install for a fixed list of namespaces.
// That is clear only if no ClusterRoleBinding serves the tenants, and all those namespaces get the same. A Role in just one
// namespace may be meant for that one alone.
func (g *grants) modelBindings() ([]*install.Binding, error) {
	if len(g.elsewhere) == 0 {
		return nil, nil
	}
	byNamespace := map[string][]*install.Binding{}
	for _, binding := range g.elsewhere {
		byNamespace[binding.Namespace] = append(byNamespace[binding.Namespace], binding)
	}
	model := byNamespace[g.elsewhere[0].Namespace]
	isClear := len(g.clusterWideForTenants()) == 0 &&
		(len(byNamespace) > 1 || !slices.ContainsFunc(model, func(b *install.Binding) bool { return b.RoleRef.Kind == "Role" }))
	want := g.content(model)
	for _, bindings := range byNamespace {
		isClear = isClear && reflect.DeepEqual(g.content(bindings), want)
	}
	if !isClear {
		return nil, fmt.Errorf("it is not clear which roles %q needs in a tenant. Name each of them, among:\n%s", g.subject, roleChoices(slices.Concat(g.clusterWide, g.elsewhere)))
	}
	return model, nil
}

// content returns what bindings grant, in a form that can be compared. A role of unknown rules stands for itself.
func (g *grants) content(bindings []*install.Binding) []rbacv1.PolicyRule {
	var all []rbacv1.PolicyRule
	for _, binding := range bindings {
		rules, complete := g.in.Rules(binding.Role())
		if all = append(all, rules...); !complete {
			all = append(all, rbacv1.PolicyRule{Verbs: []string{"unknown"}, NonResourceURLs: []string{binding.Role().String()}})
		}
	}
	return rbacprobe.Compact(all)
}

// roleFlag returns the flag that names a role.
func roleFlag(id install.RoleID) string {
	return shell(flagWords(strings.ToLower(id.Kind), id.Name)...)
}

// roleChoices returns a line for each role that bindings grant, with the flag that names it.
func roleChoices(bindings []*install.Binding) string {
	var lines []string
	seen := map[string]bool{}
	for _, binding := range bindings {
		if flag := roleFlag(binding.Role()); !seen[flag] {
			seen[flag], lines = true, append(lines, fmt.Sprintf("  %s   (bound by %s)", flag, binding))
		}
	}
	return strings.Join(lines, "\n")
}

// findRole returns the role that a flag names. Of several Roles with that name, it takes the one at home, or any if they are alike.
func findRole(in *install.Install, named install.RoleID, home string) (install.RoleID, error) {
	matches := slices.DeleteFunc(in.RoleIDs(), func(id install.RoleID) bool { return id.Kind != named.Kind || id.Name != named.Name })
	if len(matches) == 0 {
		if named.Kind == "ClusterRole" && slices.ContainsFunc(in.Bindings, func(b *install.Binding) bool { return b.Role() == named }) {
			return named, nil // such as "view"
		}
		return named, fmt.Errorf("no %s; there is %s", named, cmp.Or(list(in.RoleIDs()), "no role"))
	}
	if named.Namespace = home; home != "" && slices.Contains(matches, named) {
		return named, nil
	}
	for _, id := range matches {
		if !reflect.DeepEqual(in.Roles[id].Rules, in.Roles[matches[0]].Rules) {
			return named, fmt.Errorf("these differ, so choose one with --namespace: %s", list(matches))
		}
	}
	return matches[0], nil
}

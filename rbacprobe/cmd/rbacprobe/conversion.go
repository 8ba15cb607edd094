package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nsinformer/nsinformer/namespaces"
	"github.com/nsinformer/nsinformer/rbacprobe/internal/install"
	"github.com/nsinformer/nsinformer/rbacprobe/internal/scopes"
)

// A conversion rewrites the bindings of one install.
type conversion struct {
	*options
	in      *install.Install
	tenants []string
	grants  []*grants
	// usages comes from what each subject holds through all of its ClusterRoleBindings.
	usages map[subject]scopes.Usage
	// repeated are the roles whose RoleBindings the user wants in each tenant too.
	repeated []install.RoleID
	// taken holds the roles and bindings that the output has, or will have.
	taken map[objectID]bool
	// repeatedIn holds the grants that repeat has made, and replaced the names of the ClusterRoleBindings that are gone.
	repeatedIn map[string]bool
	replaced   []string
	// held is the ClusterRole that gets holdRules, if any, and heldBinding the binding that those name.
	held        install.RoleID
	heldBinding string
}

type objectID struct{ kind, namespace, name string }

// convert returns the objects of an install, with RoleBindings in place of ClusterRoleBindings.
func convert(o *options, in *install.Install, tenants []string) ([]any, error) {
	c := &conversion{options: o, in: in, tenants: tenants, grants: readGrants(in, o.homeFlag()), taken: map[objectID]bool{}, repeatedIn: map[string]bool{}}
	var err error
	if c.repeated, err = o.findNamedRoles(in, o.homeFlag()); err != nil {
		return nil, err
	}
	c.usages = map[subject]scopes.Usage{}
	for _, g := range c.grants {
		for _, binding := range g.clusterWide {
			rules, _ := in.Rules(binding.Role())
			c.usages[g.subject] = c.usages[g.subject].With(scopes.UsageOf(rules))
		}
	}
	for id := range in.Roles {
		c.taken[objectID{id.Kind, id.Namespace, id.Name}] = true
	}
	for _, binding := range in.Bindings {
		if binding.Bundle != "" {
			return nil, fmt.Errorf("the Operator Lifecycle Manager makes the bindings of %s, so they cannot be converted: choose its namespaces with an OperatorGroup, or print its RBAC with \"rbacprobe manifests\"", binding)
		}
		c.taken[objectID{binding.Kind, binding.Namespace, binding.Name}] = true
	}
	for _, id := range c.repeated {
		if !slices.ContainsFunc(in.Bindings, func(b *install.Binding) bool { return isNamed(b.Role(), []install.RoleID{id}) }) {
			return nil, fmt.Errorf("no binding grants %s, so there is none to repeat in the tenants", id)
		}
	}
	extra, err := c.planExtraRights()
	if err != nil {
		return nil, err
	}

	// The ClusterRoleBindings take their names first. A binding's role cannot change, so no flag may give a name to another.
	made := map[*install.Binding][]any{}
	for _, step := range []struct {
		applies func(*install.Binding) bool
		convert func(*install.Binding) []any
	}{{c.replaces, c.replace}, {c.repeats, c.repeat}} {
		for _, binding := range in.Bindings {
			if !step.applies(binding) {
				continue
			}
			for _, s := range subjectsOf(binding) {
				// In a RoleBinding, a service account without a namespace would mean each tenant's own.
				if err := s.validate(); err != nil {
					return nil, fmt.Errorf("%s: %w", binding, err)
				}
			}
			made[binding] = step.convert(binding)
		}
	}

	objects := []any{}
	for _, object := range in.Objects {
		if object.Binding == nil || !c.replaces(object.Binding) {
			passed, err := c.passThrough(object)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", object, err)
			}
			objects = append(objects, passed)
		}
		objects = append(objects, made[object.Binding]...)
	}
	c.noteWhatStays()
	return append(objects, extra...), nil
}

func (c *conversion) replaces(binding *install.Binding) bool {
	return binding.ClusterWide() && !isGeneratedClusterScoped(c.in, binding)
}

// replace returns what takes the place of a ClusterRoleBinding.
func (c *conversion) replace(binding *install.Binding) (objects []any) {
	subjects := map[string][]rbacv1.Subject{}
	for _, s := range binding.Subjects {
		if home := c.homeOf(s); home != "" {
			subjects[home] = append(subjects[home], s)
		}
	}
	for _, tenant := range c.tenants {
		subjects[tenant] = binding.Subjects
	}
	for _, namespace := range slices.Sorted(maps.Keys(subjects)) {
		objects = append(objects, newBinding(c.metaFor(binding, namespace), "ClusterRole", binding.RoleRef.Name, subjects[namespace]...))
	}
	c.replaced = append(c.replaced, binding.Name)

	rules, complete := c.in.Rules(binding.Role())
	if _, defined := c.in.Roles[binding.Role()]; !complete && defined {
		c.notes.addf("%s: %s is aggregated. The cluster-scoped rules of any parts that are not in the input are left out.", binding, binding.Role())
	} else if !complete {
		c.notes.addf("%s: %s is not in the input, so any cluster-scoped rules of it are left out. Add its definition to have them listed or kept.", binding, binding.Role())
	}
	usage := scopes.UsageOf(rules)
	for _, s := range subjectsOf(binding) {
		usage = usage.With(c.usages[s])
	}
	kept := c.keepClusterScoped(binding.String(), c.in.Scopes.Split(rules, usage))
	if len(kept) > 0 {
		meta := inherit(binding.ObjectMeta, "", c.claim(binding.Name+"-"+partClusterScoped, "", "ClusterRole", "ClusterRoleBinding"))
		// A label that was idle on the binding could aggregate the new role into another.
		role := newRole(meta, kept)
		role.Labels = map[string]string{partLabel: partClusterScoped}
		metav1.SetMetaDataLabel(&meta, partLabel, partClusterScoped)
		objects = append(objects, role, newBinding(meta, "ClusterRole", role.Name, binding.Subjects...))
	}
	return objects
}

// homeOf returns the namespace in which a subject keeps its rights without being a tenant, or "".
func (c *conversion) homeOf(s rbacv1.Subject) string {
	if s.Kind == rbacv1.GroupKind {
		if namespace, ok := strings.CutPrefix(s.Name, "system:serviceaccounts:"); ok && namespaces.ValidateNames(namespace) == nil {
			return namespace
		}
		return ""
	}
	return cmp.Or(subjectOf(s).home(), c.homeFlag())
}

// repeats reports whether the user wants a RoleBinding in each tenant too.
func (c *conversion) repeats(binding *install.Binding) bool {
	return !binding.ClusterWide() && slices.Contains(c.repeated, binding.Role())
}

// repeat returns a RoleBinding's copies for the tenants that lack it, with copies of its Role.
func (c *conversion) repeat(binding *install.Binding) (objects []any) {
	for _, tenant := range c.tenants {
		key := fmt.Sprintf("%s %s %q", tenant, binding.Role(), binding.Subjects)
		if tenant == binding.Namespace || c.repeatedIn[key] {
			continue
		}
		c.repeatedIn[key] = true
		roleName := binding.RoleRef.Name
		if role := c.in.Roles[binding.Role()]; binding.RoleRef.Kind == "Role" {
			roleName = c.claim(role.Name, tenant, "Role")
			objects = append(objects, newRole(inherit(role.ObjectMeta, tenant, roleName), role.Rules))
		}
		objects = append(objects, newBinding(c.metaFor(binding, tenant), binding.RoleRef.Kind, roleName, binding.Subjects...))
	}
	return objects
}

// metaFor returns the metadata of a binding's counterpart in a namespace. It keeps the name unless that is taken there.
func (c *conversion) metaFor(binding *install.Binding, namespace string) metav1.ObjectMeta {
	name := c.claim(binding.Name, namespace, "RoleBinding")
	if name != binding.Name {
		c.notes.addf("%s is called %q in namespaces that have a RoleBinding of its name already.", binding, name)
	}
	return inherit(binding.ObjectMeta, namespace, name)
}

// claim returns a name that is free for the given kinds in a namespace, and takes it. It is the wanted name if possible.
func (c *conversion) claim(name, namespace string, kinds ...string) string {
	// An object whose namespace is not known may end up in any.
	for slices.ContainsFunc(kinds, func(kind string) bool {
		return c.taken[objectID{kind, namespace, name}] || c.taken[objectID{kind, "", name}]
	}) {
		name += "-converted"
	}
	for _, kind := range kinds {
		c.taken[objectID{kind, namespace, name}] = true
	}
	return name
}

// inherit returns metadata for an object made from another. It leaves out the annotations by which tools tell objects apart.
func inherit(from metav1.ObjectMeta, namespace, name string) metav1.ObjectMeta {
	meta := metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: maps.Clone(from.Labels), Annotations: maps.Clone(from.Annotations), OwnerReferences: from.OwnerReferences}
	maps.DeleteFunc(meta.Annotations, func(key, _ string) bool {
		return strings.HasPrefix(key, "internal.config.kubernetes.io/") || slices.Contains([]string{
			"config.k8s.io/id", "kustomize.config.k8s.io/id", "config.kubernetes.io/index", "config.kubernetes.io/path", corev1.LastAppliedConfigAnnotation,
		}, key)
	})
	return meta
}

// noteWhatStays names the grants that the conversion does not carry to the tenants, and what is left to do.
func (c *conversion) noteWhatStays() {
	for _, g := range c.grants {
		stay := slices.DeleteFunc(slices.Concat(g.local, g.elsewhere), c.repeats)
		if len(stay) > 0 && len(stay) == len(g.local)+len(g.elsewhere) && len(g.clusterWideForTenants()) == 0 {
			flags := sets.New[string]()
			for _, binding := range stay {
				flags.Insert(roleFlag(binding.Role()))
			}
			c.notes.addf("%q has no right in the tenants, before or after: only RoleBindings give it namespaced rules. If it needs some there, choose among: %s.", g.subject, strings.Join(sets.List(flags), " "))
		}
		for _, binding := range stay {
			if binding.Namespace != g.subject.home() && !slices.Contains(c.tenants, binding.Namespace) {
				c.notes.addf("%s stays, although it is neither at home nor in a tenant.", binding)
			}
		}
	}
	if len(c.replaced) > 0 {
		c.notes.addf("If the install is in the cluster already, kubectl apply leaves its old bindings. Remove them: %s",
			c.cluster.kubectl("delete", slices.Concat([]string{"clusterrolebinding", "--ignore-not-found", "--"}, c.replaced)...))
	} else if len(c.repeated) == 0 {
		c.notes.addf("The input has no ClusterRoleBinding to convert.")
	}
}

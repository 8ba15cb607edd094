package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/pager"
	"k8s.io/component-helpers/auth/rbac/validation"

	"github.com/nsinformer/nsinformer/rbacprobe"
	"github.com/nsinformer/nsinformer/rbacprobe/internal/install"
	"github.com/nsinformer/nsinformer/rbacprobe/internal/scopes"
)

// findStrays describes the RoleBindings outside the selection that grant a controller its role, and that bind will not prune.
func (b *bindCommand) findStrays(ctx context.Context, selected []string) (strays []string, _ error) {
	tenants := sets.New(selected...)
	generated := map[string][]rbacv1.PolicyRule{}
	// generatedRules returns the rules of a role that manifests made. A role that we may not read is known only by its name.
	generatedRules := func(name string) []rbacv1.PolicyRule {
		if _, ok := generated[name]; !ok {
			role, _ := b.cluster.role(ctx, install.ClusterRole(name))
			if generated[name] = nil; generatedFor(role) != "" {
				generated[name] = role.Rules
			}
		}
		return generated[name]
	}
	err := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return b.client.RbacV1().RoleBindings(metav1.NamespaceAll).List(ctx, options)
	}).EachListItem(ctx, metav1.ListOptions{}, func(object runtime.Object) error {
		binding := object.(*rbacv1.RoleBinding)
		if tenants.Has(binding.Namespace) || binding.RoleRef.Kind != "ClusterRole" ||
			slices.ContainsFunc(b.bindings, func(ours rbacprobe.Binding) bool { return ours.Manages(binding) }) {
			return nil
		}
		for _, c := range b.forTenants {
			if c.isGrantedBy(binding) && c.isItsRole(binding.RoleRef.Name, generatedRules) {
				strays = append(strays, fmt.Sprintf("%s is not selected, but RoleBinding %q there grants %q ClusterRole %q, and is not this command's to prune. To remove it:\n  %s",
					binding.Namespace, binding.Name, c.subject, binding.RoleRef.Name, b.cluster.kubectl("delete", "rolebinding", "--namespace="+binding.Namespace, "--", binding.Name)))
			}
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("looking for other RoleBindings outside the selection: %w", err)
	}
	return strays, nil
}

// isGrantedBy reports whether a binding names the controller. The install's own bindings, at home or elsewhere, do not count.
func (c *controller) isGrantedBy(binding *rbacv1.RoleBinding) bool {
	forTenant := binding.Labels[rbacprobe.OwnerLabel] != "" || binding.Labels[partLabel] == partNamespaced
	if binding.Namespace == c.home && !forTenant || slices.ContainsFunc(c.local, func(grant localGrant) bool {
		return grant.binding.Namespace == binding.Namespace && grant.binding.Name == binding.Name
	}) {
		return false
	}
	return slices.ContainsFunc(binding.Subjects, func(s rbacv1.Subject) bool {
		s.Namespace = cmp.Or(s.Namespace, binding.Namespace)
		return subjectOf(s) == c.subject
	})
}

// isItsRole reports whether a ClusterRole is one of the controller's, or was generated under another name and has some of its rules.
func (c *controller) isItsRole(name string, generatedRules func(string) []rbacv1.PolicyRule) bool {
	if slices.Contains(c.roleIDs(), install.ClusterRole(name)) ||
		slices.ContainsFunc(c.bindings, func(b rbacprobe.Binding) bool { return b.ClusterRole == name || slices.Contains(b.FormerNames, name) }) {
		return true
	}
	rules := scopes.Permissions(generatedRules(name))
	_, others := validation.Covers(c.rules(), rules)
	return len(others) < len(rules)
}

func (b *bindCommand) printStrays(strays []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, stray := range strays {
		fmt.Fprintln(b.cmd.ErrOrStderr(), "warning:", stray)
	}
}

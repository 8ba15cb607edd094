package rbacprobe

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"
)

// OwnerLabel holds [Binding.Owner] on each RoleBinding that [Bind] makes.
const OwnerLabel = "nsinformer.io/binding-owner"

// A Binding describes the RoleBinding that each selected namespace should have. Every field but FormerNames is required.
type Binding struct {
	// Name is the name of the RoleBindings.
	Name string
	// Owner is a label value. Bind changes only RoleBindings that have both this Name and this Owner,
	// so callers that select different namespaces must differ in one of them.
	Owner string
	// ClusterRole is the name of the role to bind.
	ClusterRole string
	// Subjects get the role.
	Subjects []rbacv1.Subject
	// FormerNames are names under which the same Owner made these bindings before. Bind prunes such a binding where the
	// namespace is not selected. Elsewhere it prunes it once the new one is in place, unless a finalizer holds it.
	FormerNames []string
}

// bridge returns the binding that grants the role while the RoleBinding called Name is deleted and made again.
func (b Binding) bridge() Binding {
	b.Name += "-rbacprobe-bridge"
	return b
}

// supersedes reports whether existing is ours, under a name that is not meant to last.
func (b Binding) supersedes(existing *rbacv1.RoleBinding) bool {
	return b.owns(existing) && existing.Name != b.Name && (existing.Name == b.bridge().Name || slices.Contains(b.FormerNames, existing.Name))
}

// Manages reports whether [Bind] would prune existing if its namespace were not selected.
func (b Binding) Manages(existing *rbacv1.RoleBinding) bool {
	return b.owns(existing) && existing.Name == b.Name || b.supersedes(existing)
}

func (b Binding) validate() error {
	if b.Name == "" || b.Owner == "" || b.ClusterRole == "" || len(b.Subjects) == 0 {
		return errors.New("a Binding needs a Name, an Owner, a ClusterRole and Subjects")
	}
	if faults := rest.IsValidPathSegmentName(b.Name); len(faults) > 0 {
		return fmt.Errorf("invalid binding name %q: %s", b.Name, strings.Join(faults, "; "))
	}
	if faults := validation.IsValidLabelValue(b.Owner); len(faults) > 0 {
		return fmt.Errorf("invalid binding owner %q: %s", b.Owner, strings.Join(faults, "; "))
	}
	return nil
}

func (b Binding) in(namespace string) *rbacv1.RoleBinding {
	return &rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: b.Name, Labels: map[string]string{OwnerLabel: b.Owner}},
		RoleRef:    b.roleRef(),
		Subjects:   b.Subjects,
	}
}

func (b Binding) roleRef() rbacv1.RoleRef {
	return rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: b.ClusterRole}
}

func (b Binding) owns(existing *rbacv1.RoleBinding) bool {
	return existing.Labels[OwnerLabel] == b.Owner
}

// metBy reports whether existing grants the role to exactly these subjects.
func (b Binding) metBy(existing *rbacv1.RoleBinding) bool {
	return existing.RoleRef == b.roleRef() && slices.EqualFunc(existing.Subjects, b.Subjects, func(x, y rbacv1.Subject) bool {
		x.APIGroup = y.APIGroup // the server fills it in from the kind
		return x == y
	})
}

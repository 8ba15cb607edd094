package install

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// addBundle reads the permissions in a ClusterServiceVersion of the Operator Lifecycle Manager. That grants both
// lists at home and in every namespace that the operator watches, so each service account's rules stand as one cluster-wide role.
func (in *Install) addBundle(object *Object) error {
	type permissions []struct {
		ServiceAccountName string
		Rules              json.RawMessage
	}
	var bundle struct {
		Spec struct {
			Install struct {
				Spec struct{ Permissions, ClusterPermissions permissions }
			}
		}
	}
	if err := json.Unmarshal(object.JSON, &bundle); err != nil {
		return err
	}
	namespace := object.Namespace
	if namespace == "placeholder" { // what the Operator SDK writes
		namespace = ""
	}
	spec := bundle.Spec.Install.Spec
	rules := map[string][]rbacv1.PolicyRule{}
	for _, entry := range append(spec.Permissions, spec.ClusterPermissions...) {
		var more []rbacv1.PolicyRule
		if entry.Rules != nil {
			if err := decodeStrictly(entry.Rules, &more); err != nil {
				return err
			}
		}
		rules[entry.ServiceAccountName] = append(rules[entry.ServiceAccountName], more...)
	}
	for _, account := range slices.Sorted(maps.Keys(rules)) {
		// The name has no version in it, so that the names made from it outlast an upgrade.
		meta := metav1.ObjectMeta{Name: account + "-bundle"}
		err := cmp.Or(
			in.addRole("ClusterRole", rbacv1.ClusterRole{ObjectMeta: meta, Rules: rules[account]}),
			in.addBinding("ClusterRoleBinding", &Binding{Bundle: object.Name, RoleBinding: rbacv1.RoleBinding{
				ObjectMeta: meta,
				RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: meta.Name},
				Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: namespace, Name: account}},
			}}))
		if err != nil {
			return err
		}
	}
	return nil
}

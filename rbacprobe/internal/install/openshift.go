package install

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// OpenShift has roles and bindings of its own, which it stores as Kubernetes' kinds of the same names.

func (in *Install) addOpenShiftRole(object *Object) error {
	var role struct {
		rbacv1.ClusterRole `json:",inline"`
		Rules              []struct {
			rbacv1.PolicyRule     `json:",inline"`
			AttributeRestrictions *struct{} `json:"attributeRestrictions"` // exports have it as null
		} `json:"rules"`
	}
	if err := decodeStrictly(object.JSON, &role); err != nil {
		return err
	}
	for _, rule := range role.Rules {
		if len(rule.APIGroups) == 0 && len(rule.Resources) > 0 {
			rule.APIGroups = []string{""}
		}
		role.ClusterRole.Rules = append(role.ClusterRole.Rules, rule.PolicyRule)
	}
	return in.addRole(object.Kind, role.ClusterRole)
}

func (in *Install) addOpenShiftBinding(object *Object) error {
	var binding struct {
		metav1.TypeMeta `json:",inline"`
		Metadata        metav1.ObjectMeta        `json:"metadata"`
		RoleRef         corev1.ObjectReference   `json:"roleRef"`
		Subjects        []corev1.ObjectReference `json:"subjects"`
		UserNames       []string                 `json:"userNames"`
		GroupNames      []string                 `json:"groupNames"`
	}
	if err := decodeStrictly(object.JSON, &binding); err != nil {
		return err
	}
	b := &Binding{RoleBinding: rbacv1.RoleBinding{
		ObjectMeta: binding.Metadata,
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: binding.RoleRef.Name},
	}}
	if binding.RoleRef.Namespace != "" {
		b.RoleRef.Kind = "Role"
	}
	for _, name := range binding.UserNames {
		b.Subjects = append(b.Subjects, rbacv1.Subject{Kind: rbacv1.UserKind, Name: name})
	}
	for _, name := range binding.GroupNames {
		b.Subjects = append(b.Subjects, rbacv1.Subject{Kind: rbacv1.GroupKind, Name: name})
	}
	if binding.UserNames == nil && binding.GroupNames == nil { // either list overrides the subjects
		for _, s := range binding.Subjects {
			b.Subjects = append(b.Subjects, rbacv1.Subject{Kind: strings.TrimPrefix(s.Kind, "System"), Namespace: s.Namespace, Name: s.Name})
		}
	}
	object.Binding = b
	return in.addBinding(object.Kind, b)
}

package main

import (
	"bytes"
	"encoding/json"
	"io"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/nsinformer/nsinformer/rbacprobe"
	"github.com/nsinformer/nsinformer/rbacprobe/internal/install"
)

// newRole returns a Role or, without a namespace, a ClusterRole.
func newRole(meta metav1.ObjectMeta, rules []rbacv1.PolicyRule) rbacv1.Role {
	return rbacv1.Role{TypeMeta: typeMeta("Role", meta.Namespace), ObjectMeta: meta, Rules: append([]rbacv1.PolicyRule{}, rbacprobe.Compact(rules)...)}
}

// newBinding returns a RoleBinding or, without a namespace, a ClusterRoleBinding.
func newBinding(meta metav1.ObjectMeta, roleKind, roleName string, subjects ...rbacv1.Subject) rbacv1.RoleBinding {
	return rbacv1.RoleBinding{
		TypeMeta:   typeMeta("RoleBinding", meta.Namespace),
		ObjectMeta: meta,
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: roleKind, Name: roleName},
		Subjects:   subjects,
	}
}

// newGrant returns a role and a binding to it, which share their metadata.
func newGrant(meta metav1.ObjectMeta, rules []rbacv1.PolicyRule, subjects ...rbacv1.Subject) []any {
	role := newRole(meta, rules)
	return []any{role, newBinding(meta, role.Kind, role.Name, subjects...)}
}

func typeMeta(kind, namespace string) metav1.TypeMeta {
	if namespace == metav1.NamespaceAll {
		kind = "Cluster" + kind
	}
	return metav1.TypeMeta{APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: kind}
}

func partMeta(part, namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{partLabel: part}}
}

// An unchanged object is printed as it was read, with its comments.
type unchanged struct{ install.Object }

func (u unchanged) MarshalJSON() ([]byte, error) { return u.JSON, nil }

// printObjects prints the notes on standard error, and the objects as "json" or "yaml". YAML also has the notes as comments.
func (o *options) printObjects(format string, objects []any) error {
	o.notes.print(o.cmd.ErrOrStderr(), "note: ")
	if format == "json" {
		return printJSON(o.cmd.OutOrStdout(), objectList{metav1.TypeMeta{APIVersion: "v1", Kind: "List"}, objects})
	}
	var out bytes.Buffer // so that an error leaves nothing half-printed for kubectl to apply
	for i, object := range objects {
		out.WriteString("---\n")
		if i == 0 {
			o.notes.print(&out, "# ")
		}
		if u, ok := object.(unchanged); ok && u.YAML != nil {
			out.Write(u.YAML)
			continue
		}
		document, err := yaml.Marshal(object)
		if err != nil {
			return err
		}
		out.Write(document)
	}
	_, err := out.WriteTo(o.cmd.OutOrStdout())
	return err
}

type objectList struct {
	metav1.TypeMeta `json:",inline"`
	Items           []any `json:"items"`
}

func printJSON(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

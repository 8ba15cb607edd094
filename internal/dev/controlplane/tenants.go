package controlplane

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// CreateNamespace creates a namespace.
func (p *Plane) CreateNamespace(ctx context.Context, name string) error {
	_, err := p.Admin.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
	return err
}

// CreateRole creates a ClusterRole, which grants nothing until it is bound.
func (p *Plane) CreateRole(ctx context.Context, name string, rules ...rbacv1.PolicyRule) error {
	_, err := p.Admin.RbacV1().ClusterRoles().Create(ctx, &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: name}, Rules: rules}, metav1.CreateOptions{})
	return err
}

// Bind gives user a ClusterRole in one namespace, through a RoleBinding named like the role.
func (p *Plane) Bind(ctx context.Context, namespace, role, user string) error {
	_, err := p.Admin.RbacV1().RoleBindings(namespace).Create(ctx, &rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: role},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: role},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: user}},
	}, metav1.CreateOptions{})
	return err
}

// Unbind deletes the RoleBinding that Bind made.
func (p *Plane) Unbind(ctx context.Context, namespace, role string) error {
	return p.Admin.RbacV1().RoleBindings(namespace).Delete(ctx, role, metav1.DeleteOptions{})
}

package rbacprobe

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// reconcile returns an Outcome without an Action if the namespace is none of our business.
// Where it is not wanted, the existing binding must be ours.
func (b *binder) reconcile(ctx context.Context, namespace string, wanted bool, existing *rbacv1.RoleBinding) Outcome {
	var action Action
	var err error
	switch {
	case wanted && existing != nil && existing.DeletionTimestamp != nil:
		return Outcome{namespace, Skipped, held(existing)} // its removal wakes a watch
	case wanted:
		action, err = b.apply(ctx, namespace, existing)
	// The source is asked again because it may have failed, or changed its mind, during the pass.
	case !b.selected.Excludes(namespace):
	case existing.DeletionTimestamp != nil:
		return Outcome{namespace, Skipped, held(existing)}
	default:
		action, err = Pruned, b.delete(ctx, existing)
	}
	switch {
	case apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		return Outcome{namespace, Skipped, errors.New("the namespace is being deleted")}
	case err != nil:
		return Outcome{namespace, Failed, fmt.Errorf("RoleBinding %s/%s: %w", namespace, b.binding.Name, err)}
	}
	return Outcome{namespace, action, nil}
}

func (b *binder) apply(ctx context.Context, namespace string, existing *rbacv1.RoleBinding) (Action, error) {
	switch {
	case existing == nil:
		return Created, b.create(ctx, namespace)
	case b.binding.metBy(existing):
		return Unchanged, nil
	case !b.binding.owns(existing):
		return Failed, fmt.Errorf("it has another role or other subjects, and lacks the label %s=%s: delete it, or bind under another name", OwnerLabel, b.binding.Owner)
	case existing.RoleRef == b.binding.roleRef():
		existing.Subjects = b.binding.Subjects
		_, err := b.client.RbacV1().RoleBindings(namespace).Update(ctx, existing, metav1.UpdateOptions{DryRun: b.dryRun})
		return Configured, err
	default:
		return Configured, b.replace(ctx, existing)
	}
}

// replace changes the role, which an update cannot.
func (b *binder) replace(ctx context.Context, existing *rbacv1.RoleBinding) error {
	// A trial passes authorization and admission before it meets the old binding,
	// so a role that we may not bind does not cost the subjects the one they have.
	_, err := b.client.RbacV1().RoleBindings(existing.Namespace).Create(ctx, b.binding.in(existing.Namespace), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return err
	}
	if err := b.delete(ctx, existing); err != nil || b.dryRun != nil {
		return err
	}
	return b.create(ctx, existing.Namespace)
}

func (b *binder) create(ctx context.Context, namespace string) error {
	_, err := b.client.RbacV1().RoleBindings(namespace).Create(ctx, b.binding.in(namespace), metav1.CreateOptions{DryRun: b.dryRun})
	return err
}

func (b *binder) delete(ctx context.Context, existing *rbacv1.RoleBinding) error {
	// Someone may have replaced the binding, or taken our label off it, since we listed it.
	err := b.client.RbacV1().RoleBindings(existing.Namespace).Delete(ctx, existing.Name, metav1.DeleteOptions{
		DryRun:        b.dryRun,
		Preconditions: &metav1.Preconditions{UID: &existing.UID, ResourceVersion: &existing.ResourceVersion},
	})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

func held(binding *rbacv1.RoleBinding) error {
	return fmt.Errorf("it is deleted, but grants its role until the finalizers %q are removed", binding.Finalizers)
}

package rbacprobe

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A heldError says that a deleted binding is still there.
type heldError struct{ finalizers []string }

func (e heldError) Error() string {
	return fmt.Sprintf("it is deleted, but grants its role until the finalizers %q are removed", e.finalizers)
}

// note records what came of an action on one binding.
func (t *tenant) note(name string, action Action, err error) {
	outcome := Outcome{Namespace: t.namespace, Name: name, Action: action}
	switch {
	case errors.As(err, &heldError{}):
		outcome.Action, outcome.Err = Skipped, err
	case apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		outcome.Action, outcome.Err = Skipped, errors.New("the namespace is being deleted")
	case err != nil:
		outcome.Action, outcome.Err = Failed, fmt.Errorf("RoleBinding %s/%s: %w", t.namespace, name, err)
	}
	t.outcomes = append(t.outcomes, outcome)
}

// grant gives a selected namespace its binding.
func (b *binder) grant(ctx context.Context, t *tenant) {
	action, err := b.apply(ctx, t)
	b.finish(ctx, t, action, err)
}

// resume carries on with a replacement that a finalizer has held up.
func (b *binder) resume(ctx context.Context, t *tenant) {
	t.outcomes = nil
	b.finish(ctx, t, Configured, b.recreate(ctx, t))
}

// finish records the outcome and, if the binding is in place, deletes the ones that it supersedes.
func (b *binder) finish(ctx context.Context, t *tenant, action Action, err error) {
	t.note(b.binding.Name, action, err)
	if err != nil {
		return
	}
	for _, old := range t.superseded {
		// A controller that holds a binding knows it by name, and would not hold the new one.
		if len(old.Finalizers) > 0 {
			continue
		}
		if err := b.delete(ctx, old); err != nil || old.Name != b.binding.bridge().Name {
			t.note(old.Name, Pruned, err)
		}
	}
}

// revoke deletes our bindings in a namespace that is not selected.
func (b *binder) revoke(ctx context.Context, t *tenant) {
	for _, binding := range t.ours(b.binding) {
		switch {
		// The source is asked again because it may have failed, or changed its mind, during the pass.
		case !b.selected.Excludes(t.namespace):
		case binding.DeletionTimestamp != nil:
			t.note(binding.Name, Skipped, heldError{binding.Finalizers})
		default:
			t.note(binding.Name, Pruned, b.delete(ctx, binding))
		}
	}
}

func (b *binder) apply(ctx context.Context, t *tenant) (Action, error) {
	switch existing := t.current; {
	case existing == nil:
		return Created, b.create(ctx, t)
	case b.binding.owns(existing) && (existing.RoleRef != b.binding.roleRef() || existing.DeletionTimestamp != nil):
		return Configured, b.replace(ctx, t)
	case existing.DeletionTimestamp != nil:
		return Skipped, heldError{existing.Finalizers} // its removal wakes a watch
	case b.binding.metBy(existing):
		return Unchanged, nil
	case !b.binding.owns(existing):
		return Failed, fmt.Errorf("it has another role or other subjects, and lacks the label %s=%s: delete it, or bind under another name", OwnerLabel, b.binding.Owner)
	default:
		existing.Subjects = b.binding.Subjects
		_, err := b.client.RbacV1().RoleBindings(t.namespace).Update(ctx, existing, metav1.UpdateOptions{DryRun: b.dryRun})
		return Configured, err
	}
}

// replace changes the role or undoes a deletion, which an update cannot. The bridge comes first: a role that we may not bind then
// costs the subjects nothing, and they keep their rights however long a finalizer delays the rest, even if we stop.
func (b *binder) replace(ctx context.Context, t *tenant) error {
	if err := b.buildBridge(ctx, t); err != nil {
		return err
	}
	if t.current.DeletionTimestamp == nil {
		if err := b.delete(ctx, t.current); err != nil {
			return err
		}
	}
	if b.dryRun != nil {
		return nil
	}
	return b.recreate(ctx, t)
}

func (b *binder) buildBridge(ctx context.Context, t *tenant) error {
	bridge := b.binding.bridge()
	if i := slices.IndexFunc(t.superseded, func(old *rbacv1.RoleBinding) bool { return old.Name == bridge.Name }); i >= 0 {
		if bridge.metBy(t.superseded[i]) {
			return nil
		}
		// It is left from an earlier change of role. The current binding grants its own role meanwhile.
		if err := b.delete(ctx, t.superseded[i]); err != nil || b.dryRun != nil {
			return err
		}
		t.superseded = slices.Delete(t.superseded, i, i+1)
	}
	created, err := b.client.RbacV1().RoleBindings(t.namespace).Create(ctx, bridge.in(t.namespace), metav1.CreateOptions{DryRun: b.dryRun})
	if err == nil && b.dryRun == nil {
		t.superseded = append(t.superseded, created)
	}
	return err
}

// recreate makes the binding again, unless finalizers still hold the deleted one.
func (b *binder) recreate(ctx context.Context, t *tenant) error {
	finalizers := t.current.Finalizers
	err := b.create(ctx, t)
	if t.replacing = apierrors.IsAlreadyExists(err) && len(finalizers) > 0; t.replacing {
		return fmt.Errorf("%w; %s grants the role until bind can make this one again", heldError{finalizers}, b.binding.bridge().Name)
	}
	return err
}

func (b *binder) create(ctx context.Context, t *tenant) error {
	created, err := b.client.RbacV1().RoleBindings(t.namespace).Create(ctx, b.binding.in(t.namespace), metav1.CreateOptions{DryRun: b.dryRun})
	if err == nil {
		t.current = created
	}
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

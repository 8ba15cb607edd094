package controller

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nsinformer/nsinformer/examples/rollouts/apis/rollouts/v1alpha1"
)

// applyService points the canary Service at the current template, or after an abort at the stable one.
func (c *Controller) applyService(ctx context.Context, rollout *v1alpha1.Rollout, confirm func() error) error {
	name := rollout.Spec.CanaryService
	if name == "" {
		return nil
	}
	// The listers and the client reach every tenant, so the namespace must never come from the spec.
	service, err := c.services.Services(rollout.Namespace).Get(name)
	if apierrors.IsNotFound(err) {
		return fmt.Errorf("namespace %s has no Service %s", rollout.Namespace, name)
	}
	if err != nil {
		return err
	}
	if service.Spec.Selector[v1alpha1.RolloutLabel] != rollout.Name {
		return fmt.Errorf("the selector of Service %s lacks %s=%s", name, v1alpha1.RolloutLabel, rollout.Name)
	}

	template := rollout.Status.Current
	if rollout.Status.Aborted {
		template = rollout.Status.Stable
	}
	if service.Spec.Selector[v1alpha1.HashLabel] == template {
		return nil
	}
	if err := confirm(); err != nil {
		return err
	}
	service = service.DeepCopy()
	service.Spec.Selector[v1alpha1.HashLabel] = template
	_, err = c.kube.CoreV1().Services(rollout.Namespace).Update(ctx, service, metav1.UpdateOptions{})
	return err
}

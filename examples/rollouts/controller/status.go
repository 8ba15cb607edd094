package controller

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nsinformer/nsinformer/examples/rollouts/apis/rollouts/v1alpha1"
)

// summarize fills in the part of the status that follows from the position.
func summarize(rollout *v1alpha1.Rollout, sets replicaSets) {
	status := &rollout.Status
	status.ObservedGeneration, status.Weight, status.AvailableReplicas = rollout.Generation, weight(rollout), sets.available()

	var doing string
	switch step := currentStep(rollout); {
	case status.Aborted:
		status.Phase, doing = v1alpha1.PhaseAborted, "is aborted"
	case status.Current == status.Stable && sets.only(status.Stable):
		status.Phase, doing = v1alpha1.PhaseComplete, "is stable"
	case step == nil || step.Pause == nil:
		status.Phase, doing = v1alpha1.PhaseProgressing, fmt.Sprintf("is moving to %d%%", status.Weight)
	case step.Pause.Seconds != nil:
		status.Phase, doing = v1alpha1.PhasePaused, fmt.Sprintf("pauses at step %d for %ds", status.Step, *step.Pause.Seconds)
	default:
		status.Phase, doing = v1alpha1.PhasePaused, fmt.Sprintf("pauses at step %d until promoted", status.Step)
	}
	setCondition(rollout, v1alpha1.ConditionComplete, status.Phase == v1alpha1.PhaseComplete,
		string(status.Phase), fmt.Sprintf("revision %d %s", status.Revision, doing))
	setCondition(rollout, v1alpha1.ConditionAvailable, status.AvailableReplicas >= *rollout.Spec.Replicas,
		"PodsCounted", fmt.Sprintf("%d Pods are available, of %d wanted", status.AvailableReplicas, *rollout.Spec.Replicas))
}

func setApplied(rollout *v1alpha1.Rollout, fault error) {
	if fault != nil {
		setCondition(rollout, v1alpha1.ConditionApplied, false, "ApplyFailed", fmt.Sprintf("%.1000s", fault))
	} else {
		setCondition(rollout, v1alpha1.ConditionApplied, true, "Applied", "")
	}
}

func setCondition(rollout *v1alpha1.Rollout, kind string, holds bool, reason, message string) {
	condition := metav1.Condition{Type: kind, Status: metav1.ConditionFalse, Reason: reason, Message: message, ObservedGeneration: rollout.Generation}
	if holds {
		condition.Status = metav1.ConditionTrue
	}
	meta.SetStatusCondition(&rollout.Status.Conditions, condition)
}

// updateStatus writes next's status if it differs, and only then records Events, so none tells of a lost write.
func (c *Controller) updateStatus(ctx context.Context, cached, next *v1alpha1.Rollout) error {
	if equality.Semantic.DeepEqual(cached.Status, next.Status) {
		return nil
	}
	if _, err := c.client.RolloutsV1alpha1().Rollouts(next.Namespace).UpdateStatus(ctx, next, metav1.UpdateOptions{}); err != nil {
		return err
	}
	for _, condition := range next.Status.Conditions {
		before := meta.FindStatusCondition(cached.Status.Conditions, condition.Type)
		switch {
		case before != nil && before.Message == condition.Message:
		case condition.Type == v1alpha1.ConditionComplete:
			c.recorder.Event(next, corev1.EventTypeNormal, condition.Reason, condition.Message)
		case condition.Type == v1alpha1.ConditionApplied && condition.Status == metav1.ConditionFalse:
			c.recorder.Event(next, corev1.EventTypeWarning, condition.Reason, condition.Message)
		}
	}
	return nil
}

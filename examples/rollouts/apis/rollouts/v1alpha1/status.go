package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// A Phase sums up a Rollout in one word.
//
// +kubebuilder:validation:Enum=Progressing;Paused;Aborted;Complete
type Phase string

// The phases of a Rollout.
const (
	PhaseProgressing Phase = "Progressing"
	PhasePaused      Phase = "Paused"
	PhaseAborted     Phase = "Aborted"
	PhaseComplete    Phase = "Complete"
)

const (
	// ConditionAvailable is true while spec.replicas Pods are available.
	ConditionAvailable = "Available"
	// ConditionComplete is true once the template is stable. Its reason is the Phase.
	ConditionComplete = "Complete"
	// ConditionApplied is false, with the cause, while a ReplicaSet or the Service cannot be written.
	ConditionApplied = "Applied"
)

// A RolloutStatus is a Position, and a summary for people.
type RolloutStatus struct {
	Position `json:",inline"`

	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	Phase              Phase `json:"phase,omitempty"`
	// Weight is the percentage of Pods that should run the current template.
	// +optional
	Weight int32 `json:"weight"`
	// +optional
	AvailableReplicas int32 `json:"availableReplicas"`
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// A Position is all that the controller remembers of a Rollout, so any replica can resume it.
type Position struct {
	// Revision counts the attempts to roll out a template, from 1.
	Revision int64 `json:"revision,omitempty"`
	// Current is the hash of the revision's template.
	Current string `json:"current,omitempty"`
	// Stable is the hash of the last template that was rolled out in full.
	Stable string `json:"stable,omitempty"`
	// History holds the hashes of earlier stable templates, newest first.
	History []string `json:"history,omitempty"`
	// Steps is the hash of the steps that Step counts in.
	Steps string `json:"steps,omitempty"`
	// Step is the index of the step in progress, or the number of steps once all are done.
	// +optional
	// +kubebuilder:validation:Minimum=0
	Step int32 `json:"step"`
	// StepStarted is when that step began.
	StepStarted metav1.MicroTime `json:"stepStarted,omitempty,omitzero"`
	// Aborted is true while spec.abort holds the revision back.
	Aborted bool `json:"aborted,omitempty"`
}

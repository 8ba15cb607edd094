package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// RolloutLabel holds the Rollout's name, on its ReplicaSets and Pods.
	RolloutLabel = "rollouts.example.com/rollout"
	// HashLabel holds the hash of the template that a ReplicaSet or Pod was made from.
	HashLabel = "rollouts.example.com/hash"
	// RevisionAnnotation holds the last revision in which a ReplicaSet ran the current template.
	RevisionAnnotation = "rollouts.example.com/revision"
)

// A Rollout runs Pods like a Deployment, and moves them to a new template in steps.
//
// +genclient
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 63",message="the name becomes a label, so it may have at most 63 characters"
// +kubebuilder:printcolumn:name=Phase,type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name=Revision,type=integer,JSONPath=`.status.revision`
// +kubebuilder:printcolumn:name=Step,type=integer,JSONPath=`.status.step`
// +kubebuilder:printcolumn:name=Weight,type=integer,JSONPath=`.status.weight`
// +kubebuilder:printcolumn:name=Desired,type=integer,JSONPath=`.spec.replicas`
// +kubebuilder:printcolumn:name=Available,type=integer,JSONPath=`.status.availableReplicas`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type Rollout struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   RolloutSpec   `json:"spec"`
	Status RolloutStatus `json:"status,omitempty"`
}

// A RolloutList is a list of Rollouts.
//
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
// +kubebuilder:object:root=true
type RolloutList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Rollout `json:"items"`
}

// A RolloutSpec is what a tenant asks for.
type RolloutSpec struct {
	// Replicas is the number of Pods to keep available.
	// +kubebuilder:default=1
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=100000
	Replicas *int32 `json:"replicas,omitempty"`

	// Template describes the Pods. Changing it starts a revision.
	// +kubebuilder:validation:XValidation:rule="has(self.spec) && size(self.spec.containers) > 0",message="the template needs a container"
	Template corev1.PodTemplateSpec `json:"template"`

	// Steps lead from the stable template to a new one. Changing them starts a canary over.
	// +kubebuilder:validation:MaxItems=50
	Steps []Step `json:"steps,omitempty"`

	// CanaryService names a Service to point at the newest Pods. It is always in the
	// Rollout's namespace, and must already select the Rollout by its RolloutLabel.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:XValidation:rule="self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')",message="must be the bare name of a Service in the Rollout's own namespace"
	CanaryService string `json:"canaryService,omitempty"`

	// RevisionHistoryLimit is the number of earlier stable templates to keep for rollbacks.
	// +kubebuilder:default=3
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=100
	RevisionHistoryLimit *int32 `json:"revisionHistoryLimit,omitempty"`

	// Promote ends one pause.
	Promote *Promotion `json:"promote,omitempty"`

	// Abort returns to the stable template. Removing it tries again, as a new revision.
	Abort *Abort `json:"abort,omitempty"`
}

// A Step either sets the canary's weight or pauses.
//
// +kubebuilder:validation:XValidation:rule="has(self.weight) != has(self.pause)",message="a step has either weight or pause"
type Step struct {
	// Weight is the percentage of Pods that run the new template.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=100
	Weight *int32 `json:"weight,omitempty"`

	Pause *Pause `json:"pause,omitempty"`
}

// A Pause holds the canary at its weight.
type Pause struct {
	// Seconds is how long. Without it, the pause lasts until it is promoted.
	// +kubebuilder:validation:Minimum=1
	Seconds *int32 `json:"seconds,omitempty"`
}

// A Promotion names a pause in full, so one that is left in the spec never ends another.
type Promotion struct {
	// +kubebuilder:validation:Minimum=1
	Revision int64 `json:"revision"`
	// +kubebuilder:validation:Minimum=0
	Step int32 `json:"step"`
}

// An Abort names a revision, so one that is left in the spec never stops another.
type Abort struct {
	// +kubebuilder:validation:Minimum=1
	Revision int64 `json:"revision"`
}

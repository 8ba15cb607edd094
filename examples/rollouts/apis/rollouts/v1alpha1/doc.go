// Package v1alpha1 defines the Rollout resource. The markers on its types become the CRD's validation.
//
// +k8s:deepcopy-gen=package
// +groupName=rollouts.example.com
package v1alpha1

//go:generate sh ../../../generate.sh

package main

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
)

var groupVersion = schema.GroupVersion{Group: "signer.example.com", Version: "v1"}

// A Signature asks for a ConfigMap in its namespace to be signed. Its CRD is manifests/crd.yaml.
type Signature struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec SignatureSpec `json:"spec"`
}

// SignatureSpec says what to sign.
type SignatureSpec struct {
	ConfigMap string `json:"configMap"`
}

// SignatureList is a list of Signatures.
type SignatureList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Signature `json:"items"`
}

// DeepCopyObject implements runtime.Object.
func (s *Signature) DeepCopyObject() runtime.Object {
	return &Signature{s.TypeMeta, *s.DeepCopy(), s.Spec}
}

// DeepCopyObject implements runtime.Object.
func (l *SignatureList) DeepCopyObject() runtime.Object {
	items := slices.Clone(l.Items)
	for i := range items {
		items[i].ObjectMeta = *items[i].DeepCopy()
	}
	return &SignatureList{l.TypeMeta, *l.DeepCopy(), items}
}

func newScheme() *runtime.Scheme {
	scheme := runtime.NewScheme()
	utilruntime.Must(clientgoscheme.AddToScheme(scheme))
	scheme.AddKnownTypes(groupVersion, &Signature{}, &SignatureList{})
	metav1.AddToGroupVersion(scheme, groupVersion)
	return scheme
}

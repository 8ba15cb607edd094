package controlplane

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAWrongBundleIsNamed(t *testing.T) {
	bundle := t.TempDir()
	t.Setenv("KUBEBUILDER_ASSETS", bundle)
	_, err := Start(t.Context(), Options{})
	assert.ErrorContains(t, err, "KUBEBUILDER_ASSETS must name a folder with etcd and kube-apiserver")
	assert.ErrorContains(t, err, bundle)
}

package main

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/nsinformer/nsinformer/informers"
	"github.com/nsinformer/nsinformer/internal/dev/testbed"
	"github.com/nsinformer/nsinformer/namespaces"
)

func TestManifestsMakeAControllerSync(t *testing.T) {
	s := newSite(t)
	bound, unbound, object := s.namespace(), s.namespace(), metav1.ObjectMeta{Name: "sample"}
	for _, namespace := range []string{bound, unbound} {
		_, err := s.plane.Admin.CoreV1().ConfigMaps(namespace).Create(t.Context(), &corev1.ConfigMap{ObjectMeta: object}, metav1.CreateOptions{})
		require.NoError(t, err)
	}
	s.apply(s.run("manifests", "-f", s.file, "--namespaces", bound))
	s.await(0, "check", "-f", s.file, "--namespaces", bound)

	config, err := s.plane.User(s.subject())
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	scope, err := informers.NewScope(ctx, config, namespaces.Static(bound, unbound), informers.ScopeOptions{})
	require.NoError(t, err)
	client := kubernetes.NewForConfigOrDie(config)
	factory := informers.NewSharedInformerFactory(scope, client, 0)
	configMaps := factory.Core().V1().ConfigMaps().Informer()
	factory.Start(ctx.Done())
	t.Cleanup(factory.Shutdown)

	testbed.Eventually(t, func(c *assert.CollectT) { assert.True(c, configMaps.HasSynced()) })
	assert.Equal(t, []string{bound + "/sample"}, configMaps.GetStore().ListKeys())
	_, err = client.CoordinationV1().Leases(s.home).Create(ctx, &coordinationv1.Lease{ObjectMeta: object}, metav1.CreateOptions{})
	assert.NoError(t, err)
}

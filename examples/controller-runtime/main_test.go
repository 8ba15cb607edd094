package main

import (
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/config"

	"github.com/nsinformer/nsinformer/internal/dev/testbed"
	"github.com/nsinformer/nsinformer/namespaces"
)

func TestMain(m *testing.M) {
	ctrl.SetLogger(klog.Background())
	testbed.Main(m)
}

func TestANamespaceIsReconciledOnceItIsBound(t *testing.T) {
	plane := testbed.Shared(t)
	user := testbed.NewUser(t, plane, testbed.Rule("", "configmaps", "list,watch,update"))
	early, late := user.Bound(), user.Unbound()
	for _, namespace := range []string{early, late} {
		_, err := plane.Admin.CoreV1().ConfigMaps(namespace).Create(t.Context(), &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Name: "settings", Labels: map[string]string{countLabel: "true"}},
			Data:       map[string]string{"a": "1", "b": "2"},
		}, metav1.CreateOptions{})
		require.NoError(t, err)
	}
	awaitCount := func(namespace string) {
		testbed.Eventually(t, func(c *assert.CollectT) {
			configMap, err := plane.Admin.CoreV1().ConfigMaps(namespace).Get(t.Context(), "settings", metav1.GetOptions{})
			require.NoError(c, err)
			assert.Equal(c, "2", configMap.Annotations[keysAnnotation])
		})
	}

	repeatable := true // go test -count registers the controller's name again
	options := ctrl.Options{Controller: config.Controller{SkipNameValidation: &repeatable}}
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() { assert.NoError(t, run(t.Context(), user.Config(), namespaces.Static(early, late), options)) })

	awaitCount(early)
	user.Grant(late)
	awaitCount(late)
	assert.Empty(t, user.Requests("/api/v1/configmaps"), "nothing is requested at cluster scope")
}

package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/nsinformer/nsinformer/examples/rollouts/apis/rollouts/v1alpha1"
	"github.com/nsinformer/nsinformer/examples/rollouts/demo/sandbox"
	"github.com/nsinformer/nsinformer/internal/dev/testbed"
)

func TestARolloutReachesOnlyItsOwnNamespace(t *testing.T) {
	ctx := t.Context()
	n, neighbour := newTenant(t), newTenant(t)
	require.NoError(t, cluster.Kube.CoreV1().Services(n.Name).Delete(ctx, "web-canary", metav1.DeleteOptions{}))
	neighbour.patch(`{"canaryService": null}`)
	serve(t, n, neighbour)
	replica := startReplica(t)
	neighbour.await("revision 1 is stable", pods{"web:v1": 5})

	err := n.Patch(ctx, `{"canaryService": "`+neighbour.Name+`/web-canary"}`)
	assert.ErrorContains(t, err, "in the Rollout's own namespace")

	// The bare name exists only next door, where the controller has the right to change it.
	testbed.Eventually(t, func(c *assert.CollectT) {
		rollout, err := n.Rollout(ctx)
		require.NoError(c, err)
		assert.Equal(c, "namespace "+n.Name+" has no Service web-canary", condition(rollout, v1alpha1.ConditionApplied).Message)
	})
	stable := n.await("revision 1 is stable", pods{"web:v1": 5})
	neighbour.awaitService("")
	require.NoError(t, cluster.Apply(ctx, "sample", n.Name))
	n.awaitService(stable.Status.Stable)

	config, err := clientcmd.BuildConfigFromFlags("", replica.kubeconfig)
	require.NoError(t, err)
	_, err = kubernetes.NewForConfigOrDie(config).AppsV1().ReplicaSets("").List(ctx, metav1.ListOptions{})
	assert.True(t, apierrors.IsForbidden(err), "a cluster-wide list gave %v", err)
	bindings, err := cluster.Kube.RbacV1().ClusterRoleBindings().List(ctx, metav1.ListOptions{})
	require.NoError(t, err)
	for _, binding := range bindings.Items {
		for _, subject := range binding.Subjects {
			assert.NotEqual(t, sandbox.Home, subject.Namespace, binding.Name)
		}
	}
}

func TestBadSpecsAreRejected(t *testing.T) {
	n := newTenant(t)
	for spec, message := range map[string]string{
		`{"replicas": -1}`:                               "spec.replicas",
		`{"revisionHistoryLimit": -1}`:                   "spec.revisionHistoryLimit",
		`{"steps": [{}]}`:                                "either weight or pause",
		`{"steps": [{"weight": 10, "pause": {}}]}`:       "either weight or pause",
		`{"steps": [{"weight": 101}]}`:                   "spec.steps[0].weight",
		`{"steps": [{"pause": {"seconds": 0}}]}`:         "spec.steps[0].pause.seconds",
		`{"promote": {"step": 1}}`:                       "spec.promote.revision",
		`{"abort": {}}`:                                  "spec.abort.revision",
		`{"template": null}`:                             "spec.template",
		`{"template": {"spec": {"containers": []}}}`:     "needs a container",
		`{"template": {"spec": {"hostNetwork": "yes"}}}`: "spec.template.spec.hostNetwork",
	} {
		err := n.Patch(t.Context(), spec)
		assert.True(t, apierrors.IsInvalid(err), "%s gave %v", spec, err)
		assert.ErrorContains(t, err, message, spec)
	}
}

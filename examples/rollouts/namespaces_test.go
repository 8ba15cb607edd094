package main

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nsinformer/nsinformer/examples/rollouts/demo/sandbox"
	"github.com/nsinformer/nsinformer/informers"
)

func TestOnboardingAHalfFinishedRollout(t *testing.T) {
	resident, newcomer := newTenant(t), newTenant(t)
	newcomer.patch(`{"steps": [{"weight": 20}, {"pause": {}}, {"weight": 60}, {"pause": {}}]}`)
	serve(t, newcomer)
	earlier := startReplica(t)
	c := startCanary(newcomer)
	c.await("revision 2 pauses at step 1 until promoted", pods{"web:v1": 4, "web:v2": 1})
	earlier.stop()

	serve(t, resident)
	replica := startReplica(t)
	resident.await("revision 1 is stable", pods{"web:v1": 5})
	c.promote(2, 1)
	serve(t, resident, newcomer)
	replica.await(newcomer.Name, informers.ReasonWatching)
	c.awaitLastPause()
	c.promote(2, 3)
	c.finish()
}

func TestRemovingAndAddingANamespaceInMidCanary(t *testing.T) {
	n, other := newTenant(t), newTenant(t)
	serve(t, n, other)
	replica := startReplica(t)
	c := startCanary(n)
	paused := c.awaitLastPause()

	serve(t, other)
	replica.await(n.Name, "")
	c.promote(2, 3)
	// The other tenant's whole canary passes through the queue, and this one does not move.
	witness := startCanary(other)
	witness.promote(2, 3)
	witness.finish()
	rollout, err := n.Rollout(t.Context())
	require.NoError(t, err)
	assert.Equal(t, paused.Status.Position, rollout.Status.Position)
	assert.EqualValues(t, 3, n.workloads()["web:v2"].Replicas)

	serve(t, n, other)
	c.finish()
}

func TestLeaderHandover(t *testing.T) {
	unshared := func(args []string) []string {
		return slices.DeleteFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "--namespace-share-group") })
	}
	holder := func() string {
		lease, err := cluster.Kube.CoordinationV1().Leases(sandbox.Home).Get(t.Context(), sandbox.Controller, metav1.GetOptions{})
		require.NoError(t, err)
		return *lease.Spec.HolderIdentity
	}
	n := newTenant(t)
	serve(t, n)
	leader := startReplica(t, unshared)
	c := startCanary(n)
	first := holder()

	standby := startReplica(t, unshared)
	standby.await(n.Name, informers.ReasonNoInformer)
	c.awaitLastPause()
	for _, r := range []replica{leader, standby} {
		for _, path := range []string{"/readyz", "/healthz"} {
			code, body := r.get(path)
			assert.Equal(t, http.StatusOK, code, body)
		}
	}
	assert.Equal(t, first, holder())

	leader.stop()
	assert.NotEqual(t, first, holder(), "a leader that stops releases its Lease")
	standby.await(n.Name, informers.ReasonWatching)
	c.promote(2, 3)
	c.finish()
	assert.NotContains(t, []string{"", first}, holder())
}

func TestDiscoveryOverlay(t *testing.T) {
	require.NoError(t, cluster.Apply(t.Context(), "discovery", ""))
	t.Cleanup(func() {
		ctx := context.WithoutCancel(t.Context())
		assert.NoError(t, cluster.Apply(ctx, "base", ""))
		assert.NoError(t, cluster.Kube.RbacV1().ClusterRoleBindings().Delete(ctx, "rollouts-discovery", metav1.DeleteOptions{}))
	})
	labelled, plain := newTenant(t), newTenant(t)
	replica := startReplica(t)

	label := []byte(`{"metadata": {"labels": {"rollouts.example.com/enabled": "true"}}}`)
	_, err := cluster.Kube.CoreV1().Namespaces().Patch(t.Context(), labelled.Name, types.MergePatchType, label, metav1.PatchOptions{})
	require.NoError(t, err)
	labelled.await("revision 1 is stable", pods{"web:v1": 5})
	replica.await(plain.Name, "")
	assert.Empty(t, plain.workloads())
}

package main

import (
	"maps"
	"net/http"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nsinformer/nsinformer/examples/rollouts/demo/sandbox"
	"github.com/nsinformer/nsinformer/informers"
	"github.com/nsinformer/nsinformer/internal/dev/testbed"
)

func TestTwoReplicasShareTheTenants(t *testing.T) {
	n, other := newTenant(t), newTenant(t)
	serve(t, n, other)
	replicas := []replica{startReplica(t), startReplica(t)}
	var owner int
	testbed.Eventually(t, func(c *assert.CollectT) {
		var served []string
		for i, r := range replicas {
			code, body := r.get("/readyz")
			assert.Equal(c, http.StatusOK, code, body)
			_, metrics := r.get("/metrics")
			assert.Regexp(c, `(?m)^nsinformer_share_members\S* 2$`, metrics)
			share, err := sandbox.Namespaces(t.Context(), r.url)
			require.NoError(c, err)
			if served = slices.AppendSeq(served, maps.Keys(share)); share[n.Name].State == informers.StateActive {
				owner = i
			}
		}
		assert.ElementsMatch(c, []string{n.Name, other.Name}, served)
	})
	other.await("revision 1 is stable", pods{"web:v1": 5})
	c := startCanary(n)
	c.awaitLastPause()

	replicas[owner].stop()
	replicas[1-owner].await(n.Name, informers.ReasonWatching)
	c.promote(2, 3)
	c.finish()
}

func TestOnDemand(t *testing.T) {
	n, idle := newTenant(t), newTenant(t)
	require.NoError(t, cluster.Rollouts.RolloutsV1alpha1().Rollouts(idle.Name).Delete(t.Context(), sandbox.Sample, metav1.DeleteOptions{}))
	serve(t, n, idle)
	replica := startReplica(t, func(args []string) []string { return append(args, "--on-demand") })
	n.await("revision 1 is stable", pods{"web:v1": 5})
	replica.await(idle.Name, informers.ReasonUnoccupied)

	require.NoError(t, cluster.Apply(t.Context(), "sample", idle.Name))
	idle.await("revision 1 is stable", pods{"web:v1": 5})
}

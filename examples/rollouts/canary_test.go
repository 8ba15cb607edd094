package main

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/nsinformer/nsinformer/examples/rollouts/apis/rollouts/v1alpha1"
	"github.com/nsinformer/nsinformer/internal/dev/testbed"
)

// A canary is the sample's way from v1 to v2, with a record of every state on the server.
type canary struct {
	tenant
	rollouts, replicaSets watch.Interface
}

func startCanary(n tenant) canary {
	stable := n.await("revision 1 is stable", pods{"web:v1": 5})
	rollouts, err := cluster.Rollouts.RolloutsV1alpha1().Rollouts(n.Name).Watch(n.t.Context(), metav1.ListOptions{ResourceVersion: stable.ResourceVersion})
	require.NoError(n.t, err)
	replicaSets, err := cluster.Kube.AppsV1().ReplicaSets(n.Name).Watch(n.t.Context(), metav1.ListOptions{ResourceVersion: "0"})
	require.NoError(n.t, err)
	n.release("web:v2")
	return canary{n, rollouts, replicaSets}
}

func (c canary) awaitLastPause() *v1alpha1.Rollout {
	c.t.Helper()
	return c.await("revision 2 pauses at step 3 until promoted", pods{"web:v1": 2, "web:v2": 3})
}

// finish waits for the end, and checks that each step and each size came once and in order.
func (c canary) finish() {
	c.t.Helper()
	c.await("revision 2 is stable", pods{"web:v1": 0, "web:v2": 5})

	var steps []int32
	for event := range c.rollouts.ResultChan() {
		require.Equal(c.t, watch.Modified, event.Type)
		status := event.Object.(*v1alpha1.Rollout).Status
		if status.Revision == 2 {
			steps = append(steps, status.Step)
		}
		if status.Revision == 2 && status.Phase == v1alpha1.PhaseComplete {
			break
		}
	}
	assert.Equal(c.t, []int32{0, 1, 2, 3, 4}, slices.Compact(steps))

	sizes := map[string][]int32{}
	for event := range c.replicaSets.ResultChan() {
		require.Contains(c.t, []watch.EventType{watch.Added, watch.Modified}, event.Type)
		set := event.Object.(*appsv1.ReplicaSet)
		image := set.Spec.Template.Spec.Containers[0].Image
		if sizes[image] = slices.Compact(append(sizes[image], *set.Spec.Replicas)); *set.Spec.Replicas == 0 {
			break
		}
	}
	assert.Equal(c.t, []int32{1, 3, 5}, sizes["web:v2"])
	assert.IsDecreasing(c.t, sizes["web:v1"])
	assert.Subset(c.t, sizes["web:v1"], []int32{5, 4, 2, 0})
}

func TestCanaryInThreeNamespacesAtOnce(t *testing.T) {
	tenants := []tenant{newTenant(t), newTenant(t), newTenant(t)}
	serve(t, tenants...)
	replica := startReplica(t)

	var canaries []canary
	for _, n := range tenants {
		canaries = append(canaries, startCanary(n))
	}
	for _, c := range canaries {
		c.awaitService(c.awaitLastPause().Status.Current)
	}
	for _, c := range canaries {
		c.promote(2, 3)
	}
	for _, c := range canaries {
		c.finish()
	}

	testbed.Eventually(t, func(c *assert.CollectT) {
		events, err := cluster.Kube.CoreV1().Events(tenants[0].Name).List(t.Context(), metav1.ListOptions{FieldSelector: "involvedObject.kind=Rollout"})
		require.NoError(c, err)
		var messages []string
		for _, event := range events.Items {
			messages = append(messages, event.Message)
		}
		assert.Subset(c, messages, []string{"revision 2 is moving to 20%", "revision 2 pauses at step 1 for 2s", "revision 2 is stable"})
	})
	_, metrics := replica.get("/metrics")
	assert.Regexp(t, `(?mi)^nsinformer_namespaces\{.*active.*\} 3$`, metrics)
}

func TestAbortRollbackAndHistory(t *testing.T) {
	n := newTenant(t)
	n.patch(`{"steps": [{"weight": 40}, {"pause": {}}], "revisionHistoryLimit": 1}`)
	serve(t, n)
	startReplica(t)
	n.await("revision 1 is stable", pods{"web:v1": 5})

	t.Log("Pods that never get ready displace none, and an abort removes them.")
	n.release("web:broken")
	n.await("revision 2 is moving to 40%", pods{"web:v1": 5, "web:broken": 2})
	n.patch(`{"abort": {"revision": 2}}`)
	n.awaitService(n.await("revision 2 is aborted", pods{"web:v1": 5, "web:broken": 0}).Status.Stable)
	assert.EqualValues(t, 1, n.workloads()["web:v1"].Generation)

	t.Log("The abort holds for its revision only. Removing one tries again.")
	n.release("web:v2")
	n.await("revision 3 pauses at step 1 until promoted", pods{"web:v1": 3, "web:v2": 2})
	n.patch(`{"abort": {"revision": 3}}`)
	n.await("revision 3 is aborted", pods{"web:v1": 5, "web:v2": 0})
	n.patch(`{"abort": null, "promote": {"revision": 3, "step": 1}}`)
	n.await("revision 4 pauses at step 1 until promoted", pods{"web:v1": 3, "web:v2": 2})
	n.promote(4, 1)
	n.await("revision 4 is stable", pods{"web:v1": 0, "web:v2": 5})

	t.Log("A template in the history returns without steps, and the history is bounded.")
	n.release("web:v1")
	n.await("revision 5 is stable", pods{"web:v1": 5, "web:v2": 0})
	n.promote(6, 1)
	n.release("web:v3")
	n.await("revision 6 is stable", pods{"web:v1": 0, "web:v3": 5})

	t.Log("Scaling starts no revision.")
	n.patch(`{"replicas": 2}`)
	n.await("revision 6 is stable", pods{"web:v1": 0, "web:v3": 2})
}

package sandbox

import (
	"context"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
)

// RunFakeReplicaSets reports that each ReplicaSet has all its Pods, until ctx ends. It creates none.
// It is for a control plane without a controller manager, in place of [Cluster.RunFakeKubelet].
func (c *Cluster) RunFakeReplicaSets(ctx context.Context) {
	// Whatever fails in one round is tried again in the next.
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		sets, err := c.Kube.AppsV1().ReplicaSets("").List(ctx, metav1.ListOptions{})
		if err != nil {
			return
		}
		for _, set := range sets.Items {
			if set.Status.ObservedGeneration == set.Generation {
				continue
			}
			pods := *set.Spec.Replicas
			set.Status = appsv1.ReplicaSetStatus{ObservedGeneration: set.Generation, Replicas: pods, FullyLabeledReplicas: pods}
			if starts(set.Spec.Template.Spec) {
				set.Status.ReadyReplicas, set.Status.AvailableReplicas = pods, pods
			}
			_, _ = c.Kube.AppsV1().ReplicaSets(set.Namespace).UpdateStatus(ctx, &set, metav1.UpdateOptions{})
		}
	}, 200*time.Millisecond)
}

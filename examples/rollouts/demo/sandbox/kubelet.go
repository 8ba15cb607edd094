package sandbox

import (
	"context"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
)

// RunFakeKubelet marks new Pods ready until ctx ends. It runs no container.
func (c *Cluster) RunFakeKubelet(ctx context.Context) {
	// Whatever fails in one round is tried again in the next.
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		pods, err := c.Kube.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: "status.phase=Pending"})
		if err != nil {
			return
		}
		for _, pod := range pods.Items {
			pod.Status.Phase = corev1.PodRunning
			if starts(pod.Spec) {
				pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Now()}}
			}
			_, _ = c.Kube.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, &pod, metav1.UpdateOptions{})
		}
	}, 200*time.Millisecond)
}

// starts reports whether a Pod becomes ready. One whose image has the tag "broken" never does.
func starts(pod corev1.PodSpec) bool { return !strings.HasSuffix(pod.Containers[0].Image, ":broken") }

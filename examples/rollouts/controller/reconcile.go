package controller

import (
	"context"
	"errors"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/nsinformer/nsinformer/examples/rollouts/apis/rollouts/v1alpha1"
	"github.com/nsinformer/nsinformer/informers"
)

func (c *Controller) reconcile(ctx context.Context, key cache.ObjectName) error {
	rollout, err := c.rollouts.Rollouts(key.Namespace).Get(key.Name)
	if apierrors.IsNotFound(err) {
		return nil // deleted: a namespace that is out gives another error
	}
	if err != nil || rollout.DeletionTimestamp != nil {
		return err
	}
	sets, err := c.replicaSetsOf(rollout)
	if err != nil {
		return err
	}

	next := rollout.DeepCopy()
	next.Status.Position = advance(rollout, sets, time.Now())
	var fault error
	if equality.Semantic.DeepEqual(next.Status.Position, rollout.Status.Position) {
		if fault = c.apply(ctx, rollout, sets); isLag(fault) || errors.As(fault, new(*informers.FencedError)) {
			return fault
		}
		setApplied(next, fault)
		if end, timed := pauseEnd(rollout); timed {
			c.queue.AddAfter(key, time.Until(end))
		}
	}
	summarize(next, sets)
	return errors.Join(fault, c.updateStatus(ctx, rollout, next))
}

// apply makes the ReplicaSets and the Service match the recorded position.
func (c *Controller) apply(ctx context.Context, rollout *v1alpha1.Rollout, sets replicaSets) error {
	// Before the first write, ask the server: an old position would undo the work of a newer one.
	confirm := sync.OnceValue(func() error {
		live, err := c.client.RolloutsV1alpha1().Rollouts(rollout.Namespace).Get(ctx, rollout.Name, metav1.GetOptions{})
		if err == nil && live.ResourceVersion != rollout.ResourceVersion {
			return errStale
		}
		return err
	})
	if err := c.applyReplicaSets(ctx, rollout, sets, confirm); err != nil {
		return err
	}
	return c.applyService(ctx, rollout, confirm)
}

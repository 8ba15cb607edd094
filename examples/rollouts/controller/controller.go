// Package controller runs Rollouts. It is ordinary client-go, but for one call of Scope.Reconcile.
//
//   - A reconcile either records a new position or acts on a recorded one, never both.
//     Status updates are optimistic, so a lagging cache cannot skip or repeat a step.
//   - A ReplicaSet is named after its template, so a lagging cache cannot duplicate one.
//   - Absence from the cache triggers no clean-up. Owner references see to that.
//   - Every read and write for a Rollout is in that Rollout's namespace.
package controller

import (
	"context"
	"errors"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	appsinformers "k8s.io/client-go/informers/apps/v1"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	appslisters "k8s.io/client-go/listers/apps/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"

	"github.com/nsinformer/nsinformer/examples/rollouts/apis/rollouts/v1alpha1"
	"github.com/nsinformer/nsinformer/examples/rollouts/generated/clientset"
	rolloutinformers "github.com/nsinformer/nsinformer/examples/rollouts/generated/informers/rollouts/v1alpha1"
	rolloutlisters "github.com/nsinformer/nsinformer/examples/rollouts/generated/listers/rollouts/v1alpha1"
	"github.com/nsinformer/nsinformer/informers"
)

// A Controller moves Rollouts through their steps.
type Controller struct {
	scope    *informers.Scope
	kube     kubernetes.Interface
	client   clientset.Interface
	recorder record.EventRecorder

	rollouts    rolloutlisters.RolloutLister
	replicaSets appslisters.ReplicaSetLister
	services    corelisters.ServiceLister
	synced      []cache.InformerSynced

	queue workqueue.TypedRateLimitingInterface[cache.ObjectName]
}

// New returns a Controller that follows the given informers. The caller starts them.
func New(
	scope *informers.Scope,
	kube kubernetes.Interface,
	client clientset.Interface,
	recorder record.EventRecorder,
	rollouts rolloutinformers.RolloutInformer,
	replicaSets appsinformers.ReplicaSetInformer,
	services coreinformers.ServiceInformer,
) (*Controller, error) {
	c := &Controller{
		scope: scope, kube: kube, client: client, recorder: recorder,
		rollouts: rollouts.Lister(), replicaSets: replicaSets.Lister(), services: services.Lister(),
		queue: workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[cache.ObjectName]()),
	}
	for _, informer := range []cache.SharedIndexInformer{rollouts.Informer(), replicaSets.Informer(), services.Informer()} {
		registration, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
			AddFunc:    c.enqueue,
			UpdateFunc: func(before, after any) { c.enqueue(before); c.enqueue(after) },
			DeleteFunc: c.enqueue,
		})
		if err != nil {
			c.queue.ShutDown()
			return nil, err
		}
		c.synced = append(c.synced, registration.HasSynced)
	}
	return c, nil
}

// enqueue queues the Rollout that an object concerns, if any.
func (c *Controller) enqueue(object any) {
	var key cache.ObjectName
	switch object := object.(type) {
	case cache.DeletedFinalStateUnknown:
		c.enqueue(object.Obj)
	case *v1alpha1.Rollout:
		key = cache.MetaObjectToName(object)
	case *appsv1.ReplicaSet:
		key = cache.NewObjectName(object.Namespace, object.Labels[v1alpha1.RolloutLabel])
	case *corev1.Service:
		key = cache.NewObjectName(object.Namespace, object.Spec.Selector[v1alpha1.RolloutLabel])
	}
	if key.Name != "" {
		c.queue.Add(key)
	}
}

// Run reconciles until ctx ends, and returns once every worker has stopped.
func (c *Controller) Run(ctx context.Context, workers int) {
	var running sync.WaitGroup
	if cache.WaitForCacheSync(ctx.Done(), c.synced...) {
		for range workers {
			running.Go(func() {
				for c.processNext(ctx) {
				}
			})
		}
	}
	<-ctx.Done()
	c.queue.ShutDown()
	running.Wait()
}

func (c *Controller) processNext(ctx context.Context) bool {
	key, shutdown := c.queue.Get()
	if shutdown || ctx.Err() != nil {
		return false
	}
	defer c.queue.Done(key)

	err := c.scope.Reconcile(ctx, key.Namespace, func(ctx context.Context) error { return c.reconcile(ctx, key) })
	if err == nil {
		c.queue.Forget(key)
		return true
	}
	if !isLag(err) && ctx.Err() == nil {
		klog.FromContext(ctx).Error(err, "Reconcile failed", "rollout", key)
	}
	c.queue.AddRateLimited(key)
	return true
}

// errStale is the error of a reconcile whose Rollout has changed since it was cached.
var errStale = errors.New("the cached Rollout is out of date")

// isLag reports whether err means only that the cache is behind the server.
func isLag(err error) bool {
	return errors.Is(err, errStale) || apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err)
}

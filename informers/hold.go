package informers

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
)

// HoldFinalizer is the finalizer that [Scope.HoldBinding] puts on RoleBindings.
const HoldFinalizer = "nsinformer.io/hold"

// HoldBinding keeps the controller's rights in a namespace that is being deleted, until no object
// there has any of the given finalizers. Otherwise the RoleBinding goes first, and those objects
// block the deletion for good. Run it while the controller leads; it returns when ctx ends.
//
// It puts [HoldFinalizer] on the named RoleBinding in each active namespace. It takes that off at
// once when the binding is deleted in a namespace that is not Terminating, and when the namespace is
// withdrawn. The binding must refer to a ClusterRole that grants get on namespaces, and get, list,
// watch and patch on that RoleBinding.
func (s *Scope) HoldBinding(ctx context.Context, binding string, finalizers ...string) error {
	switch {
	case binding == "" || len(finalizers) == 0:
		return errors.New("HoldBinding needs the RoleBinding's name and the controller's finalizers")
	case !s.clients.real():
		return errors.New("HoldBinding needs a scope with a config")
	case s.all:
		<-ctx.Done() // a ClusterRoleBinding outlives any namespace
		return nil
	}
	// Releasing follows a withdrawal, so this client must not be fenced.
	config := rest.CopyConfig(s.clients.unfenced)
	config.QPS, config.Burst, config.RateLimiter = 20, 40, nil
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	ctx, cancel := s.within(ctx)
	defer cancel()
	bindings := NewSharedInformerFactory(s, client, 0, WithTweakListOptions(func(options *metav1.ListOptions) {
		options.FieldSelector = fields.OneTermEqualSelector("metadata.name", binding).String()
	})).Rbac().V1().RoleBindings().Informer()
	h := &hold{
		scope: s, client: client, bindings: bindings, name: binding, finalizers: finalizers,
		queue: workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[string](100*time.Millisecond, 30*time.Second)),
	}
	defer h.queue.ShutDown()
	enqueue := func(obj any) { h.queue.Add(obj.(*rbacv1.RoleBinding).Namespace) }
	_, err = bindings.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: enqueue, UpdateFunc: func(_, obj any) { enqueue(obj) }})
	if err := errors.Join(err, s.Optional(bindings)); err != nil {
		return err
	}
	s.Subscribe(ctx, func(t Transition) {
		if t.State != StateActive && t.From == StateActive || t.State == StateParked || t.State == StateRemoved {
			h.queue.Add(t.Namespace)
		}
	})
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() { h.work(ctx) })
	}
	bindings.RunWithContext(ctx)
	h.queue.ShutDown()
	wg.Wait()
	return nil
}

type hold struct {
	scope      *Scope
	client     kubernetes.Interface
	bindings   cache.SharedIndexInformer
	queue      workqueue.TypedRateLimitingInterface[string]
	name       string
	finalizers []string
}

func (h *hold) work(ctx context.Context) {
	for namespace, closed := h.queue.Get(); !closed && ctx.Err() == nil; namespace, closed = h.queue.Get() {
		err := h.reconcile(ctx, namespace)
		// Without rights there is no binding left to release. A restarting server says the same, for a while.
		if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) && !h.scope.Active(namespace) && h.queue.NumRequeues(namespace) >= 7 {
			err = nil
		}
		if err == nil {
			h.queue.Forget(namespace)
		} else {
			h.queue.AddRateLimited(namespace)
		}
		if apierrors.IsConflict(err) || ctx.Err() != nil || !h.scope.Active(namespace) {
			err = nil
		}
		h.scope.setProblem(problemKey{h.scope.own(h.bindings), fmt.Sprintf("hold on RoleBinding %s/%s", namespace, h.name)}, err)
		h.queue.Done(namespace)
	}
}

func (h *hold) reconcile(ctx context.Context, namespace string) error {
	if !h.scope.Holds(h.bindings, namespace) {
		binding, err := h.client.RbacV1().RoleBindings(namespace).Get(ctx, h.name, metav1.GetOptions{})
		if apierrors.IsForbidden(err) && h.scope.NamespaceStatus(namespace).State == StateParked {
			return nil // the scope has confirmed that
		} else if err != nil {
			return err
		}
		return h.set(ctx, binding, false)
	}
	obj, exists, err := h.bindings.GetStore().GetByKey(namespace + "/" + h.name)
	if !exists {
		return err
	}
	binding := obj.(*rbacv1.RoleBinding)
	held, deleted := slices.Contains(binding.Finalizers, HoldFinalizer), binding.DeletionTimestamp != nil
	if held != deleted {
		return nil // it is in place, or gone for good
	}
	// Reading the Namespace first also shows that we could tell when to release.
	object, err := h.client.CoreV1().Namespaces().Get(ctx, namespace, metav1.GetOptions{})
	switch {
	case deleted && apierrors.IsForbidden(err) && h.queue.NumRequeues(namespace) >= 5:
		return h.set(ctx, binding, false) // when in doubt, revocation wins
	case err != nil:
		return err
	case !deleted && binding.RoleRef.Kind != "ClusterRole":
		return errors.New("it refers to a Role, which the namespace's deletion removes: bind a ClusterRole")
	case deleted && h.stillNeeded(object):
		h.queue.AddAfter(namespace, time.Second)
		return nil
	}
	return h.set(ctx, binding, !deleted)
}

// stillNeeded reads what the namespace controller reports after each pass. Unlike a
// cache, that covers every object, whatever the informers' selectors and lag.
func (h *hold) stillNeeded(namespace *corev1.Namespace) bool {
	needed := namespace.DeletionTimestamp != nil
	for _, condition := range namespace.Status.Conditions {
		if condition.Type == corev1.NamespaceDeletionContentFailure && condition.Status == corev1.ConditionTrue {
			return true
		}
		// Our own finalizer is named once a pass has come as far as the binding.
		if names := func(f string) bool { return strings.Contains(condition.Message, " "+f+" in ") }; condition.Type == corev1.NamespaceFinalizersRemaining && names(HoldFinalizer) {
			needed = slices.ContainsFunc(h.finalizers, names)
		}
	}
	return needed
}

func (h *hold) set(ctx context.Context, binding *rbacv1.RoleBinding, held bool) error {
	if slices.Contains(binding.Finalizers, HoldFinalizer) == held {
		return nil
	}
	finalizers := slices.DeleteFunc(slices.Clone(binding.Finalizers), func(f string) bool { return f == HoldFinalizer })
	if held {
		finalizers = append(finalizers, HoldFinalizer)
	}
	patch, err := json.Marshal(map[string]map[string]any{"metadata": {"resourceVersion": binding.ResourceVersion, "finalizers": finalizers}})
	if err == nil {
		_, err = h.client.RbacV1().RoleBindings(binding.Namespace).Patch(ctx, h.name, types.MergePatchType, patch, metav1.PatchOptions{})
	}
	return err
}

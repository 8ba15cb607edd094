// Package hold keeps a controller's rights in a namespace that is being deleted.
//
// Deleting a namespace deletes its RoleBindings at once, and the controller could then never remove its
// finalizers there. A hold is a finalizer on the controller's RoleBinding, which keeps that granting.
//
//   - In a Terminating namespace the hold stays until the controller's finalizers are gone, whatever the scope makes of it.
//   - Anywhere else it ends as soon as the binding is deleted, so revocation works, or the namespace stops being active.
package hold

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"

	"github.com/nsinformer/nsinformer/internal/driver"
	"github.com/nsinformer/nsinformer/internal/informer"
	"github.com/nsinformer/nsinformer/internal/lifecycle"
)

// Finalizer is the finalizer on a RoleBinding that is held.
const Finalizer = "nsinformer.io/hold"

// Settings say what to hold, and with what.
type Settings struct {
	Driver *driver.Driver
	// Client must not be fenced, as a release follows a withdrawal.
	Client kubernetes.Interface
	// Bindings is an optional informer for the RoleBindings called Name. It has not started.
	Bindings *informer.Informer
	Name     string
	// Finalizers are the controller's.
	Finalizers []string
}

type hold struct {
	Settings
	queue workqueue.TypedRateLimitingInterface[string] // of namespaces
}

// Run places and releases holds until ctx ends.
func Run(ctx context.Context, settings Settings) error {
	h := &hold{settings, workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[string](100*time.Millisecond, 30*time.Second))}
	defer h.queue.ShutDown()
	enqueue := func(obj any) { h.queue.Add(obj.(*rbacv1.RoleBinding).Namespace) }
	if _, err := h.Bindings.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: enqueue, UpdateFunc: func(_, obj any) { enqueue(obj) }}); err != nil {
		return err
	}
	// A parked or sleeping namespace may have a hold from before the controller's start. There can be
	// thousands, and each parked one is likely to answer 403, so they are looked at slowly.
	slowly := map[lifecycle.State]*rate.Limiter{lifecycle.Parked: rate.NewLimiter(rate.Every(30*time.Second), 20), lifecycle.Sleeping: rate.NewLimiter(10, 20)}
	h.Driver.Subscribe(ctx, func(status driver.NamespaceStatus, from lifecycle.State) {
		switch {
		case status.State == from, status.Reason == lifecycle.Deleted:
		case from == lifecycle.Active, status.State == lifecycle.Removed:
			h.queue.Add(status.Namespace)
		case slowly[status.State] != nil:
			h.queue.AddAfter(status.Namespace, slowly[status.State].Reserve().Delay())
		}
	})
	var workers sync.WaitGroup
	for range 4 {
		workers.Go(func() { h.work(ctx) })
	}
	h.Bindings.RunWithContext(ctx)
	h.queue.ShutDown()
	workers.Wait()
	return nil
}

func (h *hold) work(ctx context.Context) {
	for namespace, closed := h.queue.Get(); !closed && ctx.Err() == nil; namespace, closed = h.queue.Get() {
		err := h.reconcile(ctx, namespace)
		// Without rights there is no binding left to release. A restarting server says the same, for a while.
		if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) && !h.Driver.Active(namespace) && h.queue.NumRequeues(namespace) >= 7 {
			err = nil
		}
		if err == nil {
			h.queue.Forget(namespace)
		} else {
			h.queue.AddRateLimited(namespace)
		}
		if apierrors.IsConflict(err) || ctx.Err() != nil || !h.Driver.Active(namespace) {
			err = nil
		}
		h.Bindings.SetProblem(fmt.Sprintf("hold on RoleBinding %s/%s", namespace, h.Name), err)
		h.queue.Done(namespace)
	}
}

func (h *hold) reconcile(ctx context.Context, name string) error {
	if h.Driver.Moved(name) {
		return nil // the hold is the new owner's
	}
	binding, active, err := h.binding(ctx, name)
	if binding == nil {
		return err
	}
	held, deleted := slices.Contains(binding.Finalizers, Finalizer), binding.DeletionTimestamp != nil
	wanted := active && !deleted
	if held == wanted {
		return nil
	}
	// Reading the Namespace before placing a hold also shows that we could tell when to release it.
	namespace, err := h.Client.CoreV1().Namespaces().Get(ctx, name, metav1.GetOptions{})
	switch {
	case held && apierrors.IsForbidden(err) && h.queue.NumRequeues(name) >= 5:
		return h.set(ctx, binding, false) // when in doubt, revocation wins
	case err != nil:
		return err
	case wanted && binding.RoleRef.Kind != "ClusterRole":
		return errors.New("it refers to a Role, which the namespace's deletion removes: bind a ClusterRole")
	case held && h.stillNeeded(namespace):
		pause := time.Second
		if !active {
			pause = 10 * time.Second // nothing removes the finalizers until the namespace returns
		}
		h.queue.AddAfter(name, pause)
		return nil
	}
	return h.set(ctx, binding, wanted)
}

// binding returns a namespace's RoleBinding, or nil, and whether the informer holds the namespace.
func (h *hold) binding(ctx context.Context, namespace string) (_ *rbacv1.RoleBinding, active bool, _ error) {
	if h.Bindings.Holds(namespace) {
		obj, _, err := h.Bindings.GetStore().GetByKey(namespace + "/" + h.Name)
		binding, _ := obj.(*rbacv1.RoleBinding)
		return binding, true, err
	}
	binding, err := h.Client.RbacV1().RoleBindings(namespace).Get(ctx, h.Name, metav1.GetOptions{})
	if apierrors.IsForbidden(err) && h.Driver.NamespaceStatus(namespace).State == lifecycle.Parked {
		return nil, false, nil // the scope has confirmed that
	} else if err != nil {
		return nil, false, err
	}
	return binding, false, nil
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
		if names := func(f string) bool { return strings.Contains(condition.Message, " "+f+" in ") }; condition.Type == corev1.NamespaceFinalizersRemaining && names(Finalizer) {
			needed = slices.ContainsFunc(h.Finalizers, names)
		}
	}
	return needed
}

func (h *hold) set(ctx context.Context, binding *rbacv1.RoleBinding, held bool) error {
	if slices.Contains(binding.Finalizers, Finalizer) == held {
		return nil
	}
	finalizers := slices.DeleteFunc(slices.Clone(binding.Finalizers), func(f string) bool { return f == Finalizer })
	if held {
		finalizers = append(finalizers, Finalizer)
	}
	patch, err := json.Marshal(map[string]map[string]any{"metadata": {"resourceVersion": binding.ResourceVersion, "finalizers": finalizers}})
	if err == nil {
		_, err = h.Client.RbacV1().RoleBindings(binding.Namespace).Patch(ctx, h.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	}
	return err
}

package driver

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/nsinformer/nsinformer/internal/fence"
	"github.com/nsinformer/nsinformer/internal/lifecycle"
	"github.com/nsinformer/nsinformer/internal/listwatch"
	"github.com/nsinformer/nsinformer/internal/rights"
)

// keeper is the Driver as the fence sees it.
type keeper struct{ *Driver }

// Admit waits for a withdrawal in progress, so a write that follows a read of the emptied cache always finds the fence up.
func (k keeper) Admit(ctx context.Context, target fence.Target) (context.Context, func(), error) {
	if slices.Contains(k.Options.FenceExempt, target.Namespace) {
		return ctx, func() {}, nil
	}
	if k.Options.ClusterWide {
		// Nothing waits for a write to end, as no namespace is withdrawn from all informers.
		k.mu.RLock()
		defer k.mu.RUnlock()
		return ctx, nil, k.count(k.refuse(target))
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if err := k.count(k.refuse(target)); err != nil {
		return nil, nil, err
	}
	ctx, end := k.track(ctx, target.Namespace, write)
	return ctx, end, nil
}

func (k keeper) count(refusal error) error {
	if refusal != nil {
		k.fenced.Add(1)
	}
	return refusal
}

func (k keeper) refuse(target fence.Target) error {
	namespace := target.Namespace
	// How the informers of the resource see the namespace: through the life cycle, as their fixed one, or not although they should.
	var covered, fixed, lacks bool
	for informer := range k.informersOf(target.Resource) {
		traits := informer.Traits()
		fixed = fixed || traits.Fixed == namespace
		lacks = lacks || traits.Blind && (traits.Fixed == "" || traits.Fixed == namespace)
		if member := k.joinedAs(informer); member != nil {
			covered = covered || member.Covers(namespace)
			lacks = lacks || !traits.Private && k.machine.Lacks(namespace, member)
		}
	}
	switch access := k.machine.Access(namespace); {
	case access == lifecycle.Gone:
		// The server would say 403, as the RoleBinding has gone too, and a clean-up would be retried for ever.
		return apierrors.NewNotFound(corev1.Resource("namespaces"), namespace)
	case fixed && !covered: // the cache's view of the target does not depend on the namespace's state
	case access == lifecycle.Out, access == lifecycle.Paused, k.leaseRanOut(namespace), k.mayBeAnothers(namespace):
		return k.refusal(namespace)
	}
	if lacks {
		return fmt.Errorf("this controller cannot see the %s of namespace %q, so it does not write them: let it list and watch them there",
			target.Resource, namespace)
	}
	return nil
}

var verbs = map[string]string{
	http.MethodGet: "get", http.MethodPost: "create", http.MethodPut: "update", http.MethodPatch: "patch", http.MethodDelete: "delete",
}

func (k keeper) Forbidden(r *http.Request, target fence.Target) {
	if listwatch.IsLoopRequest(r) {
		return
	}
	k.mu.RLock()
	defer k.mu.RUnlock()
	if k.machine.Active(target.Namespace) || len(k.guards[target.Namespace]) > 0 {
		k.schedule.Urge(target.Namespace, rights.Focus{Verb: verbs[r.Method], Resource: target.Resource})
	}
}

func (k keeper) Wrote(target fence.Target, readVersion func() (uint64, bool)) {
	k.mu.RLock()
	caching := slices.Collect(k.informersOf(target.Resource))
	k.mu.RUnlock()
	if len(caching) == 0 || k.Options.ClusterWide {
		return
	}
	if version, known := readVersion(); known {
		for _, informer := range caching {
			informer.Store().NoteWrite(target.Namespace, version)
		}
	}
}

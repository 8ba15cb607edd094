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
	k.mu.Lock()
	defer k.mu.Unlock()
	if err := k.refuse(target); err != nil {
		k.fenced.Add(1)
		return nil, nil, err
	}
	ctx, end := k.track(ctx, target.Namespace, write)
	return ctx, end, nil
}

func (k keeper) refuse(target fence.Target) error {
	switch access := k.machine.Access(target.Namespace); {
	case access == lifecycle.Gone:
		// The server would say 403, as the RoleBinding has gone too, and a clean-up would be retried for ever.
		return apierrors.NewNotFound(corev1.Resource("namespaces"), target.Namespace)
	case k.cachesOnlyAsFixed(target):
	case access == lifecycle.Out, access == lifecycle.Paused, k.leaseRanOut(target.Namespace), k.mayBeAnothers(target.Namespace):
		return k.refusal(target.Namespace)
	}
	lacks := false
	for member, m := range k.members {
		if m.Needs().Resource == target.Resource && k.machine.Lacks(target.Namespace, member) {
			lacks = lacks || !m.Member.(Informer).Traits().Private
		}
	}
	for informer := range k.running {
		traits := informer.Traits()
		lacks = lacks || informer.Needs().Resource == target.Resource && traits.Blind && (traits.Fixed == "" || traits.Fixed == target.Namespace)
	}
	if lacks {
		return fmt.Errorf("this controller cannot see the %s of namespace %q, so it does not write them: let it list and watch them there",
			target.Resource, target.Namespace)
	}
	return nil
}

// cachesOnlyAsFixed reports whether the cache's view of a target does not depend on the state of the target's namespace.
func (k keeper) cachesOnlyAsFixed(target fence.Target) bool {
	for member, m := range k.members {
		if m.Needs().Resource == target.Resource && member.Covers(target.Namespace) {
			return false
		}
	}
	for informer := range k.running {
		if informer.Needs().Resource == target.Resource && informer.Traits().Fixed == target.Namespace {
			return true
		}
	}
	return false
}

var verbs = map[string]string{
	http.MethodGet: "get", http.MethodPost: "create", http.MethodPut: "update", http.MethodPatch: "patch", http.MethodDelete: "delete",
}

func (k keeper) Forbidden(r *http.Request, target fence.Target) {
	if !listwatch.IsLoopRequest(r) && k.Active(target.Namespace) {
		k.schedule.Urge(target.Namespace, rights.Focus{Verb: verbs[r.Method], Resource: target.Resource})
	}
}

func (k keeper) Wrote(target fence.Target, readVersion func() (uint64, bool)) {
	var caching []Informer
	k.mu.RLock()
	for informer := range k.running {
		if informer.Needs().Resource == target.Resource && !k.Options.ClusterWide {
			caching = append(caching, informer)
		}
	}
	k.mu.RUnlock()
	if len(caching) == 0 {
		return
	}
	if version, known := readVersion(); known {
		for _, informer := range caching {
			informer.Store().NoteWrite(target.Namespace, version)
		}
	}
}

package rbacprobe

import (
	"fmt"
	"maps"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
)

// typos maps each selected name that may not exist to the namespaces that it may have been
// meant for: those with a binding of ours that have been unselected ever since it came.
type typos map[string]sets.Set[string]

// mayBeMissing reports whether an attempt to create a binding leaves open that the namespace exists.
// A refusal does not count, or a tenant's quota or policy could keep others from being revoked.
func mayBeMissing(outcome Outcome) bool {
	err := outcome.Err
	return outcome.Action == Failed && !apierrors.IsForbidden(err) && !apierrors.IsInvalid(err) && !apierrors.IsBadRequest(err)
}

// protect returns those of the unselected namespaces that must not be pruned, and an error that says why.
func (t typos) protect(missing []string, unselected sets.Set[string]) (sets.Set[string], error) {
	stillMissing := sets.New(missing...)
	maps.DeleteFunc(t, func(name string, _ sets.Set[string]) bool { return !stillMissing.Has(name) })
	kept, suspects := sets.New[string](), []string{}
	for _, name := range missing {
		if meant, seen := t[name]; seen {
			t[name] = meant.Intersection(unselected)
		} else {
			t[name] = unselected
		}
		if len(t[name]) > 0 {
			maps.Copy(kept, t[name])
			suspects = append(suspects, name)
		}
	}
	if len(kept) == 0 {
		return nil, nil
	}
	return kept, fmt.Errorf("pruning nothing in %q, because %q could not be bound and may be mistyped: correct, drop or create each", sets.List(kept), suspects)
}

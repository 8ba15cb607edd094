package rbacprobe

import (
	"cmp"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// typos follows the selected names that may not exist. Each may have been meant for any
// namespace with a binding of ours that has been unselected ever since the name came.
type typos struct {
	pass int
	// By name, the pass since which it has been so.
	missing, unselected map[string]int
}

// mayBeMissing reports whether an attempt to create a binding leaves open that the namespace exists.
// A refusal does not count, or a tenant's quota or policy could keep others from being revoked.
func mayBeMissing(outcome Outcome) bool {
	err := outcome.Err
	return outcome.Action == Failed && !apierrors.IsForbidden(err) && !apierrors.IsInvalid(err) && !apierrors.IsBadRequest(err)
}

// protect returns those of the unselected namespaces that must not be pruned, and an error that says why.
func (t *typos) protect(missing, unselected []string) (kept []string, _ error) {
	t.pass++
	t.missing, t.unselected = t.date(missing, t.missing), t.date(unselected, t.unselected)
	lastCame, firstLeft := 0, t.pass
	for _, came := range t.missing {
		lastCame = max(lastCame, came)
	}
	for _, namespace := range unselected {
		if left := t.unselected[namespace]; left <= lastCame {
			kept, firstLeft = append(kept, namespace), min(firstLeft, left)
		}
	}
	if len(kept) == 0 {
		return nil, nil
	}
	suspects := slices.DeleteFunc(slices.Clone(missing), func(name string) bool { return t.missing[name] < firstLeft })
	return kept, fmt.Errorf("pruning nothing in %q, because %q could not be bound and may be mistyped: correct, drop or create each", kept, suspects)
}

// date gives each name its pass from before, or else the present one.
func (t *typos) date(names []string, before map[string]int) map[string]int {
	since := make(map[string]int, len(names))
	for _, name := range names {
		since[name] = cmp.Or(before[name], t.pass)
	}
	return since
}

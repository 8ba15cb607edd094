package share

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"
)

// patience is how long a newcomer waits before that is a problem. A dead member is gone by then.
const patience = LeaseDuration + 10*time.Second

// Problem says what keeps the replica from its share or from its duties, or returns nil. Call it after Step.
func (r *Replica) Problem(now time.Time) error {
	var errs []error
	if !r.until.IsZero() && !now.Before(r.until) {
		errs = append(errs, fmt.Errorf("this replica has not renewed its Lease for %v, so it serves no namespace until it has", HoldFor))
	}
	if r.term.uid != "" && !r.term.admitted && now.Sub(r.term.began) >= patience {
		errs = append(errs, fmt.Errorf("this replica serves no namespace until %q have handed over: look there for a reconcile that does not end", r.view.holders(r.notYielded())))
	}
	// One failure is no news: replicas race to clean up, and a server that restarts denies everything for a moment.
	for _, name := range slices.Sorted(maps.Keys(r.attempts)) {
		if last := r.attempts[name]; last.failures > 1 {
			errs = append(errs, fmt.Errorf("cannot %s Lease %q: %w", last.verb, name, last.err))
			break
		}
	}
	return errors.Join(errs...)
}

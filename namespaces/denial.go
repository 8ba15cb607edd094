package namespaces

import (
	"time"

	"github.com/nsinformer/nsinformer/internal/readyz"
)

// A denial decides when one candidate's 403s are to be believed. A restarting
// server denies properly bound users, but not once it has said that it is ready.
type denial struct {
	since      time.Time // zero unless every read since has been denied, with the server never seen unready
	nextCounts bool
	confirmed  bool
}

// observe takes the outcome of a read, and reports whether that confirms the denial.
func (d *denial) observe(denied bool, now time.Time) bool {
	switch {
	case !denied:
		*d = denial{}
	case d.nextCounts:
		d.nextCounts, d.confirmed = false, true
		return true
	case d.since.IsZero():
		d.since = now
	}
	return false
}

func (d *denial) inDoubt() bool { return !d.since.IsZero() && !d.confirmed }

// weigh takes the state of the server after the latest denial.
func (d *denial) weigh(state readyz.State, latest time.Time) {
	switch state {
	case readyz.Ready:
		d.nextCounts = true
	case readyz.Opaque:
		d.nextCounts = latest.Sub(d.since) >= patience
	default:
		*d = denial{}
	}
}

package driver

import (
	"errors"

	"k8s.io/klog/v2"
)

// SetProblem records a standing fault that belongs to no one namespace's state, or with a nil error its end.
// The problems of an informer end when it stops. owner is nil for the scope's own.
func (d *Driver) SetProblem(owner Member, subject string, err error) {
	d.mu.Lock()
	defer d.unlock()
	if informer, ok := owner.(Informer); !ok || d.running.Has(informer) {
		d.setProblem(owner, subject, err)
	}
}

// setProblem logs the start and the end of a subject's problem, but no change of its text: that may differ with each retry.
func (d *Driver) setProblem(owner Member, subject string, err error) {
	stood := d.problems.Get(subject) != nil
	d.problems.Put(owner, subject, err)
	switch stands := d.problems.Get(subject) != nil; {
	case stands && !stood:
		d.logs = append(d.logs, func(log klog.Logger) { log.Error(err, "Problem", "subject", subject) })
	case stood && !stands:
		d.logs = append(d.logs, func(log klog.Logger) { log.Info("Problem is over", "subject", subject) })
	}
}

var errUnserved = errors.New("the server does not serve it: install its CRD or API, or stop watching it")

// setUnserved keeps a problem standing while any of the member's tasks finds its resource missing.
func (t *Task) setUnserved(unserved bool) {
	if t.unserved == unserved {
		return
	}
	m := t.member
	if t.unserved = unserved; unserved {
		m.unserved++
	} else {
		m.unserved--
	}
	var err error
	if m.unserved > 0 {
		err = errUnserved
	}
	if _, joined := t.driver.members[t.Feed.Member]; joined {
		t.driver.setProblem(m.Member, "resource "+m.Needs().String(), err)
	}
}

package driver

import (
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"
)

// A SingleReport tells the status and the log how a loop outside the life cycle is doing, as a Task does for one inside.
type SingleReport struct {
	Driver *Driver
	Member Member
	// Fixed is the loop's namespace, or "" if it is cluster-wide.
	Fixed string
	// ClusterScoped says that the kind is. MayBeDenied makes a denial no problem.
	ClusterScoped, MayBeDenied bool

	trouble atomic.Pointer[error]
}

// Set takes why the loop is not up to date, or nil.
func (w *SingleReport) Set(err error) {
	needs := w.Member.Needs()
	subject := needs.String()
	if w.Fixed != "" {
		subject += " in namespace " + w.Fixed
	}
	var problem error
	if err != nil {
		problem = w.explain(needs, err)
	}
	before := w.Trouble()
	if w.trouble.Store(ptr.To(problem)); w.MayBeDenied && apierrors.IsForbidden(err) {
		problem = nil
	} else if err != nil && (before == nil || before.Error() != problem.Error()) {
		w.Driver.Logger().Error(err, "Cannot follow a resource", "resource", subject)
	}
	w.Driver.SetProblem(w.Member, subject, problem)
}

// Trouble returns why the loop is not up to date, in words that quote no object, or nil.
func (w *SingleReport) Trouble() error {
	if err := w.trouble.Load(); err != nil {
		return *err
	}
	return nil
}

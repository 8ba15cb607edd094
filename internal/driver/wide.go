package driver

import (
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// A WideReport tells the status and the log how a cluster-wide loop is doing, as a Task does for a namespace.
type WideReport struct {
	Driver *Driver
	Member Member
	// ClusterScoped says that the kind is. MayBeDenied makes a denial no problem.
	ClusterScoped, MayBeDenied bool

	trouble atomic.Pointer[error]
}

// Set takes why the loop is not up to date, or nil.
func (w *WideReport) Set(err error) {
	needs := w.Member.Needs()
	var problem error
	if err != nil {
		problem = explainClusterWide(needs, w.ClusterScoped, err)
	}
	before := w.Trouble()
	if w.trouble.Store(&problem); w.MayBeDenied && apierrors.IsForbidden(err) {
		problem = nil
	} else if err != nil && (before == nil || before.Error() != problem.Error()) {
		w.Driver.Logger().Error(err, "Cannot follow the cluster", "resource", needs.String())
	}
	w.Driver.SetProblem(w.Member, needs.String(), problem)
}

// Trouble returns why the loop is not up to date, in words that quote no object, or nil.
func (w *WideReport) Trouble() error {
	if err := w.trouble.Load(); err != nil {
		return *err
	}
	return nil
}

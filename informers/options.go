package informers

import (
	"cmp"
	"errors"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/client-go/discovery"

	"github.com/nsinformer/nsinformer/namespaces"
	"github.com/nsinformer/nsinformer/rbacprobe"
)

// ScopeOptions shape a Scope. The zero value is the safe default.
type ScopeOptions struct {
	// Rules are rights that the controller needs in every namespace besides list and
	// watch, such as its write verbs. A namespace that lacks any of them is parked.
	Rules []rbacv1.PolicyRule

	// RequireAll is for controllers that must see every wanted namespace or none. Informers
	// sync only once all are active, and while any is parked the others are withdrawn.
	RequireAll bool

	// SilentWithdrawal keeps the tombstones of withdrawn objects from handlers.
	SilentWithdrawal bool

	// FenceExempt lists namespaces that stay writable after a withdrawal, such as the controller's own.
	FenceExempt []string

	// ProbeQPS bounds the requests a second that look for grants and revocations. Default: 10.
	ProbeQPS float32

	// DenialGrace is how long a 403 must last before it counts. Default: 2 s.
	DenialGrace time.Duration

	// LoadDeadline is how long a namespace may fail to load, while others answer, before it is parked. Default: 30 s.
	LoadDeadline time.Duration

	// DrainPeriod is how long a withdrawn namespace stays out, and fenced, even if it is wanted
	// and allowed again. It should outlast the longest reconcile. Default: 5 s.
	DrainPeriod time.Duration

	// Discovery says which resources of dynamic, metadata and standalone informers are namespaced.
	// Default: the config's. With neither, all but the built-in cluster-scoped kinds are.
	Discovery discovery.ServerResourcesInterface

	// fencePeriod outlasts the longest back-off of client-go's default workqueue. Only tests shorten it.
	fencePeriod time.Duration
}

func (o ScopeOptions) complete() (ScopeOptions, error) {
	if o.ProbeQPS < 0 || o.DenialGrace < 0 || o.LoadDeadline < 0 || o.DrainPeriod < 0 {
		return o, errors.New("ProbeQPS, DenialGrace, LoadDeadline and DrainPeriod must not be negative")
	}
	o.ProbeQPS = cmp.Or(o.ProbeQPS, 10)
	o.DenialGrace = cmp.Or(o.DenialGrace, 2*time.Second)
	o.LoadDeadline = cmp.Or(o.LoadDeadline, 30*time.Second)
	o.DrainPeriod = cmp.Or(o.DrainPeriod, 5*time.Second)
	o.fencePeriod = max(cmp.Or(o.fencePeriod, time.Hour), o.DrainPeriod)
	return o, errors.Join(rbacprobe.Validate(o.Rules), namespaces.ValidateNames(o.FenceExempt...))
}

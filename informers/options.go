package informers

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/discovery"

	"github.com/nsinformer/nsinformer/internal/driver"
	"github.com/nsinformer/nsinformer/internal/lifecycle"
	"github.com/nsinformer/nsinformer/internal/listwatch"
	"github.com/nsinformer/nsinformer/namespaces"
	"github.com/nsinformer/nsinformer/rbacprobe"
)

// ScopeOptions shape a Scope. The zero value is the safe default.
type ScopeOptions struct {
	// OnDemand names the controller's own resources, such as Rollouts. A wanted namespace that has none of
	// them sleeps: it costs one metadata watch for each, and nothing else of it is cached. Its first such
	// object wakes it, and so does a read there. It sleeps again five minutes after the last.
	//
	// With namespaces.All, only these resources are watched cluster-wide. The informers
	// then run in the namespaces that are awake, and need a RoleBinding in each.
	OnDemand []schema.GroupVersionResource

	// Rules are rights that the controller needs in every namespace besides list and
	// watch, such as its write verbs. A namespace that lacks any of them is parked.
	Rules []rbacv1.PolicyRule

	// RequireAll is for controllers that must see every wanted namespace or none. Informers
	// sync only once all are active, and while any is parked the others are withdrawn.
	RequireAll bool

	// WithdrawalTombstones is for controllers that must drop a tenant's routes or metrics when it is withdrawn.
	// Delete handlers then get a tombstone for each of its objects, which [IsWithdrawn] recognises,
	// and a Get there gives NotFound. A controller that deletes things in the cluster must not set it.
	WithdrawalTombstones bool

	// FenceExempt lists namespaces in which writes are never refused, such as the controller's own.
	FenceExempt []string

	// ProbeQPS bounds the checks of rights a second that something prompts: a 403, an event,
	// a change to the Namespace, Scope.Recheck, or a denial in the last minute. Default: 10.
	ProbeQPS float32

	// PollQPS is the rate of all other checks, which find changes of rights
	// in namespaces where nothing happens. A negative value turns them off. Default: 1.
	PollQPS float32

	// DenialGrace is how long a 403 must last before it counts. One that other namespaces
	// meet too must last 15 times as long, as the server or the role is then at fault. Default: 2 s.
	DenialGrace time.Duration

	// LoadDeadline is how long a namespace may hang or give server errors, while others answer, before it is parked. Default: 30 s.
	LoadDeadline time.Duration

	// DrainPeriod is how long a withdrawn namespace stays out even if it is wanted and allowed again.
	// It should outlast the longest reconcile that does not run under Scope.Reconcile. Default: 5 s.
	DrainPeriod time.Duration

	// Discovery says which resources of dynamic, metadata and standalone informers are namespaced.
	// Default: the config's. With neither, all but the built-in cluster-scoped kinds are.
	Discovery discovery.ServerResourcesInterface

	// Only tests shorten these.
	retention, linger time.Duration
}

func (o ScopeOptions) complete() (ScopeOptions, error) {
	if o.ProbeQPS < 0 || o.DenialGrace < 0 || o.LoadDeadline < 0 || o.DrainPeriod < 0 {
		return o, errors.New("ProbeQPS, DenialGrace, LoadDeadline and DrainPeriod must not be negative")
	}
	o.ProbeQPS = cmp.Or(o.ProbeQPS, 10)
	o.PollQPS = cmp.Or(o.PollQPS, 1)
	o.DenialGrace = cmp.Or(o.DenialGrace, listwatch.DefaultGrace)
	o.LoadDeadline = cmp.Or(o.LoadDeadline, 30*time.Second)
	o.DrainPeriod = cmp.Or(o.DrainPeriod, 5*time.Second)
	o.retention = cmp.Or(o.retention, 24*time.Hour)
	o.linger = cmp.Or(o.linger, 5*time.Minute)
	o.OnDemand, o.FenceExempt = slices.Clone(o.OnDemand), slices.Clone(o.FenceExempt)
	for _, resource := range o.OnDemand {
		if resource.Version == "" || len(validation.IsDNS1123Label(resource.Resource)) > 0 {
			return o, fmt.Errorf(`OnDemand has %q: give a group, a version and a plural in lower case, such as "rollouts"`, resource)
		}
	}
	return o, errors.Join(rbacprobe.Validate(o.Rules), namespaces.ValidateNames(o.FenceExempt...))
}

// forDriver takes complete options, and whether the source is namespaces.All.
func (o ScopeOptions) forDriver(all bool) driver.Options {
	home, _ := namespaces.Own() // outside a cluster there is none
	settings := lifecycle.Config{
		Drain: o.DrainPeriod, Deadline: o.LoadDeadline, Retention: o.retention, RequireAll: o.RequireAll, Home: home,
		DeletedFor: min(o.retention, namespaces.DeletionLasts),
	}
	if len(o.OnDemand) > 0 {
		settings.Linger, settings.Everywhere = o.linger, all
	}
	return driver.Options{
		Lifecycle: settings, ClusterWide: all && !settings.Everywhere,
		Rules: o.Rules, AnnounceWithdrawals: o.WithdrawalTombstones, FenceExempt: o.FenceExempt,
		ProbeQPS: float64(o.ProbeQPS), PollQPS: float64(o.PollQPS), DenialGrace: o.DenialGrace,
		Fenced: func(namespace string) error { return &FencedError{namespace} },
	}
}

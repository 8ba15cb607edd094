package informers

import (
	"cmp"
	"errors"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/tools/cache"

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
}

// fencePeriod outlasts the longest back-off of client-go's default workqueue.
const fencePeriod = time.Hour

func (o ScopeOptions) complete() (ScopeOptions, error) {
	if o.ProbeQPS < 0 || o.DenialGrace < 0 || o.LoadDeadline < 0 || o.DrainPeriod < 0 {
		return o, errors.New("ProbeQPS, DenialGrace, LoadDeadline and DrainPeriod must not be negative")
	}
	o.ProbeQPS = cmp.Or(o.ProbeQPS, 10)
	o.DenialGrace = cmp.Or(o.DenialGrace, 2*time.Second)
	o.LoadDeadline = cmp.Or(o.LoadDeadline, 30*time.Second)
	o.DrainPeriod = cmp.Or(o.DrainPeriod, 5*time.Second)
	return o, errors.Join(rbacprobe.Validate(o.Rules), namespaces.ValidateNames(o.FenceExempt...))
}

// An Option shapes the informers of a factory, as its namesake in client-go does.
type Option func(*informerOptions)

type informerOptions struct {
	tweak     func(*metav1.ListOptions)
	transform cache.TransformFunc
	resyncs   map[metav1.Object]time.Duration
}

func collect(options []Option) (o informerOptions) {
	for _, option := range options {
		option(&o)
	}
	return o
}

// WithTweakListOptions changes every list and watch, as with a label selector.
// The function may be called for several namespaces at once.
func WithTweakListOptions(tweak func(*metav1.ListOptions)) Option {
	return func(o *informerOptions) { o.tweak = tweak }
}

// WithTransform changes each object once, before it is stored.
// The function may be called for several namespaces at once.
func WithTransform(transform cache.TransformFunc) Option {
	return func(o *informerOptions) { o.transform = transform }
}

// WithCustomResyncConfig gives some types of the typed factory a resync period of their own.
func WithCustomResyncConfig(periods map[metav1.Object]time.Duration) Option {
	return func(o *informerOptions) { o.resyncs = periods }
}

package informers

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/nsinformer/nsinformer/internal/informer"
)

// An Option shapes the informers of a factory, as its namesake in client-go does.
type Option func(*informer.Options)

func collect(options []Option) (o informer.Options) {
	for _, option := range options {
		option(&o)
	}
	return o
}

// WithTweakListOptions changes every list and watch, as with a label selector.
func WithTweakListOptions(tweak func(*metav1.ListOptions)) Option {
	return func(o *informer.Options) { o.Tweak = tweak }
}

// WithTransform changes each object once, before it is stored.
func WithTransform(transform cache.TransformFunc) Option {
	return func(o *informer.Options) { o.Transform = transform }
}

// WithCustomResyncConfig gives some kinds a resync period of their own. Each key is an empty object of a built-in kind. For
// a dynamic, metadata or standalone informer it may also be an Unstructured or PartialObjectMetadata that has its kind set.
func WithCustomResyncConfig(periods map[metav1.Object]time.Duration) Option {
	return func(o *informer.Options) { o.Resyncs = periods }
}

// WithOptional makes every informer of a factory optional, as [Scope.Optional] does for some.
// It is for controllers that create informers themselves, for whatever kinds they find.
func WithOptional() Option {
	return func(o *informer.Options) { o.Optional = true }
}

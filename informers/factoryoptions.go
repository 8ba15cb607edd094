package informers

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
)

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
func WithTweakListOptions(tweak func(*metav1.ListOptions)) Option {
	return func(o *informerOptions) { o.tweak = tweak }
}

// WithTransform changes each object once, before it is stored.
func WithTransform(transform cache.TransformFunc) Option {
	return func(o *informerOptions) { o.transform = transform }
}

// WithCustomResyncConfig gives some types of the typed factory a resync period of their own.
func WithCustomResyncConfig(periods map[metav1.Object]time.Duration) Option {
	return func(o *informerOptions) { o.resyncs = periods }
}

package listwatch

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

// A Client is the part of a typed, dynamic or metadata client that a Loop needs.
type Client[List runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (List, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// Of returns a source that lists through one client's method, and watches through another's.
func Of[List runtime.Object](list func(context.Context, metav1.ListOptions) (List, error), watch cache.WatchFuncWithContext) *cache.ListWatch {
	return &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return list(ctx, options)
		},
		WatchFuncWithContext: watch,
	}
}

// Selected returns a source for the objects that match a label selector and a field selector. An empty one matches all.
func Selected[List runtime.Object](client Client[List], labels, fields string) *cache.ListWatch {
	selected := func(options metav1.ListOptions) metav1.ListOptions {
		options.LabelSelector, options.FieldSelector = labels, fields
		return options
	}
	return Of(
		func(ctx context.Context, options metav1.ListOptions) (List, error) {
			return client.List(ctx, selected(options))
		},
		func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return client.Watch(ctx, selected(options))
		},
	)
}

package informers

import (
	"context"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/nsinformer/nsinformer/internal/feed"
)

// runFeed completes f with the informer's settings and runs it, until ctx ends or it is denied.
func (i *informer) runFeed(ctx context.Context, namespace string, denied func(error), f *feed.Feed) {
	f.Source = &requests{informer: i, namespace: namespace}
	f.Pacer, f.NotFoundDenies, f.Watches = i.scope.pacer, i.optional, &i.scope.counters.watches
	if i.transform != nil {
		f.Transform = i.transformAlone
	}
	if i.onWatchError != nil {
		f.Report = watchErrors{f.Report, i}
	}
	if err := f.Run(ctx); err != nil {
		denied(err)
	}
}

func (i *informer) transformAlone(object any) (any, error) {
	i.transforming.Lock()
	defer i.transforming.Unlock()
	return i.transform(object)
}

// requests makes an informer's requests in one namespace.
type requests struct {
	*informer
	namespace string
}

func (r *requests) prepare(ctx context.Context, options *metav1.ListOptions) (cache.ListerWatcherWithContext, error) {
	if r.namespace != "" {
		select {
		case <-r.location.asked:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		if err := *r.location.failure.Load(); err != nil {
			return nil, err
		}
	}
	if r.tweak != nil {
		r.tweaking.Lock()
		r.tweak(options)
		r.tweaking.Unlock()
	}
	return cache.ToListerWatcherWithContext(r.listWatch(r.namespace)), nil
}

func (r *requests) ListWithContext(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	source, err := r.prepare(ctx, &options)
	if err != nil {
		return nil, err
	}
	return source.ListWithContext(ctx, options)
}

func (r *requests) WatchWithContext(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	source, err := r.prepare(ctx, &options)
	if err != nil {
		return nil, err
	}
	return source.WatchWithContext(ctx, options)
}

// readRules returns the rights that those requests need. A selector for one name needs them for that name only.
func (i *informer) readRules() needs {
	rule := rbacv1.PolicyRule{APIGroups: []string{i.resource.Group}, Resources: []string{i.resource.Resource}, Verbs: []string{"list", "watch"}}
	var options metav1.ListOptions
	if i.tweak != nil {
		i.tweak(&options)
	}
	if selector, err := fields.ParseSelector(options.FieldSelector); err == nil {
		if name, exact := selector.RequiresExactMatch("metadata.name"); exact {
			rule.ResourceNames = []string{name}
		}
	}
	return needs{i.resource.String(), []rbacv1.PolicyRule{rule}}
}

// watchErrors also gives failures to the caller's watch error handler, with their full text.
type watchErrors struct {
	feed.Reporter
	informer *informer
}

func (w watchErrors) Failed(err error) {
	w.Reporter.Failed(err)
	i := w.informer
	i.reporting.Lock()
	defer i.reporting.Unlock()
	i.onWatchError(i.ctx, i.reflector, feed.Cause(err))
}

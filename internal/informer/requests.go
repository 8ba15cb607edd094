package informer

import (
	"context"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/nsinformer/nsinformer/internal/driver"
	"github.com/nsinformer/nsinformer/internal/fence"
	"github.com/nsinformer/nsinformer/internal/listwatch"
)

func (i *Informer) newLoop(namespace string, s *sink) *listwatch.Loop {
	return &listwatch.Loop{Retrier: listwatch.Retrier{Kind: &i.kind}, Source: &requests{i, namespace}, Sink: s}
}

// passOnErrors also gives a loop's failures to the caller's watch error handler.
func (i *Informer) passOnErrors(loop *listwatch.Loop) {
	if failed := loop.Failed; i.onWatchError != nil {
		loop.Failed = func(failure listwatch.Failure) {
			failed(failure)
			request := &listwatch.Error{Err: failure.Err}
			errors.As(failure.Err, &request)
			i.reporting.Lock()
			defer i.reporting.Unlock()
			i.onWatchError(i.ctx, i.reflector, request.Err)
		}
	}
}

// requests makes an informer's requests in one namespace.
type requests struct {
	informer  *Informer
	namespace string
}

func (r *requests) prepare(options *metav1.ListOptions) (cache.ListerWatcherWithContext, error) {
	i := r.informer
	if r.namespace != i.spec.Fixed {
		if err := *i.undiscovered.Load(); err != nil {
			return nil, err
		}
	}
	if i.spec.Tweak != nil {
		i.tweaking.Lock()
		i.spec.Tweak(options)
		i.tweaking.Unlock()
	}
	return cache.ToListerWatcherWithContext(i.spec.ListWatch(r.namespace)), nil
}

func (r *requests) ListWithContext(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	source, err := r.prepare(&options)
	if err != nil {
		return nil, err
	}
	return source.ListWithContext(ctx, options)
}

func (r *requests) WatchWithContext(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	source, err := r.prepare(&options)
	if err != nil {
		return nil, err
	}
	return source.WatchWithContext(ctx, options)
}

type needs struct {
	*driver.Needs
	seen bool // they are read from a real request
}

// Needs are read from a request as it went out, once there is one. Only that shows
// a selector which a ListerWatcher adds itself, or a resource that a generator has renamed.
func (m member) Needs() *driver.Needs {
	n := m.needs.Load()
	if request := m.kind.Request(); !n.seen && request != nil {
		resource, name := n.Resource, ""
		if target := fence.ParseTarget(request.Path, m.driver.PathPrefix); target.Namespace != "" {
			resource = target.Resource
		}
		if selector, err := fields.ParseSelector(request.Query().Get("fieldSelector")); err == nil {
			name, _ = selector.RequiresExactMatch("metadata.name")
		}
		n = &needs{driver.ReadNeeds(resource, name), true}
		m.needs.Store(n)
	}
	return n.Needs
}

func (i *Informer) reportUnfenced() {
	i.SetProblem("the client of "+i.spec.Resource.String(), errors.New(
		"its writes are not fenced, so a controller could act on an emptied cache: build it after informers.NewScope, from the config that was passed to that"))
}

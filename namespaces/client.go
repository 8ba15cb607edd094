package namespaces

import (
	"context"
	"fmt"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/nsinformer/nsinformer/internal/listwatch"
)

// newClient builds a client from a copy of config. purpose says what for, in errors.
func newClient[C any](config *rest.Config, purpose string, build func(*rest.Config) (C, error)) (client C, err error) {
	if config == nil {
		return client, fmt.Errorf("%s needs a cluster, but none is configured", purpose)
	}
	config = rest.CopyConfig(config)
	// Sources pace themselves, and must not use up the controller's tokens.
	config.RateLimiter, config.QPS = nil, -1
	// A time-out on the client would cut watches short.
	config.Timeout = 0
	if client, err = build(config); err != nil {
		return client, fmt.Errorf("building a client for %s: %w", purpose, err)
	}
	return client, nil
}

// newPacedClient is newClient for a client that lists and watches.
func newPacedClient[C any](config *rest.Config, purpose string, build func(*rest.Config) (C, error)) (client C, pacer *listwatch.Pacer, err error) {
	client, err = newClient(config, purpose, func(config *rest.Config) (none C, err error) {
		if pacer, err = listwatch.NewPacer(config, listwatch.DefaultGrace); err != nil {
			return none, err
		}
		config.Wrap(pacer.Wrap)
		return build(config)
	})
	return client, pacer, err
}

// An observer takes what a list and a watch deliver, one call at a time.
type observer interface {
	// listed takes all the objects that there are.
	listed(objects []runtime.Object)
	// changed takes an object that was added, modified or deleted.
	changed(object runtime.Object, deleted bool)
	// setStatus takes a failure, or nil when the observer is up to date.
	setStatus(err error)
}

// observe lists and watches until ctx ends. It makes no call to the observer once it has returned.
func observe(ctx context.Context, pacer *listwatch.Pacer, source cache.ListerWatcherWithContext, sink *observerSink) {
	defer sink.close()
	loop := listwatch.Loop{
		Retrier: listwatch.Retrier{Pacer: pacer, Kind: &listwatch.Kind{}, Failed: func(f listwatch.Failure) { sink.setStatus(f.Err) }},
		Source:  source,
		Sink:    sink,
		Current: func() { sink.setStatus(nil) },
	}
	loop.RunThroughDenials(ctx)
}

// An observerSink is the [listwatch.Sink] for an observer. It drops the call that may come after the loop has ended.
type observerSink struct {
	mu       sync.Mutex // held during each call to observer
	observer observer   // nil once closed
}

func (s *observerSink) Replace(objects []runtime.Object, _ string) error {
	s.call(func(o observer) { o.listed(objects) })
	return nil
}

func (s *observerSink) Apply(event watch.Event, _ string) {
	if event.Type != watch.Bookmark {
		s.call(func(o observer) { o.changed(event.Object, event.Type == watch.Deleted) })
	}
}

func (s *observerSink) setStatus(err error) { s.call(func(o observer) { o.setStatus(err) }) }

func (s *observerSink) close() { s.call(func(observer) { s.observer = nil }) }

func (s *observerSink) call(do func(observer)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.observer != nil {
		do(s.observer)
	}
}

// explainDenial adds the remedy to a 403, and returns other errors as they are.
func explainDenial(err error, remedy string) error {
	if apierrors.IsForbidden(err) {
		return fmt.Errorf("%w: %s", err, remedy)
	}
	return err
}

package namespaces

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	"github.com/nsinformer/nsinformer/internal/pace"
)

const (
	listTimeout = time.Minute
	// retryPause is the least time between two rounds of a feed. Jitter adds up to half.
	retryPause = 2 * time.Second
)

// newClient builds a client from a copy of config. purpose says what for, in errors.
func newClient[C any](config *rest.Config, purpose string, build func(*rest.Config) (C, error)) (client C, err error) {
	if config == nil {
		return client, fmt.Errorf("%s needs a cluster, but none is configured", purpose)
	}
	config = rest.CopyConfig(config)
	// Feeds pace themselves, and must not use up the controller's tokens.
	config.RateLimiter, config.QPS = nil, -1
	// A time-out on the client would cut watches short.
	config.Timeout = 0
	if client, err = build(config); err != nil {
		return client, fmt.Errorf("building a client for %s: %w", purpose, err)
	}
	return client, nil
}

// A feed follows objects in rounds: a consistent read, then a watch until the server ends it.
// It stands in for a Reflector, which hides failed watches and may list stale data.
type feed struct {
	// timeout limits a read, and the opening of a watch.
	timeout time.Duration
	// read takes in the present state, and returns the version to watch from.
	read  func(context.Context) (version string, err error)
	watch func(ctx context.Context, version string) (watch.Interface, error)
	// event takes in an object that was added, changed or deleted.
	event func(object runtime.Object, deleted bool)
	// status hears nil when the watch is open, and the error that ends a round.
	status func(error)
}

// run makes rounds until ctx ends.
func (f feed) run(ctx context.Context) {
	pause := retryPause
	for {
		if f.round(ctx) == nil {
			pause = retryPause
		}
		if !pace.Sleep(ctx, wait.Jitter(pause, 0.5)) {
			return
		}
		// Back off, but stay quick enough that a grant is noticed soon.
		pause = min(2*pause, 4*retryPause)
	}
}

func (f feed) round(ctx context.Context) error {
	err := f.readAndWatch(ctx)
	if err != nil && ctx.Err() == nil {
		f.status(err)
	}
	return err
}

func (f feed) readAndWatch(ctx context.Context) error {
	errNoResponse := fmt.Errorf("no response in %v", f.timeout)
	readCtx, cancelRead := context.WithTimeoutCause(ctx, f.timeout, errNoResponse)
	version, err := f.read(readCtx)
	cancelRead()
	if err != nil {
		return err
	}

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	opening := time.AfterFunc(f.timeout, func() { cancel(errNoResponse) })
	watcher, err := f.watch(ctx, version)
	opening.Stop()
	if err != nil {
		return err
	}
	defer watcher.Stop()
	f.status(nil)
	// The channel closes when ctx ends, as that breaks the connection.
	for event := range watcher.ResultChan() {
		switch event.Type {
		case watch.Added, watch.Modified, watch.Deleted:
			f.event(event.Object, event.Type == watch.Deleted)
		case watch.Error:
			if err := apierrors.FromObject(event.Object); !apierrors.IsResourceExpired(err) {
				return err
			}
			return nil
		}
	}
	return nil
}

// explainDenial adds the remedy to a 403, and returns other errors as they are.
func explainDenial(err error, remedy string) error {
	if apierrors.IsForbidden(err) {
		return fmt.Errorf("%w: %s", err, remedy)
	}
	return err
}

// Package relay delivers a store's events to handlers through one stock
// informer, so that registration, resync and sync checks are client-go's own.
package relay

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/nsinformer/nsinformer/internal/mailbox"
	"github.com/nsinformer/nsinformer/internal/store"
)

// New returns an informer that lists and watches s. Run it once s is complete:
// what s holds then is the initial list.
func New(s *store.Store, description string, resync time.Duration) cache.SharedIndexInformer {
	src := &source{store: s}
	informer := cache.NewSharedIndexInformerWithOptions(plainList{&cache.ListWatch{ListWithContextFunc: src.list, WatchFuncWithContext: src.watch}}, nil,
		cache.SharedIndexInformerOptions{ResyncPeriod: resync, ObjectDescription: description})
	// These fail only once it has started. The only error to handle is its own stop.
	_ = informer.SetTransform(unwrap)
	_ = informer.SetWatchErrorHandler(func(*cache.Reflector, error) {})
	return informer
}

// source is a ListerWatcher whose watch carries on exactly where its list ended.
type source struct {
	store  *store.Store
	stream *stream
}

// A stream carries events in order, from under the store's lock to the stock reflector.
type stream struct {
	results chan watch.Event
	backlog *mailbox.Mailbox[store.Event]
	behind  atomic.Int64 // events that went to the backlog and have yet to reach results
}

// emit spares the usual event, a single change with nothing ahead of it, a goroutine's wake-up.
func (s *stream) emit(events ...store.Event) {
	if len(events) == 1 && events[0].Type != store.Withdrawn && s.behind.Load() == 0 {
		select {
		case s.results <- wrap(events[0]):
			return
		default:
		}
	}
	s.behind.Add(int64(len(events)))
	s.backlog.Put(events...)
}

// plainList keeps client-go 0.35 and later from asking for a streaming list.
type plainList struct{ *cache.ListWatch }

func (plainList) IsWatchListSemanticsUnSupported() bool { return true }

func (s *source) list(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
	if err := ctx.Err(); err != nil {
		return nil, err // an informer that is stopped early must not sync on its way out
	}
	s.stream = &stream{results: make(chan watch.Event, 64), backlog: mailbox.New[store.Event]()}
	objects := s.store.Subscribe(s.stream.emit)
	list := &internalversion.List{Items: make([]runtime.Object, len(objects))}
	for i, object := range objects {
		list.Items[i] = wrap(store.Event{Object: object}).Object
	}
	return list, nil
}

func (s *source) watch(_ context.Context, options metav1.ListOptions) (watch.Interface, error) {
	if options.SendInitialEvents != nil {
		return nil, errors.New("streaming lists are not supported")
	}
	ctx, cancel := context.WithCancel(context.Background())
	w := &watcher{stream: s.stream, cancel: cancel}
	w.pump.Go(func() {
		for event := range w.backlog.All(ctx) {
			select {
			case w.results <- wrap(event):
				w.behind.Add(-1)
			case <-ctx.Done():
			}
		}
	})
	return w, nil
}

type watcher struct {
	*stream
	cancel context.CancelFunc
	pump   sync.WaitGroup
}

func (w *watcher) ResultChan() <-chan watch.Event { return w.results }

func (w *watcher) Stop() {
	w.cancel()
	w.pump.Wait()
}

// Spent returns a stock informer that has run and stopped, and so refuses every setting.
var Spent = sync.OnceValue(func() cache.SharedIndexInformer {
	informer := New(store.New(nil), "nothing", 0)
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	informer.RunWithContext(ctx)
	return informer
})

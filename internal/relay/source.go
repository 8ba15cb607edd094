package relay

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/nsinformer/nsinformer/internal/mailbox"
	"github.com/nsinformer/nsinformer/internal/store"
)

// source is a ListerWatcher whose watch carries on exactly where its list ended.
type source struct {
	store    *store.Store
	carriers *carriers
	stream   *stream
}

// A stream carries events in order, from under the store's lock to the stock reflector.
type stream struct {
	carriers *carriers
	results  chan watch.Event
	backlog  *mailbox.Mailbox[store.Event]
	behind   atomic.Int64 // events that went to the backlog and have yet to reach results
}

// emit spares the usual event, a single change with nothing ahead of it, a goroutine's wake-up.
func (s *stream) emit(events ...store.Event) {
	if e := events[0]; len(events) == 1 && (e.Type == store.Put || e.Type == store.Deleted) &&
		s.behind.Load() == 0 && len(s.results) < cap(s.results) {
		translate(e, func(kind watch.EventType, content any) {
			s.results <- watch.Event{Type: kind, Object: s.carriers.load(content)}
		})
		return
	}
	s.behind.Add(int64(len(events)))
	s.backlog.Put(events...)
}

func (s *source) list(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
	if err := ctx.Err(); err != nil {
		return nil, err // an informer that is stopped early must not sync on its way out
	}
	s.stream = &stream{carriers: s.carriers, results: make(chan watch.Event, 64), backlog: mailbox.New[store.Event]()}
	objects := s.store.Subscribe(s.stream.emit)
	list := &internalversion.List{Items: make([]runtime.Object, len(objects))}
	for i, object := range objects {
		list.Items[i] = s.carriers.load(object)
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
			translate(event, func(kind watch.EventType, content any) {
				select {
				case w.results <- watch.Event{Type: kind, Object: w.carriers.load(content)}:
				case <-ctx.Done():
				}
			})
			w.behind.Add(-1)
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

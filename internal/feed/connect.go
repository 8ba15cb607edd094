package feed

import (
	"context"
	"errors"
	"reflect"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/pager"

	"github.com/nsinformer/nsinformer/internal/pace"
)

// connect is one attempt to have the partition listed and the watch open.
func (f *Feed) connect(ctx context.Context, patient bool) error {
	if err := f.prove(ctx, patient); err != nil {
		return err
	}
	if !f.listed {
		// For a small namespace a plain list is several times cheaper than a
		// streaming one, unless it has to wait for the client's rate limiter.
		err := pace.ErrThrottled
		if !f.Large || patient || f.unsure == "list" {
			err = f.list(ctx, patient)
		}
		if errors.Is(err, pace.ErrThrottled) && f.unsure != "list" {
			return f.stream(ctx)
		} else if err != nil {
			return err
		}
	}
	f.unsure = ""
	return f.watch(ctx, metav1.ListOptions{ResourceVersion: f.version})
}

// prove makes the cheapest request that needs the right in doubt, unless connect is about to need it first.
func (f *Feed) prove(ctx context.Context, patient bool) error {
	switch {
	case f.unsure == "watch":
		if err := f.watch(ctx, metav1.ListOptions{ResourceVersion: "0"}); err != nil {
			return err
		}
		f.stop()
		f.unsure = ""
	case f.unsure == "list" && f.listed:
		_, err := f.page(ctx, metav1.ListOptions{Limit: 1}, patient)
		return err
	}
	return nil
}

func (f *Feed) list(ctx context.Context, patient bool) error {
	pages := pager.ListPager{PageFn: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return f.page(ctx, options, patient || options.Continue != "")
	}}
	if f.Large && f.version == "" {
		pages.PageSize = 500
	}
	list, _, err := pages.ListWithAlloc(ctx, metav1.ListOptions{ResourceVersion: f.version})
	if isExpired(err) {
		list, _, err = pages.ListWithAlloc(ctx, metav1.ListOptions{})
	}
	if err != nil {
		return err
	}
	accessor, err := meta.ListAccessor(list)
	if err != nil {
		return &Error{"list", err}
	}
	items, err := meta.ExtractListWithAlloc(list)
	if err != nil {
		return &Error{"list", err}
	}
	objects := make([]any, len(items))
	for i, item := range items {
		if objects[i], err = f.transform(item); err != nil {
			return &Error{"list", err}
		}
	}
	return f.replace(objects, accessor.GetResourceVersion())
}

func (f *Feed) replace(objects []any, version string) error {
	if err := f.Partition.Replace(objects, version); err != nil {
		return &Error{"list", err}
	}
	f.version, f.listed = version, true
	return nil
}

func (f *Feed) page(ctx context.Context, options metav1.ListOptions, patient bool) (runtime.Object, error) {
	if !patient {
		ctx = impatient{ctx}
	}
	list, err := f.Source.ListWithContext(ctx, options)
	if !patient && isThrottled(err) {
		return nil, pace.ErrThrottled
	} else if err != nil {
		return nil, &Error{"list", err}
	}
	return list, nil
}

// stream lists through a watch, which no client throttles, and leaves that watch open.
// Unless it is refused, a failure asks for a plain list: not every server can stream.
func (f *Feed) stream(ctx context.Context) error {
	const silence = 10 * time.Second // a server that ignores the request never marks the list's end
	send := true
	err := f.watch(ctx, metav1.ListOptions{
		ResourceVersion: f.version, ResourceVersionMatch: metav1.ResourceVersionMatchNotOlderThan, SendInitialEvents: &send,
	})
	if apierrors.IsForbidden(err) || apierrors.IsNotFound(err) {
		return err
	} else if err != nil {
		return pace.ErrThrottled
	}
	var objects []any
	for timer := time.NewTimer(silence); ; timer.Reset(silence) {
		var event watch.Event
		select {
		case event = <-f.watcher.ResultChan():
		case <-timer.C:
		case <-ctx.Done():
		}
		if ctx.Err() != nil {
			return ctx.Err()
		} else if event.Type == watch.Added {
			object, err := f.transform(event.Object)
			if err != nil {
				return &Error{"list", err}
			}
			objects = append(objects, object)
		} else if end, err := meta.Accessor(event.Object); event.Type == watch.Bookmark && err == nil &&
			end.GetAnnotations()[metav1.InitialEventsAnnotationKey] == "true" {
			return f.replace(objects, end.GetResourceVersion())
		} else {
			return pace.ErrThrottled
		}
	}
}

// client-go returns this kind of watcher, and no error, when the connection broke.
var emptyWatch = reflect.TypeOf(watch.NewEmptyWatch())

// watch opens a watch that lasts until f.stop is called or ctx ends.
func (f *Feed) watch(ctx context.Context, options metav1.ListOptions) error {
	options.AllowWatchBookmarks, options.TimeoutSeconds = true, watchTimeout()
	watcher, err := f.Source.WatchWithContext(ctx, options)
	if err == nil && reflect.TypeOf(watcher) == emptyWatch {
		err = errShortWatch
	}
	if err != nil {
		f.listed = f.listed && !isExpired(err)
		return &Error{"watch", err}
	}
	f.Watches.Add(1)
	stop := sync.OnceFunc(func() {
		watcher.Stop()
		f.Watches.Add(-1)
		drain(watcher)
	})
	context.AfterFunc(ctx, stop)
	f.watcher, f.stop = watcher, stop
	return nil
}

// drain frees the goroutine of a stopped watch.Filter, which otherwise waits for ever to pass on an event.
// It may take events from under a reader, who must therefore ignore those that come after ctx has ended.
func drain(watcher watch.Interface) {
	limit := time.After(100 * time.Millisecond) // not every watcher closes its channel
	for open := true; open; {
		select {
		case _, open = <-watcher.ResultChan():
		case <-limit:
			return
		}
	}
}

package listwatch

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/pager"
)

const (
	pageSize = 500
	// The limit is for each page, so a list that is slow but moving always ends.
	pageLimit = 2 * time.Minute
	openLimit = 20 * time.Second
	// Watches are renewed after one to two renewal periods, as client-go's are.
	renewal = 5 * time.Minute
)

// connect is one attempt. After a success the watch is open, unless the resource cannot be watched.
func (l *Loop) connect(ctx context.Context) (err error) {
	defer func() { l.fallBack(err) }()
	if err := l.check(ctx); err != nil {
		return err
	}
	if l.next == relist && l.Kind.Throttled && !l.Kind.cannotStream.Load() {
		if err := l.stream(ctx); !errors.Is(err, errCannotStream) {
			return err
		}
	}
	if l.next == relist {
		if err := l.list(ctx); err != nil {
			return err
		}
	}
	l.open, err = l.watch(ctx, metav1.ListOptions{ResourceVersion: l.version})
	if apierrors.IsMethodNotSupported(err) {
		return nil
	}
	return err
}

// check makes the request that the next step needs before a watch can resume, and asks for a list if it cannot.
// A server accepts a watch from a version that it has not reached, and then says nothing.
func (l *Loop) check(ctx context.Context) error {
	if l.Pacer.outages.Load() != l.outages {
		l.next = relist
	}
	if l.next == checkRights || l.next == checkVersion && l.Kind.floorAfter(l.needed) == "" {
		began := l.Kind.now()
		list, err := l.page(ctx, metav1.ListOptions{Limit: 1})
		if err != nil {
			return err
		}
		if accessor, err := meta.ListAccessor(list); err == nil {
			l.Kind.noteConsistentRead(began, accessor.GetResourceVersion())
		}
	}
	if l.Kind.restoreCount() != l.restores {
		l.next = relist
	}
	return nil
}

// A read is a list that is either consistent or, which costs the server less, not older than the Kind's floor.
type read struct {
	floor string
	began uint64
}

func (l *Loop) beginRead() read { return read{l.Kind.floorAfter(l.needed), l.Kind.now()} }

func (l *Loop) finishRead(r read, objects []runtime.Object, version string) error {
	if r.floor == "" {
		l.Kind.noteConsistentRead(r.began, version)
	}
	restores := l.Kind.restoreCount()
	if err := l.Sink.Replace(objects, version); err != nil {
		return &Error{"list", err}
	}
	l.next, l.version, l.restores, l.outages = resume, version, restores, l.Pacer.outages.Load()
	l.listed.Store(true)
	return nil
}

func (l *Loop) list(ctx context.Context) error {
	read := l.beginRead()
	options := metav1.ListOptions{ResourceVersion: read.floor}
	if read.floor != "" {
		options.ResourceVersionMatch = metav1.ResourceVersionMatchNotOlderThan
	}
	pages := pager.ListPager{PageFn: l.page, PageSize: pageSize, FullListIfExpired: true}
	list, _, err := pages.ListWithAlloc(ctx, options)
	if err != nil {
		return err
	}
	accessor, err := meta.ListAccessor(list)
	if err != nil {
		return &Error{"list", err}
	}
	objects, err := meta.ExtractListWithAlloc(list)
	if err != nil {
		return &Error{"list", err}
	}
	return l.finishRead(read, objects, accessor.GetResourceVersion())
}

func (l *Loop) page(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	if l.Kind.Throttled {
		select {
		case l.Pacer.alone <- struct{}{}:
			release := sync.OnceFunc(func() { <-l.Pacer.alone })
			defer release()
			defer time.AfterFunc(ticketLease, release).Stop() // a list that hangs holds up nobody
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	ctx, call := l.begin(ctx, pageLimit)
	defer call.cancel(nil)
	list, err := l.Source.ListWithContext(ctx, options)
	return list, call.end(ctx, "list", err)
}

// An openWatch lasts until it is stopped or its loop's context ends.
type openWatch struct {
	watch.Interface
	expires time.Time // when the server is to end it
	stop    func()
}

func (l *Loop) watch(ctx context.Context, options metav1.ListOptions) (*openWatch, error) {
	seconds := int64((renewal + rand.N(renewal)).Seconds())
	options.AllowWatchBookmarks, options.TimeoutSeconds = true, &seconds
	expires := time.Now().Add(time.Duration(seconds) * time.Second)
	ctx, call := l.begin(ctx, openLimit)
	watcher, watchErr := l.Source.WatchWithContext(ctx, options)
	if err := call.end(ctx, "watch", watchErr); err != nil {
		if call.cancel(nil); watchErr == nil {
			watcher.Stop()
		}
		return nil, err
	}
	l.Pacer.watches.Add(1)
	stop := sync.OnceFunc(func() {
		watcher.Stop()
		call.cancel(nil)
		l.Pacer.watches.Add(-1)
		drain(watcher)
	})
	context.AfterFunc(ctx, stop)
	return &openWatch{watcher, expires, stop}, nil
}

// drain frees the goroutine of a stopped watch.Filter, which otherwise waits for ever to pass on an event.
// It may take events from under a reader, who must therefore ignore those that come after its context has ended.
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

// Package feed lists and watches one resource in one namespace.
//
// It does the job of client-go's Reflector, which cannot be used here: that hides
// watch errors behind a back-off of its own, so reconnects cannot be paced across
// namespaces, and it picks the kind of list by client-go's version, not by its cost.
//
//   - Ready is reported only when the list is stored and the watch is open.
//   - The partition never goes back in time, and no failure empties it.
//   - An object that cannot be taken in fails the feed, unless Skip is set.
package feed

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/nsinformer/nsinformer/internal/pace"
	"github.com/nsinformer/nsinformer/internal/store"
)

// A Reporter hears how a feed is doing.
type Reporter interface {
	pace.Reporter
	Ready()
}

// A Feed keeps a partition up to date. Set its exported fields, then call Run once.
type Feed struct {
	Source    cache.ListerWatcherWithContext
	Transform cache.TransformFunc
	Partition *store.Partition
	Pacer     *pace.Pacer
	Report    Reporter
	// Watches counts the open watches.
	Watches *atomic.Int64
	// Verify makes the feed prove again that it may list and watch.
	Verify <-chan struct{}

	// Consistent makes the first list a consistent read.
	Consistent bool
	// Large suits one large list: it streams or comes in pages, and may take long.
	Large bool
	// Skip, if set, is told of an event whose object cannot be taken in, and the feed goes on.
	Skip func(error)
	// NotFoundDenies makes a resource that is not served count as denied, until it has been listed.
	NotFoundDenies bool
	// Retries is the confirmed denial that this feed tries again, or nil.
	Retries error

	version string // the partition's resource version
	listed  bool   // the partition is complete as of version
	unsure  string // a verb whose right is to be proved before anything else
	watcher watch.Interface
	stop    func() // ends watcher
}

const (
	// A watch that lasts for proof, or delivers an event, is known to work.
	proof = time.Second
	// Watches are renewed after one to two renewal periods, as client-go's are.
	renewal = 5 * time.Minute
	// A reconnect that takes longer than lag is reported.
	lag = 2 * time.Second
)

// Run returns the error of a confirmed denial, or nil when ctx ends.
func (f *Feed) Run(ctx context.Context) error {
	report := &lagReporter{Reporter: f.Report}
	retrier := pace.Retrier{Pacer: f.Pacer, Report: report, Denied: f.Retries != nil, NotFoundDenies: f.NotFoundDenies, Lengthy: f.Large}
	if denial := (*Error)(nil); errors.As(f.Retries, &denial) {
		f.unsure = denial.Verb
	}
	f.version = "0"
	if f.Consistent {
		f.version = ""
	}
	expired := false
	for first := true; ; first = false {
		cancel, err := retrier.Do(ctx, f.connect)
		report.disarm()
		if ctx.Err() != nil {
			return nil
		} else if err != nil {
			return err
		}
		if first {
			f.Report.Ready()
		}
		err = f.follow(ctx, func() {
			retrier.Settle()
			expired = false
			f.Report.Ready()
		})
		f.stop()
		cancel()
		if ctx.Err() != nil {
			return nil
		}
		if err != nil && !errors.Is(err, errShortWatch) && !apierrors.IsTooManyRequests(err) {
			f.listed = false
		}
		if err == nil || isExpired(err) && !expired {
			// Routine, unless it takes long or happens again at once.
			expired = expired || err != nil
			report.arm()
		} else {
			f.Report.Failed(&Error{"watch", err})
			retrier.Backoff(ctx)
		}
	}
}

// A lagReporter reports a reconnect that is stuck in the queue, and so has no error of its own.
type lagReporter struct {
	Reporter
	timer *time.Timer
}

func (r *lagReporter) arm() {
	r.timer = time.AfterFunc(lag, func() { r.Reporter.Failed(&Error{"watch", errReconnecting}) })
}

func (r *lagReporter) disarm() {
	if r.timer != nil {
		r.timer.Stop()
	}
}

func (r *lagReporter) Failed(err error) {
	r.disarm()
	r.Reporter.Failed(err)
}

// follow applies events until the watch ends. It calls proven once the watch is known to work.
func (f *Feed) follow(ctx context.Context, proven func()) error {
	timer, works := time.NewTimer(proof), false
	defer timer.Stop()
	prove := func() {
		if !works {
			works = true
			timer.Reset(2*renewal + time.Minute) // by then the server must have ended the watch
			proven()
		}
	}
	for results := f.watcher.ResultChan(); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-f.Verify:
			f.unsure = "list"
			return nil
		case <-timer.C:
			if works {
				return nil
			}
			prove()
		case event, open := <-results:
			if !open && !works {
				return errShortWatch
			} else if !open || ctx.Err() != nil {
				return nil
			}
			if err := f.apply(event); err != nil && f.Skip != nil && errors.As(err, new(*store.ObjectError)) {
				f.Skip(err)
			} else if err != nil {
				return err
			}
			prove()
		}
	}
}

func (f *Feed) apply(event watch.Event) error {
	if event.Type == watch.Error {
		return apierrors.FromObject(event.Object)
	}
	accessor, err := meta.Accessor(event.Object)
	if err != nil {
		return err
	}
	version := accessor.GetResourceVersion()
	if event.Type == watch.Bookmark {
		f.Partition.Advance(version)
	} else {
		object, err := f.transform(event.Object)
		if err != nil {
			return err
		}
		write := f.Partition.Put
		if event.Type == watch.Deleted {
			write = f.Partition.Delete
		}
		if err := write(object, version); err != nil {
			return err
		}
	}
	f.version = version
	return nil
}

func (f *Feed) transform(object any) (any, error) {
	if f.Transform == nil {
		return object, nil
	}
	transformed, err := f.Transform(object)
	if err != nil {
		key, _ := cache.MetaNamespaceKeyFunc(object)
		return nil, &store.ObjectError{Key: key, Step: "the transform of", Err: err}
	}
	return transformed, nil
}

func watchTimeout() *int64 {
	seconds := int64((renewal + rand.N(renewal)).Seconds())
	return &seconds
}

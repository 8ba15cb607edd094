package listwatch

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

// A Sink takes what a Loop reads. The calls never overlap, but one may still come after Run has returned for the end of its context.
type Sink interface {
	// Replace takes a whole list. If it fails, so does the attempt.
	Replace(objects []runtime.Object, version string) error
	// Apply takes an event that is Added, Modified, Deleted or Bookmark.
	Apply(event watch.Event, version string)
}

// A Loop keeps a Sink up to date. Set its exported fields and those of the Retrier, which needs a Kind, before Run.
type Loop struct {
	Retrier
	Source cache.ListerWatcherWithContext
	Sink   Sink
	// Current is called when the sink has become up to date: at the first success, and after failures.
	// A resource that cannot be watched (405) is polled, and counts as up to date.
	Current func()
	// Verify, if set, makes the loop close its watch and prove that it may still list and watch.
	Verify <-chan struct{}

	next     step
	version  string      // what the sink has reached
	listed   atomic.Bool // the sink has had a list
	needed   uint64      // the Kind's moment since when the sink may lack events
	restores int         // the Kind's count when the sink was listed
	outages  int64       // the Pacer's count when the last watch ended
	open     *openWatch
}

// A step is what an attempt must do before it opens the watch.
type step uint8

const (
	relist step = iota
	// resume: nothing, as the last watch ran its full time.
	resume
	// checkVersion: find out whether the storage was restored, as the last watch ended early.
	checkVersion
	// checkRights: make a list request, as Verify asked for proof.
	checkRights
)

const (
	// A watch that lasts this long, or delivers an event, is known to work.
	watchProof = time.Second
	// A reconnect that takes longer than this is reported.
	reconnectLag = 2 * time.Second
)

// Listed reports whether the sink has had a list, although the watch may be failing. Call it from Failed.
func (l *Loop) Listed() bool {
	return l.listed.Load() && l.streak.verdict != Denied && l.streak.verdict != Unserved
}

// Run returns the error of a confirmed denial, or nil when ctx ends. After a denial it may be called again.
func (l *Loop) Run(ctx context.Context) error {
	l.next, l.needed = relist, l.Kind.now()
	justExpired := false
	for first := true; ; first = false {
		if err := l.Do(ctx, l.connect); ctx.Err() != nil {
			return nil
		} else if err != nil {
			return err
		}
		if first || l.open == nil {
			l.Current()
		}
		if l.open == nil {
			l.pause(ctx) // polls at the pace of the back-off, as the Reflector does
			l.next, l.needed = relist, l.Kind.now()
			continue
		}
		err := l.follow(ctx, func() {
			l.resetBackoff()
			justExpired = false
			l.Current()
		})
		if ctx.Err() != nil {
			return nil
		}
		l.Kind.noteWatchEnd(l.version)
		l.needed, l.outages = l.Kind.now(), l.Pacer.outages.Load()
		if l.fallBack(err); l.next == checkVersion || l.next == relist {
			l.Pacer.window.broke()
		}
		if err == nil || isExpired(err) && !justExpired {
			justExpired = err != nil
			l.setAlarm(reconnectLag, func() { l.Failed(Failure{Err: &Error{"watch", ErrReconnecting}}) })
		} else {
			l.Failed(Failure{Err: &Error{"watch", err}})
			l.pause(ctx)
		}
	}
}

// RunThroughDenials is Run for a caller with no other way to learn of a grant. It returns when ctx ends.
// After a denial it tries again every 2 s at first, and every 30 s after a few minutes.
func (l *Loop) RunThroughDenials(ctx context.Context) {
	var deniedSince time.Time
	current := l.Current
	l.Current = func() {
		deniedSince = time.Time{}
		current()
	}
	for l.Run(ctx) != nil {
		if deniedSince.IsZero() {
			deniedSince = time.Now()
		}
		Sleep(ctx, min(max(time.Since(deniedSince)/6, 2*time.Second), 30*time.Second))
	}
}

// fallBack makes the next attempt list again after a failure. Only a 429 says for sure that the server is still the same.
func (l *Loop) fallBack(err error) {
	if err != nil && !apierrors.IsTooManyRequests(err) {
		l.next, l.needed = relist, l.Kind.now()
	}
}

// follow applies events until the watch ends, and chooses the next step. It calls proven once the watch is known to work.
func (l *Loop) follow(ctx context.Context, proven func()) error {
	open := l.open
	defer open.stop()
	l.open, l.next = nil, checkVersion
	timer, works := time.NewTimer(watchProof), false
	defer timer.Stop()
	prove := func() {
		if !works {
			works = true
			timer.Reset(time.Until(open.expires) + time.Minute) // by then a server that is alive has ended the watch
			proven()
		}
	}
	for results := open.ResultChan(); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-l.Verify:
			l.next = checkRights
			return nil
		case <-timer.C:
			if works {
				return nil
			}
			prove()
		case event, more := <-results:
			switch {
			case ctx.Err() != nil:
				return nil
			case !more && !works:
				return errShortWatch
			case !more:
				if !time.Now().Before(open.expires) {
					l.next = resume
				}
				return nil
			case event.Type == watch.Error:
				return apierrors.FromObject(event.Object)
			}
			object, err := meta.Accessor(event.Object)
			if err != nil {
				return errors.Join(errors.New("an event has no object"), err)
			}
			l.version = object.GetResourceVersion()
			l.Sink.Apply(event, l.version)
			prove()
		}
	}
}

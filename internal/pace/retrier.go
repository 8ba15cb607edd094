package pace

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// ErrNoAnswer is the failure of an attempt that hangs.
var ErrNoAnswer = errors.New("the server has not answered")

// A Reporter hears how attempts are going.
type Reporter interface {
	// Failed gives an error that will be retried.
	Failed(err error)
	// Overdue comes every second once the deadline has been spent without a success.
	Overdue(err error)
}

// A Retrier makes one caller's attempts. Set its exported fields before use.
type Retrier struct {
	Pacer  *Pacer
	Report Reporter
	// Denied says that a denial is confirmed already, so that one more is enough.
	Denied bool
	// NotFoundDenies makes a 404 count like a 403 until the first success.
	NotFoundDenies bool
	// Lengthy gives each attempt an hour, in place of two minutes.
	Lengthy bool

	succeeded bool
	spent     time.Duration // in attempts and back-off before the first success; queues do not count
	failures  int           // since Settle
	suspicion Suspicion
}

// An Attempt does some work. patient lets it wait for a rate limiter. After a
// success ctx stays alive, for a watch that the attempt opened.
type Attempt func(ctx context.Context, patient bool) error

// Do repeats an attempt until it succeeds, and returns the function that ends its
// context. The only errors are a confirmed denial and the end of ctx.
func (r *Retrier) Do(ctx context.Context, attempt Attempt) (context.CancelFunc, error) {
	patient := false
	for {
		queue := r.Pacer.slots
		if patient {
			queue = r.Pacer.turn
		}
		if !queue.take(ctx) {
			return nil, ctx.Err()
		}
		release := sync.OnceFunc(queue.free)
		decisive := r.Denied || r.suspicion.Decisive(ctx, r.Pacer.server, r.Pacer.grace)
		cancel, err := r.try(ctx, attempt, patient, release)
		patient = errors.Is(err, ErrThrottled)
		denial := apierrors.IsForbidden(err) || r.NotFoundDenies && !r.succeeded && apierrors.IsNotFound(err)
		switch {
		case ctx.Err() != nil:
			release()
			return nil, ctx.Err()
		case err == nil:
			release()
			r.succeeded, r.Denied, r.suspicion = true, false, Suspicion{}
			return cancel, nil
		case denial && decisive:
			release()
			return nil, err
		case patient:
			release()
			continue
		}
		r.suspicion.Observe(denial)
		r.Report.Failed(err)
		// Keeping the slot through an outage is what holds back everyone in the queue.
		outage := r.Pacer.awaitServer(ctx, err)
		release()
		if !outage {
			r.Backoff(ctx)
		}
	}
}

// try runs the attempt in a goroutine of its own: the caller need not wait for one
// that ignores ctx, nor keep the large stack that decoding a list grows.
func (r *Retrier) try(ctx context.Context, attempt Attempt, patient bool, release func()) (context.CancelFunc, error) {
	attemptCtx, cancel := context.WithCancel(ctx)
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		err = attempt(attemptCtx, patient)
	}()
	finished := r.wait(ctx, done, slotLease)
	if !finished {
		release()
		limit := attemptLimit
		if r.Lengthy {
			limit = time.Hour
		}
		finished = r.wait(ctx, done, limit)
	}
	if finished && err == nil {
		return cancel, nil
	}
	cancel()
	if finished {
		return nil, err
	}
	for ctx.Err() == nil && !finished {
		finished = r.wait(ctx, done, attemptLimit) // two attempts must never overlap
	}
	return nil, ErrNoAnswer
}

// wait reports whether done closed within the limit. The time counts against the deadline.
func (r *Retrier) wait(ctx context.Context, done <-chan struct{}, limit time.Duration) bool {
	for limit > 0 {
		step, began := limit, time.Now()
		if !r.succeeded {
			step = min(limit, max(r.Pacer.deadline-r.spent, time.Second))
		}
		select {
		case <-done:
			r.spent += time.Since(began)
			return true
		case <-ctx.Done():
			return false
		case <-time.After(step):
		}
		limit, r.spent = limit-step, r.spent+step
		if !r.succeeded && r.spent >= r.Pacer.deadline {
			r.Report.Overdue(ErrNoAnswer)
		}
	}
	return false
}

// Backoff waits, for longer after each call until Settle.
func (r *Retrier) Backoff(ctx context.Context) {
	const first, longest = 400 * time.Millisecond, 20 * time.Second
	period := min(first<<min(r.failures, 10), longest)
	period -= rand.N(period / 2)
	r.failures++
	if left := r.Pacer.grace - time.Since(r.suspicion.since); left > 0 {
		// One try within the grace period catches a binding that follows its namespace.
		period = min(left, r.Pacer.grace*3/5)
	}
	r.wait(ctx, nil, period)
}

// Settle forgets past failures.
func (r *Retrier) Settle() { r.failures = 0 }

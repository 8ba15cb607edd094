package listwatch

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	// An attempt gives up its place in the window after this long, so that one that hangs holds up nobody.
	ticketLease = time.Second
	// The gaps between the attempts that a kind's loops make in turn.
	unservedGap, unloadableGap, widespreadGap = 3 * time.Second, 10 * time.Second, 500 * time.Millisecond
)

// A Retrier makes one caller's attempts. Set its exported fields before use. Only Pacer and Failed are required.
// Its functions are called from the goroutine that calls Do, except for DeniedElsewhere.
type Retrier struct {
	Pacer *Pacer
	Kind  *Kind
	// Failed hears of each failure.
	Failed func(Failure)
	// Overdue is called each second once Deadline has passed since the first attempt, until one succeeds.
	Overdue  func()
	Deadline time.Duration
	// DeniedElsewhere reports whether places that are known to work are denied too.
	// It is asked before a denial is confirmed for a caller that has succeeded before.
	DeniedElsewhere func(context.Context) bool

	hasSucceeded bool
	streak       streak
	backoff      wait.Backoff
	// The alarm, while it is set, calls onAlarm during any of the Retrier's waits.
	alarm   <-chan time.Time
	onAlarm func()
}

// ExpectDenial says that a denial is confirmed already, so that the next attempt's 403 needs no confirmation.
func (r *Retrier) ExpectDenial() { r.streak = streak{verdict: Denied, confirmed: true} }

// Do repeats an attempt until it succeeds. The only errors are a confirmed denial, which Failed has heard of,
// and the end of ctx. The attempt must limit its own time. Do does not wait for it once ctx has ended.
func (r *Retrier) Do(ctx context.Context, attempt func(context.Context) error) error {
	defer r.setAlarm(0, nil)
	for {
		failure, waited := r.try(ctx, attempt)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case failure.Err == nil:
			r.endStreak()
			return nil
		case failure.Verdict == Denied:
			return failure.Err
		case !waited:
			r.pause(ctx)
		}
	}
}

// try makes one attempt when the window admits it. waited says that it has then waited out an outage.
func (r *Retrier) try(ctx context.Context, attempt func(context.Context) error) (_ Failure, waited bool) {
	window := &r.Pacer.window
	ticket := window.enter()
	defer window.leave(ticket)
	if !r.await(ctx, ticket.admitted) {
		return Failure{}, false
	}
	if r.Overdue != nil && !r.hasSucceeded && r.onAlarm == nil {
		r.setAlarm(r.Deadline, r.overdue)
	}

	// In a goroutine of its own, the large stack that decoding a list grows is freed afterwards.
	var err error
	var decisive, widespread bool
	streak, began, done := r.streak, time.Now(), make(chan struct{})
	lease := time.AfterFunc(ticketLease, func() { window.leave(ticket) })
	defer lease.Stop()
	go func() {
		defer close(done)
		decisive, widespread = r.decisive(ctx, streak)
		if err = attempt(ctx); err != nil && decisive && !streak.confirmed {
			decisive = r.serverIsTrusted(ctx, streak) // a slow attempt may have run into a restart
		}
	}()
	if !r.await(ctx, done) {
		return Failure{}, false
	}
	if err == nil {
		window.succeeded(time.Since(began))
		return Failure{}, false
	}
	lease.Stop()
	failure := r.judge(err, decisive, widespread)
	if r.streak.verdict == NoVerdict {
		window.overloaded()
	}
	if r.hasSucceeded {
		r.setAlarm(0, nil) // the failure says more than "reconnecting"
	}
	r.Failed(failure)
	// Keeping the ticket through an outage is what holds back everyone in the queue.
	return failure, failure.Verdict == NoVerdict && r.Pacer.awaitServer(ctx, err)
}

// pause waits before the next attempt, for longer each time until resetBackoff.
func (r *Retrier) pause(ctx context.Context) {
	s, grace := r.streak, r.Pacer.grace
	graceLeft := grace - time.Since(s.since)
	switch {
	case r.Kind != nil && s.verdict == Unserved && s.confirmed:
		r.Kind.awaitTurn(ctx, unservedGap, true)
	case r.Kind != nil && s.widespread && time.Since(s.since) < widespreadGraces*grace:
		ctx, cancel := context.WithDeadline(ctx, s.since.Add(widespreadGraces*grace))
		defer cancel()
		r.Kind.awaitTurn(ctx, widespreadGap, false)
	case s.verdict == NoVerdict || s.confirmed || graceLeft <= 0:
		if r.backoff.Duration == 0 {
			r.backoff = Backoff()
		}
		r.sleep(ctx, r.backoff.Step())
		if r.Kind != nil && s.verdict == Unloadable && time.Since(s.since) > time.Minute {
			r.Kind.awaitUnloadableTurn(ctx)
		}
	case r.Pacer.window.crowded():
		r.sleep(ctx, graceLeft)
	default:
		// One more try within the grace period catches a RoleBinding that follows its new namespace.
		r.sleep(ctx, min(graceLeft, grace*3/5))
	}
}

func (r *Retrier) resetBackoff() { r.backoff = wait.Backoff{} }

func (r *Retrier) overdue() {
	r.Overdue()
	r.setAlarm(time.Second, r.overdue)
}

// setAlarm replaces the alarm or, given nil, clears it.
func (r *Retrier) setAlarm(after time.Duration, ring func()) {
	if r.alarm, r.onAlarm = nil, ring; ring != nil {
		r.alarm = time.After(after)
	}
}

func (r *Retrier) sleep(ctx context.Context, period time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, period)
	defer cancel()
	r.await(ctx, nil)
}

// await reports whether done closed before ctx ended.
func (r *Retrier) await(ctx context.Context, done <-chan struct{}) bool {
	for {
		select {
		case <-done:
			return ctx.Err() == nil
		case <-ctx.Done():
			return false
		case <-r.alarm:
			r.onAlarm()
		}
	}
}

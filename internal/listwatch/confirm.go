package listwatch

import (
	"context"
	"time"
)

const (
	// blindGrace replaces the grace period where /readyz cannot be read.
	blindGrace = 30 * time.Second
	// unreadyGrace does so for a server that serves although it fails /readyz for good.
	unreadyGrace = 5 * time.Minute
	// A widespread denial must last for this many grace periods.
	widespreadGraces = 15
	// After a denial has turned out false, others count as widespread for this many grace periods.
	distrustGraces = 5
)

// A streak is an unbroken run of failures that would give the same verdict. The zero value is none.
type streak struct {
	verdict    Verdict
	since      time.Time
	confirmed  bool
	widespread bool
}

// decisive reports whether one more failure like the streak's would confirm it. It is asked before the attempt:
// a restarting server denies users whose bindings it has yet to load, but not once it has said that it is ready.
func (r *Retrier) decisive(ctx context.Context, s streak) (decisive, widespread bool) {
	lasted, grace := time.Since(s.since), r.Pacer.grace
	if s.verdict == NoVerdict || s.confirmed || lasted < grace {
		return s.confirmed, s.widespread
	}
	if !r.serverIsTrusted(ctx, s) {
		return false, s.widespread
	}
	if s.verdict != Denied || !r.hasSucceeded {
		return true, false
	}
	// Behind a balancer, /readyz and the denial may come from different servers. A role may be missing for a moment.
	falsely := r.Pacer.falselyDenied.Load()
	widespread = falsely != nil && time.Since(*falsely) < distrustGraces*grace || r.DeniedElsewhere != nil && r.DeniedElsewhere(ctx)
	return !widespread || lasted >= widespreadGraces*grace, widespread
}

// serverIsTrusted reports whether the server has just said that it is ready or, where it cannot say, the streak has outlasted any restart.
func (r *Retrier) serverIsTrusted(ctx context.Context, s streak) bool {
	answer, since := r.Pacer.server.after(ctx, time.Now().Add(-min(r.Pacer.grace, time.Second)))
	// A queue can hold a caller through a whole outage, so the blind grace period starts again with the server.
	lasted := min(time.Since(s.since), time.Since(since))
	return answer == ready || answer == unreadable && lasted >= max(blindGrace, r.Pacer.grace) || answer == unready && lasted >= max(unreadyGrace, r.Pacer.grace)
}

// judge adds a failed attempt to the streak, given what decisive said before the attempt.
func (r *Retrier) judge(err error, decisive, widespread bool) Failure {
	if verdict := classify(err); verdict != r.streak.verdict {
		r.streak = streak{verdict: verdict, since: time.Now(), confirmed: verdict == Unserved && r.Kind != nil && r.Kind.isUnserved()}
	} else {
		r.streak.confirmed, r.streak.widespread = decisive, widespread
	}
	if !r.streak.confirmed {
		return Failure{Err: err}
	}
	return Failure{Err: err, Verdict: r.streak.verdict, Widespread: r.streak.widespread}
}

// endStreak follows a success.
func (r *Retrier) endStreak() {
	s := r.streak
	if now := time.Now(); s.verdict == Denied && !s.confirmed && r.hasSucceeded {
		r.Pacer.falselyDenied.Store(&now)
	}
	if r.Kind != nil && (s.widespread || r.Kind.isUnserved()) {
		r.Kind.Recovered()
	}
	r.streak, r.hasSucceeded = streak{}, true
}

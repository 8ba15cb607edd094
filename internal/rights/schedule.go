// Package rights notices grants and revocations, which no watch reports.
//
// A check is about one request: a review of the controller's rights in one namespace. It decides nothing.
// It makes a feed that seems to have lost its rights prove them, or one that seems to have gained them try again.
//
//   - Checks that something prompts share one rate, and all others a background rate.
//   - No kind of prompt starves another, and none is starved by the number of namespaces.
//   - It polls by review. Real requests that draw a 403 are made a few times a minute.
package rights

import (
	"container/list"
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/nsinformer/nsinformer/internal/mailbox"
)

const (
	// Period is the least time between two checks of a namespace, unless they are urgent.
	Period    = 5 * time.Second
	urgentGap = time.Second
	// A namespace is polled at the prompted rate for this long after its denial, as a grant often follows.
	recentFor = time.Minute
	// Of this many background checks, all but one go to namespaces with a denial.
	backgroundRound = 4
)

// A prompt is a reason to check a namespace soon.
type prompt int

const (
	urgent prompt = iota // a 403, a change to the Namespace, or a caller's request
	event                // a watch delivered something
	recent               // it was denied in the last minute
	prompts
)

// An entry is what the schedule knows of one namespace.
type entry struct {
	namespace string
	checked   time.Time // when the last check began, or else when the entry was made
	deniedAt  time.Time // zero while nothing is denied
	again     bool      // an urgent check is to follow the next one
	focus     Focus
	place     *list.Element // in one of the rounds
	// While a check runs, the entry is not picked, and only that check uses history.
	checking bool
	history  history
}

// A Schedule chooses which namespace to check next.
type Schedule struct {
	promptedGap time.Duration
	background  *rate.Limiter // nil if polling is off

	mu      sync.Mutex // guards the rest, and the entries
	entries map[string]*entry
	due     [prompts]map[*entry]time.Time
	// The rounds hold every entry, the longest unchecked first.
	deniedRound, allowedRound list.List
	promptTurn                prompt
	backgroundTurn            int
	changed                   chan struct{} // holds a token when due may have an earlier time
}

// NewSchedule returns a Schedule with the given checks a second. A background rate that is not positive turns polling off.
func NewSchedule(prompted, background float64) *Schedule {
	s := &Schedule{promptedGap: time.Duration(float64(time.Second) / prompted), entries: map[string]*entry{}, changed: make(chan struct{}, 1)}
	if background > 0 {
		s.background = rate.NewLimiter(rate.Limit(background), 1)
	}
	for p := range s.due {
		s.due[p] = map[*entry]time.Time{}
	}
	return s
}

// Track puts a namespace on the schedule, or updates it. denied says that something
// is denied there, and fresh that this is news even if something else was denied before.
func (s *Schedule) Track(namespace string, denied, fresh bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	e := s.entries[namespace]
	switch {
	case e == nil:
		e = &entry{namespace: namespace, checked: time.Now()}
		s.entries[namespace] = e
	case denied == !e.deniedAt.IsZero() && !fresh:
		return
	default:
		s.round(e).Remove(e.place)
	}
	if e.deniedAt = (time.Time{}); denied {
		e.deniedAt = time.Now()
		s.ask(e, recent, e.deniedAt.Add(Period/2))
	} else {
		delete(s.due[recent], e)
	}
	e.place = s.round(e).PushBack(e)
}

// Untrack takes a namespace off the schedule.
func (s *Schedule) Untrack(namespace string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if e := s.entries[namespace]; e != nil {
		s.round(e).Remove(e.place)
		delete(s.entries, namespace)
		for _, due := range s.due {
			delete(due, e)
		}
	}
}

func (s *Schedule) round(e *entry) *list.List {
	if e.deniedAt.IsZero() {
		return &s.allowedRound
	}
	return &s.deniedRound
}

// Urge asks for a check now. Requests that come within a second of a check make one more.
func (s *Schedule) Urge(namespace string, focus Focus) { s.prompt(namespace, urgent, focus, false) }

// Touch is for a Namespace that has just changed. It is checked now and again, as its RoleBinding tends to follow within a second.
func (s *Schedule) Touch(namespace string) { s.prompt(namespace, urgent, Focus{}, true) }

// Event is for a watch that has delivered something. The namespace is checked once its last check is a Period old.
func (s *Schedule) Event(namespace string, focus Focus) { s.prompt(namespace, event, focus, false) }

func (s *Schedule) prompt(namespace string, p prompt, focus Focus, twice bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	e := s.entries[namespace]
	if e == nil {
		return
	}
	if _, urged := s.due[urgent][e]; p == urgent || !urged {
		e.focus = focus
	}
	e.again = e.again || twice
	if _, asked := s.due[p][e]; asked {
		return
	}
	at, now := e.checked.Add(Period), time.Now()
	if p == urgent {
		at = e.checked.Add(urgentGap)
	}
	if at.Before(now) {
		at = now
	}
	s.ask(e, p, at)
}

func (s *Schedule) ask(e *entry, p prompt, at time.Time) {
	s.due[p][e] = at
	mailbox.Signal(s.changed)
}

// run makes checks until ctx ends, and returns when the last has.
func (s *Schedule) run(ctx context.Context, check func(_ context.Context, _ *entry, _ Focus, background bool)) {
	var running sync.WaitGroup
	defer running.Wait()
	start := func(e *entry, background bool) {
		focus := s.begin(e)
		running.Go(func() {
			check(ctx, e, focus, background)
			s.finish(e)
		})
	}
	if s.background != nil {
		running.Go(func() {
			for s.background.Wait(ctx) == nil {
				s.mu.Lock()
				e := s.pickBackground()
				if e != nil {
					start(e, true)
				}
				s.mu.Unlock()
				if e == nil {
					s.idle(ctx, time.Now().Add(time.Second), nil)
				}
			}
		})
	}
	for ctx.Err() == nil {
		s.mu.Lock()
		e, next := s.pickPrompted()
		if e != nil {
			start(e, false)
		}
		s.mu.Unlock()
		if e == nil {
			s.idle(ctx, next, s.changed)
			continue
		}
		// Waiting after the check, and not before, makes each choice with the latest prompts.
		s.idle(ctx, time.Now().Add(s.promptedGap), nil)
	}
}

// idle waits until a time, which if zero never comes.
func (s *Schedule) idle(ctx context.Context, until time.Time, changed <-chan struct{}) {
	var alarm <-chan time.Time
	if !until.IsZero() {
		alarm = time.After(time.Until(until))
	}
	select {
	case <-alarm:
	case <-changed:
	case <-ctx.Done():
	}
}

// pickPrompted returns an entry that is due, taking the kinds of prompt in turn, or else when the next will be.
func (s *Schedule) pickPrompted() (picked *entry, next time.Time) {
	now := time.Now()
	for range prompts {
		s.promptTurn = (s.promptTurn + 1) % prompts
		due := s.due[s.promptTurn]
		for e, at := range due {
			switch {
			case s.promptTurn == recent && now.Sub(e.deniedAt) > recentFor:
				delete(due, e)
			case e.checking:
			case at.After(now):
				if next.IsZero() || at.Before(next) {
					next = at
				}
			case picked == nil,
				// A start can deny thousands at once. One that was denied later must not wait behind them.
				s.promptTurn == recent && e.deniedAt.After(picked.deniedAt),
				s.promptTurn != recent && at.Before(due[picked]):
				picked = e
			}
		}
		if picked != nil {
			break
		}
	}
	return picked, next
}

func (s *Schedule) pickBackground() *entry {
	rounds := []*list.List{&s.deniedRound, &s.allowedRound}
	if s.backgroundTurn++; s.backgroundTurn%backgroundRound == 0 {
		rounds[0], rounds[1] = rounds[1], rounds[0]
	}
	for _, round := range rounds {
		for place := round.Front(); place != nil; place = place.Next() {
			if e := place.Value.(*entry); time.Since(e.checked) < Period {
				break
			} else if !e.checking {
				return e
			}
		}
	}
	return nil
}

// begin marks the start of a check, which answers every prompt so far.
func (s *Schedule) begin(e *entry) (focus Focus) {
	focus, e.focus, e.checking, e.checked = e.focus, Focus{}, true, time.Now()
	s.round(e).MoveToBack(e.place)
	for _, due := range s.due {
		delete(due, e)
	}
	if !e.deniedAt.IsZero() && time.Since(e.deniedAt) < recentFor {
		s.due[recent][e] = e.checked.Add(Period)
	}
	if e.again {
		e.again, s.due[urgent][e] = false, e.checked.Add(urgentGap*6/5)
	}
	return focus
}

func (s *Schedule) finish(e *entry) {
	s.mu.Lock()
	defer s.mu.Unlock()
	e.checking = false
	mailbox.Signal(s.changed)
}

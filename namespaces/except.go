package namespaces

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nsinformer/nsinformer/internal/pace"
)

const (
	confirmPause   = 500 * time.Millisecond
	confirmTimeout = 2 * listTimeout
	heldSubject    = "new names of Except"
)

// Except wants what source wants and excluded does not. Neither may be [All].
//
// Its parts may learn of one change at different times, so it wants a name only once a
// fresh reading of both agrees, about half a second later. A name leaves at once.
// A name that excluded cannot judge, for unreadable labels or a slow regex, counts as excluded.
func Except(source, excluded Source) Source {
	if err := validateParts("Except", []Source{source, excluded}); err != nil {
		return invalid{err}
	}
	return confirmed{combination{
		parts: []Source{source, exclusion{excluded}},
		rule:  func(_ string, in []bool) (bool, error) { return in[0] && !in[1], nil },
	}}
}

// These travel in the context of Watch, so that they reach a source however deeply it is nested.
type (
	excludingKey struct{}
	onlyKey      struct{}
)

// excluding reports whether what a source wants under ctx is taken away, not added.
func excluding(ctx context.Context) bool { return ctx.Value(excludingKey{}) == true }

// matters reports whether the consumer under ctx cares about name.
func matters(ctx context.Context, name string) bool {
	only, limited := ctx.Value(onlyKey{}).(sets.Set[string])
	return !limited || only.Has(name)
}

type exclusion struct{ Source }

func (e exclusion) Watch(ctx context.Context, report func(Change)) {
	e.Source.Watch(context.WithValue(ctx, excludingKey{}, !excluding(ctx)), report)
}

// confirmed holds back each name that a source adds until the first answer of another, later
// watch has it too. A first answer is a consistent read, where an open watch may lag by any time.
type confirmed struct{ Source }

func (c confirmed) Watch(ctx context.Context, report func(Change)) {
	var (
		mu       sync.Mutex // guards the rest, and is held while reporting
		ledger   = newLedger(report)
		answered bool
		waiting  = sets.New[string]() // wanted by the source, and not confirmed
		asked    = sets.New[string]() // waiting ever since the reading under way began
	)
	due := make(chan struct{}, 1) // holds a token while there is something to confirm or to report
	remind := func() {
		select {
		case due <- struct{}{}:
		default:
		}
	}
	var watching sync.WaitGroup
	defer watching.Wait()
	watching.Go(func() {
		c.Source.Watch(ctx, func(change Change) {
			mu.Lock()
			defer mu.Unlock()
			answered = answered || !change.Pending
			for subject, err := range change.Problems {
				if strings.HasPrefix(subject, heldSubject) {
					subject += " (nested)" // or the end of our own problem would end it too
				}
				ledger.relay(subject, err)
			}
			for _, name := range change.Removed {
				ledger.want(name, false)
			}
			asked.Delete(change.Removed...)
			waiting.Delete(change.Removed...).Insert(change.Added...)
			ledger.markDeleted(change.Deleted...)
			ledger.touch(change.Touched...)
			ledger.flush(false)
			remind()
		})
	})
	for {
		select {
		case <-due:
		case <-ctx.Done():
		}
		if !pace.Sleep(ctx, confirmPause) {
			return
		}
		mu.Lock()
		names, complete := waiting.Clone(), answered
		asked = waiting.Clone()
		mu.Unlock()

		found, err := c.read(ctx, names)
		if ctx.Err() != nil {
			return
		}

		mu.Lock()
		for _, name := range found {
			if asked.Has(name) {
				waiting.Delete(name)
				ledger.want(name, true)
				ledger.touch(name) // any touch that came while it waited was dropped
			}
		}
		ledger.problem(heldSubject, err)
		// Churn must not put off the first answer, so only later ones wait for every name.
		ledger.flush(complete && err == nil && (!ledger.answered || len(waiting) == 0))
		if len(waiting) > 0 {
			remind()
		}
		mu.Unlock()
	}
}

// read returns the first answer of a new watch, which is right about names and may lack others.
func (c confirmed) read(ctx context.Context, names sets.Set[string]) (found []string, err error) {
	if len(names) == 0 {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(context.WithValue(ctx, onlyKey{}, names), confirmTimeout)
	defer cancel()
	errHeld := fmt.Errorf("held back, because reading its parts again gave no answer in %v", confirmTimeout)
	err = errHeld
	c.Source.Watch(ctx, func(change Change) {
		switch {
		case ctx.Err() != nil:
		case !change.Pending:
			found, err = change.Added, nil
			cancel()
		default:
			for subject, problem := range change.Problems {
				if problem != nil {
					err = fmt.Errorf("%w: %s: %w", errHeld, subject, problem)
				}
			}
		}
	})
	return found, err
}

package namespaces

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nsinformer/nsinformer/internal/listwatch"
	"github.com/nsinformer/nsinformer/internal/mailbox"
)

const (
	// rereadPause lets new names gather, so that one reading serves them all.
	rereadPause   = 500 * time.Millisecond
	rereadTimeout = 2 * time.Minute
)

// Except wants what source wants and excluded does not. Neither may be [All].
//
// Its parts may learn of one change at different times, so it wants a name only once a
// fresh reading of both agrees, about half a second later. A name leaves at once.
// A name that excluded cannot decide, for unreadable labels or a slow regex, counts as excluded.
func Except(source, excluded Source) Source {
	if err := validateParts("Except", []Source{source, excluded}); err != nil {
		return invalid{err}
	}
	if readsProjects(excluded) {
		return invalid{errors.New(`namespaces.Except cannot exclude by OpenShift's Projects, as it would pass those that the controller cannot see: use "!term" or a negated selector in one Filter`)}
	}
	return except{combination{
		parts: []Source{source, exclusion{excluded}},
		rule:  func(_ string, in []bool) (bool, error) { return in[0] && !in[1], nil },
	}}
}

// except holds back each name that the difference of its parts adds, until the answer of a new watch has it too.
// Say that a namespace is created with an excluded label: the first part's watch may deliver it long before
// the second's does. The answer of a new watch comes from consistent reads, so there neither part lags.
type except struct{ difference Source }

func (except) Validate() error { return nil }

func (e except) Watch(ctx context.Context, report func(Change)) {
	w := &exceptWatch{
		except: e, due: make(chan struct{}, 1), out: newReporter(report),
		waiting: sets.New[string](), rereading: sets.New[string](),
	}
	var watching sync.WaitGroup
	defer watching.Wait()
	watching.Go(func() { e.difference.Watch(ctx, w.apply) })
	for mailbox.AwaitSignal(ctx, w.due) && listwatch.Sleep(ctx, rereadPause) {
		w.admitWaiting(ctx)
	}
}

type exceptWatch struct {
	except
	due chan struct{} // signalled when there is something to read again or to report

	mu        sync.Mutex // guards the rest, and is held while reporting
	out       *reporter
	answered  bool             // the difference has answered
	waiting   sets.Set[string] // in the difference, and not yet found there by a new watch
	rereading sets.Set[string] // in waiting ever since the reading under way began
}

func (w *exceptWatch) apply(change Change) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.answered = w.answered || !change.Pending
	for subject, err := range change.Problems {
		w.out.relayProblem(subject, err)
	}
	for _, name := range change.Removed {
		w.out.setWanted(name, false)
	}
	w.rereading.Delete(change.Removed...)
	w.waiting.Delete(change.Removed...).Insert(change.Added...)
	w.out.passOn(change)
	w.out.flush(false)
	mailbox.Signal(w.due)
}

// admitWaiting wants those of the waiting names that a new watch finds too.
func (w *exceptWatch) admitWaiting(ctx context.Context) {
	w.mu.Lock()
	names, answered := w.waiting.Clone(), w.answered
	w.rereading = names.Clone()
	w.mu.Unlock()

	found, err := w.reread(ctx, names)
	if ctx.Err() != nil {
		return
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	for _, name := range found {
		if w.rereading.Has(name) {
			w.waiting.Delete(name)
			w.out.setWanted(name, true)
			w.out.markTouched(name) // any touch that came while the name waited was dropped
		}
	}
	w.out.setProblem(self, "new names of Except", err)
	// Steady churn must not put off the answer, so the answer does not wait for names that came during the reading.
	w.out.flush(answered && err == nil && (!w.out.answered || len(w.waiting) == 0))
	if len(w.waiting) > 0 {
		mailbox.Signal(w.due)
	}
}

// reread returns the answer of a new watch, which is right about names and may lack others.
func (e except) reread(ctx context.Context, names sets.Set[string]) (found []string, err error) {
	if len(names) == 0 {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, rereadTimeout)
	defer cancel()
	errHeld := fmt.Errorf("held back, because reading its parts again gave no answer in %v", rereadTimeout)
	err = errHeld
	restrict(e.difference, names).Watch(ctx, func(change Change) {
		switch {
		case ctx.Err() != nil:
		case !change.Pending:
			found, err = change.Added, nil
			cancel()
		default:
			for subject, problem := range change.Problems {
				if problem != nil {
					// As text, or an Except around this one would take the name in an old problem for undecided.
					err = fmt.Errorf("%w: %s: %s", errHeld, subject, problem.Error())
				}
			}
		}
	})
	return found, err
}

// restrict returns a source that agrees with the given one about names, and reads the labels of no other candidate.
func restrict(source Source, names sets.Set[string]) Source {
	switch s := source.(type) {
	case labelled:
		s.candidates = Intersect(restrict(s.candidates, names), Static(names.UnsortedList()...))
		return s
	case combination:
		s.parts = slices.Clone(s.parts)
		for i, part := range s.parts {
			s.parts[i] = restrict(part, names)
		}
		return s
	case except:
		return except{restrict(s.difference, names)}
	case exclusion:
		return exclusion{restrict(s.Source, names)}
	}
	return source
}

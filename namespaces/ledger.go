package namespaces

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/sets"
)

// A ledger turns what a source learns into the Changes that one consumer gets, at a
// cost that follows the size of the change. It is not safe for concurrent use.
type ledger struct {
	report   func(Change)
	answered bool
	wanted   sets.Set[string]
	standing map[string]string // the message of each standing problem, by subject
	solved   sets.Set[string]  // standing problems that end with the next complete flush

	// What the consumer has not been told yet.
	flipped  sets.Set[string] // names that entered or left wanted
	touched  sets.Set[string]
	problems map[string]error
}

func newLedger(report func(Change)) *ledger {
	return &ledger{
		report: report, wanted: sets.New[string](), standing: map[string]string{},
		solved: sets.New[string](), flipped: sets.New[string](), touched: sets.New[string](),
	}
}

func (l *ledger) want(name string, wanted bool) {
	if l.wanted.Has(name) != wanted {
		toggle(l.wanted, name)
		toggle(l.flipped, name)
	}
}

func toggle(set sets.Set[string], name string) {
	if set.Has(name) {
		set.Delete(name)
	} else {
		set.Insert(name)
	}
}

// touch notes that Namespace objects changed. Only wanted ones are reported.
func (l *ledger) touch(names ...string) {
	if l.answered {
		l.touched.Insert(names...)
	}
}

// problem raises a problem or, given nil, clears it. A repetition is not reported.
func (l *ledger) problem(subject string, err error) {
	l.solved.Delete(subject)
	message, stands := l.standing[subject]
	switch {
	case err == nil && !stands, err != nil && stands && err.Error() == message:
		return
	case err == nil:
		delete(l.standing, subject)
	default:
		l.standing[subject] = err.Error()
	}
	if l.problems == nil {
		l.problems = map[string]error{}
	}
	l.problems[subject] = err
}

// stands reports whether a subject has a problem.
func (l *ledger) stands(subject string) bool {
	_, stands := l.standing[subject]
	return stands
}

// relay is problem for that of an underlying source. Its end waits until the names are complete
// again, or a consumer would take the names that the problem left for up to date, and prune by them.
func (l *ledger) relay(subject string, err error) {
	if err == nil && l.answered {
		l.solved.Insert(subject)
	} else {
		l.problem(subject, err)
	}
}

// flush reports what is new. Names are held back until a call says that they are complete.
func (l *ledger) flush(complete bool) {
	if complete {
		for subject := range l.solved {
			l.problem(subject, nil)
		}
	}
	first := complete && !l.answered
	l.answered = l.answered || complete
	change := Change{Problems: l.problems, Pending: !l.answered}
	l.problems = nil
	if l.answered {
		for _, name := range sets.List(l.flipped) {
			if l.wanted.Has(name) {
				change.Added = append(change.Added, name)
			} else {
				change.Removed = append(change.Removed, name)
			}
		}
		for _, name := range sets.List(l.touched) {
			if l.wanted.Has(name) {
				change.Touched = append(change.Touched, name)
			}
		}
		// A cleared map would keep its size, and make each later flush as slow as the largest.
		l.flipped, l.touched = sets.New[string](), sets.New[string]()
	}
	if first || len(change.Added)+len(change.Removed)+len(change.Touched)+len(change.Problems) > 0 {
		l.report(change)
	}
}

func namespaceSubject(name string) string { return fmt.Sprintf("namespace %q", name) }

package namespaces

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/lru"
)

// maxFormer is how many removed names are remembered, so that a later deletion can be reported.
const maxFormer = 10_000

// A ledger turns what a source learns into the Changes that one consumer gets, at a
// cost that follows the size of the change. It is not safe for concurrent use.
type ledger struct {
	report   func(Change)
	answered bool
	wanted   sets.Set[string]
	former   *lru.Cache        // names that the consumer was told to remove, and has not had back or heard deleted
	standing map[string]string // the message of each standing problem, by subject
	solved   sets.Set[string]  // standing problems that end with the next complete flush

	// What the consumer has not been told yet.
	flipped  sets.Set[string] // names that entered or left wanted
	touched  sets.Set[string]
	deleted  []string
	problems map[string]error
}

func newLedger(report func(Change)) *ledger {
	return &ledger{
		report: report, wanted: sets.New[string](), former: lru.New(maxFormer), standing: map[string]string{},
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

// markDeleted notes that Namespaces were seen deleted just now. The next flush reports
// those that the consumer once had and no longer has, and forgets the rest.
func (l *ledger) markDeleted(names ...string) { l.deleted = append(l.deleted, names...) }

// isFormer reports whether the consumer once had name, and has yet to hear of its deletion.
func (l *ledger) isFormer(name string) bool {
	_, found := l.former.Get(name)
	return found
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
		deleted := sets.New(l.deleted...)
		for _, name := range sets.List(deleted) {
			if !l.wanted.Has(name) && (l.flipped.Has(name) || l.isFormer(name)) {
				change.Deleted = append(change.Deleted, name)
				l.former.Remove(name)
			}
		}
		for _, name := range sets.List(l.flipped) {
			if l.wanted.Has(name) {
				change.Added = append(change.Added, name)
				l.former.Remove(name)
				continue
			}
			change.Removed = append(change.Removed, name)
			if !deleted.Has(name) {
				l.former.Add(name, nil)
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
	l.deleted = nil
	if first || len(change.Added)+len(change.Removed)+len(change.Deleted)+len(change.Touched)+len(change.Problems) > 0 {
		l.report(change)
	}
}

func namespaceSubject(name string) string { return fmt.Sprintf("namespace %q", name) }

package namespaces

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nsinformer/nsinformer/internal/problems"
)

// An undecidedError is the problem of a source that leaves a name out because it cannot tell whether
// the name passes its filter. Being a problem, it reaches [Except] through any nesting or wrapper.
type undecidedError struct {
	name  string
	cause error
}

func (e *undecidedError) Error() string { return "left out, because " + e.cause.Error() }
func (e *undecidedError) Unwrap() error { return e.cause }

// An exclusion wants what Except must take away: the names that a source wants, and those that it cannot decide.
type exclusion struct{ Source }

func (e exclusion) Watch(ctx context.Context, report func(Change)) {
	var (
		out       = newReporter(report)
		named     = sets.New[string]()
		undecided problems.Set[string]  // by name, and owned by the subject of the source's problem
		nameOf    = map[string]string{} // by that subject
	)
	decide := func(name string) { out.setWanted(name, named.Has(name) || undecided.Get(name) != nil) }
	watchPart(ctx, e.Source, func(change Change) {
		named.Delete(change.Removed...).Insert(change.Added...)
		for subject, err := range change.Problems {
			if name, found := nameOf[subject]; found {
				delete(nameOf, subject)
				undecided.Put(subject, name, nil)
				decide(name)
			}
			if problem := (*undecidedError)(nil); errors.As(err, &problem) {
				nameOf[subject] = problem.name
				undecided.Put(subject, problem.name, err)
				decide(problem.name)
			}
			if errors.Is(err, errNoMatch) {
				err = nil // there need not be anything to exclude
			}
			out.setProblem(0, subject, err)
		}
		for _, name := range change.Removed {
			decide(name)
		}
		for _, name := range change.Added {
			decide(name)
		}
		out.passOn(change)
		out.flush(!change.Pending)
	})
}

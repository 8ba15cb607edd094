package namespaces

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"
)

// Union wants what any of the sources wants. With [All] among them, it is All.
func Union(sources ...Source) Source {
	if slices.ContainsFunc(sources, IsAll) && validateParts("Union", withoutAll(sources)) == nil {
		return All()
	}
	return combine("Union", withoutAll(sources), func(_ string, in []bool) (bool, error) { return slices.Contains(in, true), nil })
}

// Intersect wants what every one of the sources wants. [All] among them changes nothing.
func Intersect(sources ...Source) Source {
	parts := withoutAll(sources)
	switch {
	case len(sources) == 0:
		return invalid{errors.New("namespaces.Intersect needs at least one source")}
	case len(parts) == 0:
		return All()
	}
	return combine("Intersect", parts, func(_ string, in []bool) (bool, error) { return !slices.Contains(in, false), nil })
}

// Within checks that source is a subset of bound. It wants what both want, and reports
// each name that only source wants as a problem. Only within [All] may source be All.
func Within(source, bound Source) Source {
	if IsAll(bound) {
		return Intersect(source)
	}
	return combine("Within", []Source{source, bound}, func(_ string, in []bool) (bool, error) {
		if in[0] && !in[1] {
			return false, errors.New("left out, because it is not among the namespaces that this set must stay within: add it there, or remove it here")
		}
		return in[0], nil
	})
}

func withoutAll(sources []Source) []Source { return slices.DeleteFunc(slices.Clone(sources), IsAll) }

// A rule says whether a name is wanted, given which parts want it. At least one does. An error is a problem for that name.
type rule func(name string, in []bool) (bool, error)

type combination struct {
	parts []Source
	rule  rule
	match matchCheck // set if the rule applies a filter; each watch has its own copy
}

// combine applies a rule to parts. Errors name the caller as function.
func combine(function string, parts []Source, rule rule) Source {
	if err := validateParts(function, parts); err != nil {
		return invalid{err}
	}
	return combination{parts: parts, rule: rule}
}

func validateParts(function string, parts []Source) error {
	errs := make([]error, len(parts))
	for i, part := range parts {
		switch {
		case part == nil:
			errs[i] = fmt.Errorf("namespaces.%s was given a nil source", function)
		case IsAll(part):
			errs[i] = fmt.Errorf(`namespaces.%s cannot take All, which names no namespace: use Discover with the pattern "*"`, function)
		case isShared(part):
			errs[i] = fmt.Errorf("namespaces.%s was given a Share, but %w", function, errSharedPart)
		default:
			errs[i] = part.Validate()
		}
	}
	return errors.Join(errs...)
}

// errSharedPart is a mistake because only the consumer of a Share can make a hand-over safe.
var errSharedPart = errors.New("a Share must be the outermost source, so combine the others first and pass the result to Share")

func isShared(source Source) bool {
	_, ok := source.(shared)
	return ok
}

// watchPart watches a part of another source. A Share that a caller's wrapper
// has hidden from validateParts becomes a problem, and never answers.
func watchPart(ctx context.Context, part Source, report func(Change)) {
	part.Watch(ctx, func(change Change) {
		if change.Share != nil {
			change = Change{Pending: true, Problems: map[string]error{"source": errSharedPart}}
		}
		report(change)
	})
}

func (combination) Validate() error { return nil }

func (c combination) Watch(ctx context.Context, report func(Change)) {
	w := &combinationWatch{combination: c, out: newReporter(report), silent: sets.New[int](), in: map[string][]bool{}}
	for i := range c.parts {
		w.silent.Insert(i)
	}
	w.out.flush(len(c.parts) == 0)
	var parts sync.WaitGroup
	for i, part := range c.parts {
		parts.Go(func() { watchPart(ctx, part, func(change Change) { w.apply(i, change) }) })
	}
	<-ctx.Done()
	parts.Wait()
}

type combinationWatch struct {
	// mu guards the rest and is held while reporting, so that a change has reached
	// the consumer when the part's own report returns, as [Set.Remove] promises.
	mu sync.Mutex
	combination
	out    *reporter
	silent sets.Set[int]     // parts that have not answered
	in     map[string][]bool // by name, which parts want it
}

func (w *combinationWatch) apply(part int, change Change) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for subject, err := range change.Problems {
		w.out.setProblem(part, subject, err)
	}
	if !change.Pending {
		w.silent.Delete(part)
	}
	for _, name := range change.Removed {
		w.mark(part, name, false)
	}
	for _, name := range change.Added {
		w.mark(part, name, true)
	}
	w.out.passOn(change)
	complete := len(w.silent) == 0
	if complete && !w.out.answered {
		for name := range w.in {
			w.decide(name)
		}
	}
	if complete {
		w.match.update(w.out, len(w.in) > 0)
	}
	w.out.flush(complete)
}

// mark notes whether a part wants a name.
func (w *combinationWatch) mark(part int, name string, wanted bool) {
	if w.in[name] == nil {
		w.in[name] = make([]bool, len(w.parts))
	}
	w.in[name][part] = wanted
	if w.out.answered {
		w.decide(name)
	}
}

// decide applies the rule to a name.
func (w *combinationWatch) decide(name string) {
	var wanted bool
	var err error
	if slices.Contains(w.in[name], true) {
		wanted, err = w.rule(name, w.in[name])
	} else {
		delete(w.in, name)
	}
	w.out.setWanted(name, wanted)
	w.out.setProblem(self, namespaceSubject(name), err)
}

package namespaces

import (
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"
)

// A Filter picks namespaces by name, by label or by both. It needs at least one of its fields.
// While it has never matched, its source answers with none and reports a problem, as it may be mistyped.
type Filter struct {
	// Pattern, if set, must match the name. A source keeps its own copy.
	Pattern *Pattern
	// Selector, if set and not empty, must match the labels.
	Selector labels.Selector
}

// checked returns a copy of f in which an empty selector is nil.
func (f Filter) checked() (Filter, error) {
	if f.Selector != nil {
		requirements, selectable := f.Selector.Requirements()
		switch {
		case !selectable:
			return f, errors.New("the label selector is labels.Nothing, which is what a missing one converts to: leave it nil, or use Static() for no namespaces")
		case len(requirements) == 0:
			f.Selector = nil
		}
	}
	switch {
	case f.Pattern == nil && f.Selector == nil:
		return f, errors.New(`the filter has neither a pattern nor a label selector: for every namespace, use the pattern "*"`)
	case f.Pattern == nil:
		return f, nil
	case !f.Pattern.parsed:
		return f, errEmpty
	}
	snapshot := *f.Pattern
	f.Pattern = &snapshot
	return f, nil
}

func (f Filter) describe() string {
	switch {
	case f.Selector == nil:
		return "namespaces named " + quote(f.Pattern.String())
	case f.Pattern == nil:
		return fmt.Sprintf("namespaces labelled %q", f.Selector)
	}
	return fmt.Sprintf("namespaces named %s and labelled %q", quote(f.Pattern.String()), f.Selector)
}

// Select wants those of the candidates that pass the filter, and needs no cluster-wide right.
//
// A pattern makes no request, and config may then be nil. A selector follows each candidate's
// labels, which takes get and watch on namespaces through a RoleBinding in that candidate.
// An unreadable candidate is a problem, and is retried. It stays wanted or unwanted as it was, unless it is
// deleted or a ready server confirms a denial. candidates may not be [All].
func Select(config *rest.Config, candidates Source, filter Filter) Source {
	filter, err := filter.checked()
	if err = errors.Join(err, validateParts("Select", []Source{candidates})); err != nil {
		return invalid{err}
	}
	if filter.Pattern != nil {
		candidates = combination{
			parts: []Source{candidates},
			rule:  func(name string, _ []bool) (bool, error) { return filter.Pattern.match(name) },
			match: newMatchCheck(Filter{Pattern: filter.Pattern}),
		}
	}
	if filter.Selector == nil {
		return candidates
	}
	clients, pacer, err := newPacedClient(config, "reading the labels of namespaces", newCandidateClients)
	if err != nil {
		return invalid{err}
	}
	return labelled{candidates, filter.Selector, clients, pacer}
}

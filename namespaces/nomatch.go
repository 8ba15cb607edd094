package namespaces

import "errors"

var errNoMatch = errors.New(`no namespace has matched it so far: check its spelling, or write "[]" if you mean none`)

// A matchCheck raises a problem while a filter has never matched, as the filter may be mistyped.
// A filter whose last namespace has left is no problem. The zero value checks nothing.
type matchCheck struct {
	subject string // empty once the filter has matched
}

func newMatchCheck(filter Filter) matchCheck {
	if filter.Pattern.String() == "[]" {
		return matchCheck{}
	}
	return matchCheck{"the filter for " + filter.describe()}
}

// update takes a reporter whose names are complete, and whether the filter had any candidate.
func (m *matchCheck) update(out *reporter, hadCandidates bool) {
	switch {
	case m.subject == "":
	case len(out.wanted) > 0:
		out.setProblem(self, m.subject, nil)
		m.subject = ""
	case hadCandidates:
		out.setProblem(self, m.subject, errNoMatch)
	default:
		out.setProblem(self, m.subject, nil)
	}
}

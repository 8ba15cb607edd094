package namespaces

import (
	"context"
	"errors"
)

var errNoMatch = errors.New(`no namespace has matched it so far: check its spelling, or write "[]" if you mean none`)

// A matchCheck tells a filter that may be mistyped from one whose last namespace has left:
// the first has never matched, and is a problem until it does. The zero value checks nothing.
type matchCheck struct {
	subject string // empty once the filter has matched
}

func newMatchCheck(ctx context.Context, filter Filter) matchCheck {
	if excluding(ctx) || filter.Pattern.String() == "[]" {
		return matchCheck{}
	}
	return matchCheck{"the filter for " + filter.describe()}
}

// update takes a ledger whose names are complete, and whether the filter had any to choose from.
func (m *matchCheck) update(l *ledger, hadChoice bool) {
	switch {
	case m.subject == "":
	case len(l.wanted) > 0:
		l.problem(m.subject, nil)
		m.subject = ""
	case hadChoice:
		l.problem(m.subject, errNoMatch)
	default:
		l.problem(m.subject, nil)
	}
}

// Package problems keeps standing faults, such as a file that cannot be read.
//
//   - A problem has a subject, which says what it is about, and an owner, who raised it.
//   - A subject's problem stands until every owner who raised it has cleared it.
//   - Repeating a problem changes nothing, so a caller can log or pass on each change once.
package problems

import (
	"errors"
	"iter"
	"slices"
)

// A Set holds problems. The zero value is empty. It is not safe for concurrent use.
type Set[Owner comparable] struct {
	bySubject map[string][]problem[Owner] // no slice is empty
}

type problem[Owner comparable] struct {
	owner Owner
	err   error
}

// Put raises an owner's problem or, given nil, clears it. It reports whether that changed anything.
func (s *Set[Owner]) Put(owner Owner, subject string, err error) (changed bool) {
	standing := s.bySubject[subject]
	i := slices.IndexFunc(standing, func(p problem[Owner]) bool { return p.owner == owner })
	switch {
	case i < 0 && err == nil:
		return false
	case i < 0:
		if s.bySubject == nil {
			s.bySubject = map[string][]problem[Owner]{}
		}
		s.bySubject[subject] = append(standing, problem[Owner]{owner, err})
	case err != nil:
		changed, standing[i].err = standing[i].err.Error() != err.Error(), err
		return changed
	case len(standing) == 1:
		delete(s.bySubject, subject)
	default:
		s.bySubject[subject] = slices.Delete(standing, i, i+1)
	}
	return true
}

// Clear ends all of an owner's problems, and returns their subjects.
func (s *Set[Owner]) Clear(owner Owner) (subjects []string) {
	for subject := range s.bySubject {
		if s.Put(owner, subject, nil) {
			subjects = append(subjects, subject)
		}
	}
	return subjects
}

// Get returns a subject's distinct errors, joined, or nil if it has no problem.
func (s *Set[Owner]) Get(subject string) error {
	var errs []error
	for _, p := range s.bySubject[subject] {
		if !slices.ContainsFunc(errs, func(err error) bool { return err.Error() == p.err.Error() }) {
			errs = append(errs, p.err)
		}
	}
	if len(errs) == 1 {
		return errs[0]
	}
	return errors.Join(errs...)
}

// All yields each subject that has a problem, with what Get returns for it, in no order.
func (s *Set[Owner]) All() iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		for subject := range s.bySubject {
			if !yield(subject, s.Get(subject)) {
				return
			}
		}
	}
}

// Len counts the subjects that have a problem.
func (s *Set[Owner]) Len() int { return len(s.bySubject) }

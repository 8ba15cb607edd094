package informers

import "fmt"

// A problemKey names a standing fault that belongs to no one namespace's state.
type problemKey struct {
	// owner keeps apart informers of one resource, and ends its problems when it stops. It is nil for the scope's own.
	owner   *informer
	subject string
}

// setProblem records a problem, or with a nil error its end, and logs each once.
func (s *Scope) setProblem(key problemKey, err error) {
	s.mu.Lock()
	if key.owner != nil && !s.running.Has(key.owner) {
		err = nil
	}
	_, known := s.problems[key]
	if delete(s.problems, key); err != nil {
		s.problems[key] = err
	}
	s.mu.Unlock()
	if err != nil && !known {
		s.logger().Error(err, "Problem", "subject", key.subject)
	} else if err == nil && known {
		s.logger().Info("Problem is over", "subject", key.subject)
	}
}

func (i *informer) setProblem(err error) { i.scope.setProblem(problemKey{i, i.resource.String()}, err) }

// describeProblems returns the problems in no order, with repeats. The caller holds the scope's lock.
func (s *Scope) describeProblems() (problems []string) {
	if !s.gate.Answered() && !s.all {
		problems = append(problems, "the namespace source has not answered yet")
	}
	for key, err := range s.problems {
		problems = append(problems, fmt.Sprintf("%s: %v", key.subject, err))
	}
	for m, member := range s.members {
		if m.WrongRole() {
			problems = append(problems, wrongRole(member.needs()))
		}
	}
	return problems
}

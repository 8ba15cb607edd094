package informers

import "time"

// WithFencePeriod shortens the fence, which lasts longer than a test on a real clock.
func (o ScopeOptions) WithFencePeriod(period time.Duration) ScopeOptions {
	o.fencePeriod = period
	return o
}

// Records counts the namespaces of which the scope remembers anything.
func (s *Scope) Records() int {
	s.mu.RLock()
	defer s.mu.RUnlock()
	_, records := s.gate.Counts()
	return max(records, len(s.alarms), len(s.contexts), len(s.stranded))
}

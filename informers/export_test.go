package informers

// Records counts the namespaces of which the scope remembers anything.
func (s *Scope) Records() int {
	s.mu.RLock()
	defer s.mu.RUnlock()
	_, records := s.gate.Counts()
	return max(records, len(s.alarms), len(s.contexts), len(s.stranded))
}

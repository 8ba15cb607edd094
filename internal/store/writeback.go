package store

// The methods in this file are for callers who write to an informer's store:
// tests that seed it, and controllers that put back what they have just updated.
// As in client-go, handlers hear nothing of it.

// Add implements cache.Store.
func (s *Store) Add(object any) error { return s.Update(object) }

// Update implements cache.Store. Once the store is sealed, it cannot add a namespace.
func (s *Store) Update(object any) error {
	key, err := keyOf(object)
	if err != nil {
		return err
	}
	namespace := namespaceOf(key)
	s.mu.Lock()
	p := s.partition(namespace)
	if p == nil && !s.sealed {
		p = s.Partition(namespace, false)
		p.seeded = true
		p.show()
	}
	s.mu.Unlock()
	if p == nil {
		return NotHeldError{namespace}
	}
	return p.write([]any{object}, nil, func(items []item) { p.put(items[0]) })
}

// Delete implements cache.Store.
func (s *Store) Delete(object any) error {
	key, err := keyOf(object)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.partition(namespaceOf(key))
	if p == nil {
		return nil
	}
	if removed, existed := p.remove(key); existed {
		if p.ghosts == nil {
			p.ghosts = map[string]any{}
		}
		p.ghosts[key] = removed
	}
	return nil
}

// Replace implements cache.Store, though not in one step.
func (s *Store) Replace(objects []any, _ string) error {
	for _, object := range s.List() {
		if err := s.Delete(object); err != nil {
			return err
		}
	}
	for _, object := range objects {
		if err := s.Update(object); err != nil {
			return err
		}
	}
	return nil
}

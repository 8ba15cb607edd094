package store

import "slices"

// Show makes partitions visible in one step: a reader that finds one of them
// will find the others. The caller must not run two Shows or Hides at once.
func Show(partitions ...*Partition) { together(partitions, (*Partition).show) }

// Hide takes partitions out in one step, for good.
func Hide(partitions ...*Partition) {
	together(partitions, func(p *Partition) {
		if p.store.options.AnnounceWithdrawals {
			p.hide(Withdrawn)
		} else {
			p.hide(Hidden)
		}
	})
}

// Rest is Hide for namespaces that fall asleep, which is never announced.
func Rest(partitions ...*Partition) { together(partitions, func(p *Partition) { p.hide(Hidden) }) }

// Purge is Hide for namespaces that have been deleted, and all their objects with them.
func Purge(partitions ...*Partition) { together(partitions, func(p *Partition) { p.hide(Missed) }) }

// Replay announces the objects of a shown partition again, as if it had just returned.
func (p *Partition) Replay() {
	p.store.mu.Lock()
	defer p.store.mu.Unlock()
	p.announce(Hidden)
	p.announce(Returned)
}

func together(partitions []*Partition, change func(*Partition)) {
	var locked []*Store
	for _, p := range partitions {
		if !slices.Contains(locked, p.store) {
			locked = append(locked, p.store)
			p.store.mu.Lock()
		}
	}
	for _, p := range partitions {
		change(p)
	}
	for _, s := range locked {
		s.mu.Unlock()
	}
}

func (p *Partition) show() {
	s := p.store
	if p.phase != unseen {
		return
	}
	if seeded := s.byNamespace[p.namespace]; seeded != nil {
		seeded.hide(Hidden)
	}
	if p.namespace == "" && !p.seeded {
		for len(s.shown) > 0 {
			s.shown[0].hide(Hidden) // all seeded
		}
	}
	p.phase, p.slot = shown, len(s.shown)
	s.shown = append(s.shown, p)
	s.byNamespace[p.namespace] = p
	s.staged.Delete(p)
	for _, r := range p.rows {
		s.reindex(r.key, nil, r.values)
	}
	// The smaller map moves into the larger, so a huge namespace holds the lock briefly.
	from, into := p.staged, s.entries
	if len(from) > len(into) {
		from, into = into, from
	}
	for key, e := range from {
		into[key] = e
	}
	s.entries, p.staged = into, nil
	p.emit(s.deletedWhileOut(p.namespace)...)
	if p.returning {
		p.announce(Returned)
	} else {
		p.announce(Put)
	}
}

func (p *Partition) hide(as EventType) {
	if s := p.store; p.phase == shown {
		events := make([]Event, 0, len(p.objects))
		for _, object := range p.known() {
			events = append(events, Event{as, object})
			if as == Hidden && s.emit != nil && !p.seeded {
				s.out[p.namespace] = append(s.out[p.namespace], remnantOf(object))
			}
		}
		p.emit(events...)
		for _, r := range p.rows {
			delete(s.entries, r.key)
			s.reindex(r.key, r.values, nil)
		}
		last := len(s.shown) - 1
		s.shown[p.slot], s.shown[last].slot = s.shown[last], p.slot
		s.shown = slices.Delete(s.shown, last, last+1)
		delete(s.byNamespace, p.namespace)
		delete(s.unseenWrites, p)
	}
	p.store.staged.Delete(p)
	p.phase, p.objects, p.rows, p.staged, p.ghosts, p.rejected = hidden, nil, nil, nil, nil, nil
}

package store

import (
	"fmt"
	"iter"
	"slices"
)

// A Partition is one generation of one namespace in a Store. It starts out
// unseen, and once hidden it ignores every write. The store's lock guards it.
type Partition struct {
	store     *Store
	namespace string
	phase     phase
	seeded    bool // made by Store.Add before Seal
	released  bool // it stays out of store.staged, whatever late write comes
	slot      int  // its place in store.shown
	version   string

	// objects and rows run in parallel, without gaps.
	objects []any
	rows    []row
	// staged finds an object's position until the partition is shown, as store.entries does afterwards.
	staged map[string]entry
	// ghosts are objects that a caller deleted from the store, of which handlers have yet to hear the end.
	ghosts map[string]any
}

type phase uint8

const (
	unseen phase = iota
	shown
	hidden
)

type row struct {
	key    string
	values [][]string // for each of the store's indexes
}

// An item is an object that is ready to be stored without running a caller's code under the lock.
type item struct {
	object any
	row
}

// Partition returns a new, unseen partition. The namespace "" spans all.
func (s *Store) Partition(namespace string) *Partition {
	return &Partition{store: s, namespace: namespace, staged: map[string]entry{}}
}

func (p *Partition) entries() map[string]entry {
	if p.phase == shown {
		return p.store.entries
	}
	return p.staged
}

// write prepares objects outside the lock, then applies them under it.
func (p *Partition) write(objects []any, apply func([]item)) error {
	s, items := p.store, make([]item, len(objects))
	for i, object := range objects {
		key, err := keyOf(object)
		if err != nil {
			return err
		}
		if p.namespace != "" && namespaceOf(key) != p.namespace {
			return &ObjectError{Key: key, Step: "storing", Err: fmt.Errorf("it is not in namespace %q", p.namespace)}
		}
		items[i] = item{object, row{key: key}}
	}
	s.mu.RLock()
	indexes := s.indexes
	s.mu.RUnlock()
	for {
		for i := range items {
			if err := items[i].index(indexes, p); err != nil {
				return err
			}
		}
		s.mu.Lock()
		if len(indexes) == len(s.indexes) {
			break
		}
		indexes = s.indexes // AddIndexers came between
		s.mu.Unlock()
	}
	defer s.mu.Unlock()
	if p.phase == unseen && !p.released {
		s.staged.Insert(p)
	}
	if p.phase != hidden {
		apply(items)
	}
	return nil
}

// Release lets go of a partition that was never shown. It is for when the writer has ended.
func (p *Partition) Release() {
	p.store.mu.Lock()
	defer p.store.mu.Unlock()
	p.store.staged.Delete(p)
	p.released = true
}

// Put adds or updates an object.
func (p *Partition) Put(object any, version string) error {
	return p.write([]any{object}, func(items []item) {
		p.put(items[0])
		p.version = version
		p.emit(Event{Put, object})
	})
}

// Delete removes an object, given in its last state.
func (p *Partition) Delete(object any, version string) error {
	key, err := keyOf(object)
	if err != nil {
		return err
	}
	p.store.mu.Lock()
	defer p.store.mu.Unlock()
	if p.phase != hidden && (p.namespace == "" || namespaceOf(key) == p.namespace) {
		p.remove(key)
		delete(p.ghosts, key)
		p.version = version
		p.emit(Event{Deleted, object})
	}
	return nil
}

// Advance records that nothing has changed up to a version.
func (p *Partition) Advance(version string) {
	p.store.mu.Lock()
	defer p.store.mu.Unlock()
	p.version = version
}

// Replace makes the given list the partition's content, or changes nothing.
func (p *Partition) Replace(objects []any, version string) error {
	return p.write(objects, func(items []item) {
		p.version = version
		gone := map[string]any{}
		for key, object := range p.known() {
			gone[key] = object
		}
		p.objects = slices.Grow(p.objects, max(len(items)-len(p.objects), 0))
		p.rows = slices.Grow(p.rows, max(len(items)-len(p.rows), 0))
		for _, it := range items {
			delete(gone, it.key)
			p.put(it)
		}
		for key, object := range gone {
			p.remove(key)
			p.emit(Event{Missed, object})
		}
		p.ghosts = nil
		p.announce()
	})
}

// Objects returns what the partition holds.
func (p *Partition) Objects() []any {
	p.store.mu.RLock()
	defer p.store.mu.RUnlock()
	return slices.Clone(p.objects)
}

// known yields every object that handlers believe to exist, by key.
func (p *Partition) known() iter.Seq2[string, any] {
	return func(yield func(string, any) bool) {
		for i, object := range p.objects {
			if !yield(p.rows[i].key, object) {
				return
			}
		}
		for key, object := range p.ghosts {
			if !yield(key, object) {
				return
			}
		}
	}
}

func (p *Partition) emit(events ...Event) {
	if p.phase == shown && !p.seeded {
		p.store.emit(events...)
	}
}

// announce emits every object.
func (p *Partition) announce() {
	if p.phase != shown {
		return
	}
	events := make([]Event, len(p.objects))
	for i, object := range p.objects {
		events[i] = Event{Put, object}
	}
	p.emit(events...)
}

func (p *Partition) put(it item) {
	entries := p.entries()
	e, exists := entries[it.key]
	var old row
	if exists {
		old = p.rows[e.position]
		p.objects[e.position], p.rows[e.position] = it.object, it.row
	} else {
		e.position = len(p.objects)
		p.objects, p.rows = append(p.objects, it.object), append(p.rows, it.row)
	}
	entries[it.key] = entry{it.object, e.position}
	delete(p.ghosts, it.key)
	if p.phase == shown {
		p.store.reindex(it.key, old.values, it.values)
	}
}

func (p *Partition) remove(key string) (object any, existed bool) {
	entries := p.entries()
	e, exists := entries[key]
	if !exists {
		return nil, false
	}
	if p.phase == shown {
		p.store.reindex(key, p.rows[e.position].values, nil)
	}
	last := len(p.objects) - 1
	p.objects[e.position], p.rows[e.position] = p.objects[last], p.rows[last]
	entries[p.rows[last].key] = entry{p.objects[last], e.position}
	delete(entries, key)
	p.objects, p.rows = slices.Delete(p.objects, last, last+1), slices.Delete(p.rows, last, last+1)
	return e.object, true
}

// An ObjectError is a failure to take in one object. Its text names the object
// and leaves out the cause, which may quote the object's contents.
type ObjectError struct {
	Key  string
	Step string
	Err  error
}

func (e *ObjectError) Error() string { return fmt.Sprintf("%s %s failed", e.Step, e.Key) }

func (e *ObjectError) Unwrap() error { return e.Err }

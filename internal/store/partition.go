package store

import (
	"fmt"
	"iter"
	"slices"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/sets"
)

// A Partition is one namespace's objects for one stay in a Store. It starts out
// unseen, and once hidden it ignores every write. The store's lock guards it.
type Partition struct {
	store     *Store
	namespace string
	phase     phase
	seeded    bool // made by Store.Add before Seal
	returning bool // the namespace has been shown before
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
	// rejected has the keys of objects whose latest state could not be stored.
	rejected sets.Set[string]
	read     atomic.Bool // since TakeRead; the lock does not guard it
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
// The objects of a returning one are announced as Returned.
func (s *Store) Partition(namespace string, returning bool) *Partition {
	return &Partition{store: s, namespace: namespace, returning: returning, staged: map[string]entry{}}
}

func (p *Partition) entries() map[string]entry {
	if p.phase == shown {
		return p.store.entries
	}
	return p.staged
}

// write prepares objects outside the lock, then applies them under it. An object that an
// index rejects fails the write, unless skip is set, which is then told and makes it go on.
func (p *Partition) write(objects []any, skip func(*ObjectError), apply func([]item)) error {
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
		kept := items[:0]
		for _, it := range items {
			switch err := it.index(indexes, p); {
			case err == nil:
				kept = append(kept, it)
			case skip == nil:
				return err
			default:
				skip(err)
			}
		}
		items = kept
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
	return p.write([]any{object}, nil, func(items []item) {
		p.put(items[0])
		delete(p.rejected, items[0].key)
		p.version = version
		p.emit(Event{Put, object})
	})
}

// Delete removes an object, given in its last state. With a nil object, the state that was stored is emitted in a tombstone.
func (p *Partition) Delete(key string, object any, version string) {
	p.store.mu.Lock()
	defer p.store.mu.Unlock()
	if p.phase == hidden || p.namespace != "" && namespaceOf(key) != p.namespace {
		return
	}
	stored, announced := p.remove(key)
	if !announced {
		stored, announced = p.ghosts[key]
	}
	delete(p.ghosts, key)
	delete(p.rejected, key)
	if p.version = version; announced && object != nil {
		p.emit(Event{Deleted, object})
	} else if announced {
		p.emit(Event{Missed, stored})
	}
}

// Reject records that an object exists in a state that could not be stored. An earlier state stays readable.
func (p *Partition) Reject(key, version string) {
	p.store.mu.Lock()
	defer p.store.mu.Unlock()
	if p.rejected == nil {
		p.rejected = sets.New[string]()
	}
	p.rejected.Insert(key)
	p.version = version
}

// Rejected returns the key of some object that is rejected, or "".
func (p *Partition) Rejected() string {
	p.store.mu.RLock()
	defer p.store.mu.RUnlock()
	for key := range p.rejected {
		return key
	}
	return ""
}

// Contents reports whether the partition holds objects, and whether one of them is being deleted.
func (p *Partition) Contents() (objects, terminating bool) {
	p.store.mu.RLock()
	defer p.store.mu.RUnlock()
	return len(p.objects) > 0, slices.ContainsFunc(p.objects, func(object any) bool {
		o, _ := meta.Accessor(object) // the store has no object without metadata
		return o.GetDeletionTimestamp() != nil
	})
}

// TakeRead reports whether the namespace has been read by key or by the namespace index since the last call.
func (p *Partition) TakeRead() bool { return p.read.Swap(false) }

// Advance records that nothing has changed up to a version.
func (p *Partition) Advance(version string) {
	p.store.mu.Lock()
	defer p.store.mu.Unlock()
	p.version = version
}

// Replace makes the given list the partition's content, or changes nothing. rejected has the keys of further objects
// that exist, as for Reject. Unless it is nil, an object that an index rejects is added to it, and fails nothing.
func (p *Partition) Replace(objects []any, rejected map[string]error, version string) error {
	var skip func(*ObjectError)
	if rejected != nil {
		skip = func(err *ObjectError) { rejected[err.Key] = err }
	}
	return p.write(objects, skip, func(items []item) {
		p.version = version
		gone := map[string]any{}
		for key, object := range p.known() {
			if rejected[key] == nil {
				gone[key] = object
			}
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
		if p.ghosts, p.rejected = nil, nil; len(rejected) > 0 {
			p.rejected = sets.KeySet(rejected)
		}
		p.announce(Put)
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
	if p.phase == shown && !p.seeded && p.store.emit != nil && len(events) > 0 {
		p.store.announce(events)
	}
}

// announce emits every object.
func (p *Partition) announce(as EventType) {
	if p.phase != shown || p.store.emit == nil {
		return
	}
	events := make([]Event, len(p.objects))
	for i, object := range p.objects {
		events[i] = Event{as, object}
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

// An ObjectError is a failure to store one object.
type ObjectError struct {
	Key  string
	Step string
	Err  error // may quote the object
}

func (e *ObjectError) Error() string { return fmt.Sprintf("%s: %v", e.Public(), e.Err) }

// Public names the object, and quotes nothing of it.
func (e *ObjectError) Public() string { return fmt.Sprintf("%s %s failed", e.Step, e.Key) }

func (e *ObjectError) Unwrap() error { return e.Err }

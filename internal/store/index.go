package store

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"
)

type index struct {
	name    string
	compute cache.IndexFunc
	keys    map[string]sets.Set[string] // by indexed value; no set is empty
	// byNamespace marks client-go's namespace index. A namespace's own partition
	// already is its answer, so keys has only the objects of a partition that spans all.
	byNamespace bool
}

// index computes the values that the item lacks. It fills in all, and returns the first error.
// The store's lock must not be held, as an index function may read another store.
func (r *item) index(indexes []*index, p *Partition) (failure *ObjectError) {
	p.store.computing.Lock()
	defer p.store.computing.Unlock()
	for i := len(r.values); i < len(indexes); i++ {
		if indexes[i].byNamespace && p.namespace != "" {
			continue
		}
		values, err := indexes[i].compute(r.object)
		if err != nil && failure == nil {
			failure = &ObjectError{Key: r.key, Step: fmt.Sprintf("index %q of", indexes[i].name), Err: err}
		}
		r.values = slices.Grow(r.values, len(indexes)-len(r.values))[:i+1]
		r.values[i] = values
	}
	return failure
}

// reindex moves a key from its old values to its new ones.
func (s *Store) reindex(key string, old, current [][]string) {
	for i := range max(len(old), len(current)) {
		keys, from, to := s.indexes[i].keys, at(old, i), at(current, i)
		if slices.Equal(from, to) {
			continue
		}
		for _, value := range from {
			if delete(keys[value], key); len(keys[value]) == 0 {
				delete(keys, value)
			}
		}
		for _, value := range to {
			if keys[value] == nil {
				keys[value] = sets.Set[string]{}
			}
			keys[value].Insert(key)
		}
	}
}

func at(values [][]string, i int) []string {
	if i < len(values) {
		return values[i]
	}
	return nil
}

func (s *Store) lookup(name string) (*index, error) {
	for _, ix := range s.indexes[:s.complete] {
		if ix.name == name {
			return ix, nil
		}
	}
	return nil, fmt.Errorf("index with name %s does not exist", name)
}

// AddIndexers implements cache.Indexer. An object that a new index rejects is left out of it, with an error.
func (s *Store) AddIndexers(indexers cache.Indexers) error {
	s.adding.Lock()
	defer s.adding.Unlock()
	indexes, backlog, err := s.register(indexers)
	if err != nil {
		return err
	}
	for p, items := range backlog {
		for i := range items {
			if failure := items[i].index(indexes, p); failure != nil && err == nil {
				err = failure
			}
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for p, items := range backlog {
		for _, it := range items {
			// An object that was written meanwhile has its values already.
			if e, exists := p.entries()[it.key]; exists && len(p.rows[e.position].values) < len(it.values) {
				p.put(it)
			}
		}
	}
	s.complete = len(indexes)
	return err
}

// register makes later writes compute new indexes, and returns the objects that were stored without them.
func (s *Store) register(indexers cache.Indexers) ([]*index, map[*Partition][]item, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	indexes := slices.Clip(s.indexes)
	for name, compute := range indexers {
		if _, err := s.lookup(name); err == nil {
			return nil, nil, fmt.Errorf("indexer conflict: %s", name)
		}
		stock := reflect.ValueOf(compute).Pointer() == reflect.ValueOf(cache.MetaNamespaceIndexFunc).Pointer()
		indexes = append(indexes, &index{name: name, compute: compute, keys: map[string]sets.Set[string]{}, byNamespace: stock})
	}
	s.indexes = indexes
	backlog := map[*Partition][]item{}
	for _, p := range slices.Concat(s.shown, s.staged.UnsortedList()) {
		for i, object := range p.objects {
			backlog[p] = append(backlog[p], item{object, row{p.rows[i].key, slices.Clip(p.rows[i].values)}})
		}
	}
	return indexes, backlog, nil
}

// GetIndexers implements cache.Indexer.
func (s *Store) GetIndexers() cache.Indexers {
	s.mu.RLock()
	defer s.mu.RUnlock()
	indexers := make(cache.Indexers, len(s.indexes))
	for _, ix := range s.indexes[:s.complete] {
		indexers[ix.name] = ix.compute
	}
	return indexers
}

// own returns the partition that answers for a value of the namespace index, or nil.
func (s *Store) own(ix *index, value string) *Partition {
	if ix.byNamespace && value != "" {
		return s.byNamespace[value]
	}
	return nil
}

// checkHeld fails for a value of the namespace index that names a namespace which is out.
func (s *Store) checkHeld(ix *index, value string) (err error) {
	if ix.byNamespace && value != "" {
		_, err = s.reading(value)
	}
	return err
}

func (s *Store) objects(ix *index, value string) ([]any, error) {
	if err := s.checkHeld(ix, value); err != nil {
		return nil, err
	}
	if p := s.own(ix, value); p != nil {
		return append(make([]any, 0, len(p.objects)), p.objects...), nil
	}
	keys := ix.keys[value]
	objects := make([]any, 0, len(keys))
	for key := range keys {
		objects = append(objects, s.entries[key].object)
	}
	return objects, nil
}

// ByIndex implements cache.Indexer.
func (s *Store) ByIndex(name, value string) ([]any, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	ix, err := s.lookup(name)
	if err != nil {
		return nil, err
	}
	return s.objects(ix, value)
}

// Index implements cache.Indexer.
func (s *Store) Index(name string, object any) ([]any, error) {
	s.mu.RLock()
	ix, err := s.lookup(name)
	s.mu.RUnlock()
	if err != nil {
		return nil, err
	}
	values, err := ix.compute(object)
	if err != nil {
		return nil, err
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	if len(values) == 1 {
		return s.objects(ix, values[0])
	}
	keys := sets.New[string]()
	for _, value := range values {
		maps.Copy(keys, ix.keys[value])
	}
	objects := make([]any, 0, len(keys))
	for key := range keys {
		objects = append(objects, s.entries[key].object)
	}
	return objects, nil
}

// IndexKeys implements cache.Indexer.
func (s *Store) IndexKeys(name, value string) ([]string, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	ix, err := s.lookup(name)
	if err == nil {
		err = s.checkHeld(ix, value)
	}
	if err != nil {
		return nil, err
	}
	keys := ix.keys[value].UnsortedList()
	if p := s.own(ix, value); p != nil {
		for _, r := range p.rows {
			keys = append(keys, r.key)
		}
	}
	slices.Sort(keys)
	return keys, nil
}

// ListIndexFuncValues implements cache.Indexer.
func (s *Store) ListIndexFuncValues(name string) []string {
	s.mu.RLock()
	defer s.mu.RUnlock()
	ix, err := s.lookup(name)
	if err != nil {
		return []string{}
	}
	values := slices.AppendSeq([]string{}, maps.Keys(ix.keys))
	for _, p := range s.shown {
		if s.own(ix, p.namespace) != nil && len(p.objects) > 0 {
			values = append(values, p.namespace)
		}
	}
	return values
}

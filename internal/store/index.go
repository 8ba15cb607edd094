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

// index computes the values that the row lacks. It fills in all, and returns the first error.
func (r *row) index(object any, indexes []*index, p *Partition) (failure error) {
	for i := len(r.values); i < len(indexes); i++ {
		if indexes[i].byNamespace && p.namespace != "" {
			continue
		}
		values, err := indexes[i].compute(object)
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
	for _, ix := range s.indexes {
		if ix.name == name {
			return ix, nil
		}
	}
	return nil, fmt.Errorf("index with name %s does not exist", name)
}

// AddIndexers implements cache.Indexer. On an error it adds none.
func (s *Store) AddIndexers(indexers cache.Indexers) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	indexes := slices.Clip(s.indexes)
	for name, compute := range indexers {
		if _, err := s.lookup(name); err == nil {
			return fmt.Errorf("indexer conflict: %s", name)
		}
		stock := reflect.ValueOf(compute).Pointer() == reflect.ValueOf(cache.MetaNamespaceIndexFunc).Pointer()
		indexes = append(indexes, &index{name: name, compute: compute, keys: map[string]sets.Set[string]{}, byNamespace: stock})
	}
	indexed := make([][]row, len(s.shown))
	for i, p := range s.shown {
		indexed[i] = slices.Clone(p.rows)
		for j, object := range p.objects {
			r := &indexed[i][j]
			r.values = slices.Clip(r.values)
			if err := r.index(object, indexes, p); err != nil {
				return err
			}
		}
	}
	s.indexes = indexes
	for i, p := range s.shown {
		for j, r := range indexed[i] {
			s.reindex(r.key, p.rows[j].values, r.values)
		}
		p.rows = indexed[i]
	}
	return nil
}

// GetIndexers implements cache.Indexer.
func (s *Store) GetIndexers() cache.Indexers {
	s.mu.RLock()
	defer s.mu.RUnlock()
	indexers := make(cache.Indexers, len(s.indexes))
	for _, ix := range s.indexes {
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

func (s *Store) objects(ix *index, value string) []any {
	if p := s.own(ix, value); p != nil {
		return append(make([]any, 0, len(p.objects)), p.objects...)
	}
	keys := ix.keys[value]
	objects := make([]any, 0, len(keys))
	for key := range keys {
		objects = append(objects, s.entries[key].object)
	}
	return objects
}

// ByIndex implements cache.Indexer.
func (s *Store) ByIndex(name, value string) ([]any, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	ix, err := s.lookup(name)
	if err != nil {
		return nil, err
	}
	return s.objects(ix, value), nil
}

// Index implements cache.Indexer.
func (s *Store) Index(name string, object any) ([]any, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	ix, err := s.lookup(name)
	if err != nil {
		return nil, err
	}
	values, err := ix.compute(object)
	if err != nil {
		return nil, err
	}
	if len(values) == 1 {
		return s.objects(ix, values[0]), nil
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

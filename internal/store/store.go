// Package store holds one resource's objects from many namespaces.
//
//   - A [Store] is a cache.Indexer whose indexes span namespaces, so only a full
//     list grows with their number.
//   - Each namespace is written through a [Partition], which readers do not see
//     before [Show] or after [Hide]. Each of those is one step across stores.
//   - Events are emitted in the order in which the store changed.
package store

import (
	"slices"
	"strconv"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"
)

// An EventType says what happened to an object.
type EventType uint8

const (
	// Put is an addition or an update.
	Put EventType = iota
	// Deleted is a deletion that was seen, with the object's last state.
	Deleted
	// Missed is a deletion that shows only as a gap in a later list.
	Missed
	// Withdrawn is an object that left with its namespace, and may well exist.
	Withdrawn
)

// An Event is one change to a Store.
type Event struct {
	Type   EventType
	Object any
}

// A Store is a cache.Indexer over partitions.
type Store struct {
	// absent may give a read or write in a namespace without a partition an error.
	absent func(namespace string, write bool) error

	// These keep apart calls of AddIndexers, and of index functions. Neither is taken under mu.
	adding, computing sync.Mutex

	mu sync.RWMutex
	// entries has every object of the shown partitions, by key.
	entries map[string]entry
	// shown is in no order, and byNamespace holds the same partitions. A partition
	// for "" spans all namespaces, and is then the only one.
	shown       []*Partition
	byNamespace map[string]*Partition
	staged      sets.Set[*Partition] // unseen, and written to
	indexes     []*index             // only ever appended to
	complete    int                  // how many of them readers may use
	sealed      bool                 // only Show adds partitions
	emit        func(...Event)
}

// An entry repeats its partition's object, which saves reads a pointer to follow.
type entry struct {
	object   any
	position int
}

// New returns an empty Store. Until Seal, Add seeds it with objects from any namespace.
func New(absent func(namespace string, write bool) error) *Store {
	return &Store{absent: absent, entries: map[string]entry{}, byNamespace: map[string]*Partition{}, staged: sets.New[*Partition](), emit: func(...Event) {}}
}

// Seal ends seeding. Seeded objects stay until their namespace is shown or Subscribe is called.
func (s *Store) Seal() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sealed = true
}

// Subscribe returns every object, and sends later changes to emit, under the store's lock.
func (s *Store) Subscribe(emit func(...Event)) []any {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range slices.Clone(s.shown) {
		if p.seeded {
			p.hide()
		}
	}
	s.emit = emit
	return s.list()
}

// partition returns the shown partition that covers a namespace, or nil.
func (s *Store) partition(namespace string) *Partition {
	if p := s.byNamespace[namespace]; p != nil {
		return p
	}
	if p := s.byNamespace[""]; p != nil && !p.seeded {
		return p
	}
	return nil
}

// Holds reports whether a namespace is shown.
func (s *Store) Holds(namespace string) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.partition(namespace) != nil
}

// GetByKey implements cache.Store.
func (s *Store) GetByKey(key string) (any, bool, error) {
	s.mu.RLock()
	if e, ok := s.entries[key]; ok {
		s.mu.RUnlock()
		return e.object, true, nil
	}
	namespace := namespaceOf(key)
	held := !s.sealed || s.partition(namespace) != nil
	s.mu.RUnlock()
	if held {
		return nil, false, nil
	}
	return nil, false, s.absent(namespace, false)
}

func namespaceOf(key string) string { return key[:max(strings.IndexByte(key, '/'), 0)] }

// Get implements cache.Store.
func (s *Store) Get(object any) (any, bool, error) {
	key, err := keyOf(object)
	if err != nil {
		return nil, false, err
	}
	return s.GetByKey(key)
}

func keyOf(object any) (string, error) {
	key, err := cache.DeletionHandlingMetaNamespaceKeyFunc(object)
	if err != nil {
		return "", cache.KeyError{Obj: object, Err: err}
	}
	return key, nil
}

// List implements cache.Store.
func (s *Store) List() []any {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.list()
}

func (s *Store) list() []any {
	objects := make([]any, 0, len(s.entries))
	for _, p := range s.shown {
		objects = append(objects, p.objects...)
	}
	return objects
}

// ListKeys implements cache.Store.
func (s *Store) ListKeys() []string {
	s.mu.RLock()
	defer s.mu.RUnlock()
	keys := make([]string, 0, len(s.entries))
	for key := range s.entries {
		keys = append(keys, key)
	}
	return keys
}

// LastStoreSyncResourceVersion returns the oldest of the shown namespaces'
// resource versions, or "" if there is none or they cannot be compared.
func (s *Store) LastStoreSyncResourceVersion() string {
	s.mu.RLock()
	defer s.mu.RUnlock()
	var oldest string
	var least uint64
	for _, p := range s.shown {
		number, err := strconv.ParseUint(p.version, 10, 64)
		if err != nil {
			return ""
		}
		if oldest == "" || number < least {
			oldest, least = p.version, number
		}
	}
	return oldest
}

// Bookmark does nothing: a version that a caller names says nothing of each namespace.
func (s *Store) Bookmark(string) {}

// Resync does nothing, as in client-go's store.
func (s *Store) Resync() error { return nil }

// Package store holds one resource's objects from many namespaces.
//
// A [Partition] is one namespace's objects, for one stay in the store. The store holds a namespace
// from when [Show] is called for its partition until [Hide] is. A namespace that it does not hold is out.
//
//   - A [Store] is a cache.Indexer whose indexes span namespaces, so only a full list grows with their number.
//   - Show and Hide are each one step across stores.
//   - A read in a namespace that is out fails with a [NotHeldError], and never finds nothing.
//   - Events are emitted in the order in which the store changed. When a namespace returns,
//     they say which objects were deleted while it was out.
package store

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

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
	// Missed is a deletion that was not seen, with the last state that was.
	Missed
	// Hidden is an object that left with its namespace, and may well exist.
	Hidden
	// Withdrawn is Hidden for a store whose handlers asked to be told.
	Withdrawn
	// Returned is an object of a namespace that is back, whether or not it was there before.
	Returned
	// DeletedWhileOut is a Hidden object that turns out to be gone. Only its metadata is left.
	DeletedWhileOut
	// WithdrawnWhileOut is Withdrawn for a Hidden object.
	WithdrawnWhileOut
)

// An Event is one change to a Store.
type Event struct {
	Type   EventType
	Object any
}

// A NotHeldError is the error of a read or write in a namespace that the store does not hold.
type NotHeldError struct{ Namespace string }

func (e NotHeldError) Error() string { return fmt.Sprintf("namespace %q is not held", e.Namespace) }

// ErrRejected is the error of a read of an object that exists, but could not be stored.
var ErrRejected = errors.New("the object was rejected by the informer's transform or index function")

// Options shape a Store.
type Options struct {
	// AnnounceWithdrawals makes Hide emit Withdrawn in place of Hidden, and remember nothing.
	AnnounceWithdrawals bool
	// TrackReads makes Partition.TakeRead work, at a small cost to each read.
	TrackReads bool
	// MayRecall, once it is true, makes the store remember recent deletions for Recall. It may be nil.
	MayRecall *atomic.Bool
}

// A Store is a cache.Indexer over partitions.
type Store struct {
	options Options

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
	emit        func(...Event)       // nil until Subscribe
	// out has, for each namespace that is out, the objects that handlers believe to exist there.
	out map[string][]remnant
	// recent has the latest deletions that were announced, the oldest first.
	recent []deletion
	// unseenWrites has the versions of this process's own writes that a partition has yet to reach.
	unseenWrites map[*Partition][]uint64
}

// An entry repeats its partition's object, which saves reads a pointer to follow.
type entry struct {
	object   any
	position int
}

// New returns an empty Store. Until Seal, Add seeds it with objects from any namespace.
func New(options Options) *Store {
	return &Store{
		options: options, entries: map[string]entry{}, byNamespace: map[string]*Partition{}, staged: sets.New[*Partition](),
		out: map[string][]remnant{}, unseenWrites: map[*Partition][]uint64{},
	}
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
			p.hide(Hidden)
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

// HoldsAny reports whether some namespace is shown.
func (s *Store) HoldsAny() bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return len(s.shown) > 0
}

// reading returns the partition for a read in a namespace.
func (s *Store) reading(namespace string) (*Partition, error) {
	p := s.partition(namespace)
	if p == nil {
		return nil, NotHeldError{namespace}
	}
	if s.options.TrackReads && !p.read.Load() {
		p.read.Store(true)
	}
	return p, nil
}

// GetByKey implements cache.Store.
func (s *Store) GetByKey(key string) (any, bool, error) {
	s.mu.RLock()
	e, exists := s.entries[key]
	var err error
	if !exists || s.options.TrackReads {
		var p *Partition
		if p, err = s.reading(namespaceOf(key)); err == nil && !exists && p.rejected.Has(key) {
			err = &ObjectError{Key: key, Step: "reading", Err: ErrRejected}
		}
	}
	s.mu.RUnlock()
	return e.object, exists, err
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

// Bookmark does nothing: a version that a caller names says nothing of each namespace.
func (s *Store) Bookmark(string) {}

// Resync does nothing, as in client-go's store.
func (s *Store) Resync() error { return nil }

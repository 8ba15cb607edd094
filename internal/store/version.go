package store

import (
	"math"
	"slices"
	"strconv"
)

// versionRange returns the lowest and the highest version of the shown partitions. ok is false if there are none, or one is no number.
func (s *Store) versionRange() (oldest, newest uint64, ok bool) {
	oldest = math.MaxUint64
	for _, p := range s.shown {
		number, err := strconv.ParseUint(p.version, 10, 64)
		if err != nil {
			return 0, 0, false
		}
		oldest, newest = min(oldest, number), max(newest, number)
	}
	return oldest, newest, len(s.shown) > 0
}

// OldestVersion returns the resource version that every shown namespace has reached, or "".
func (s *Store) OldestVersion() string {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if oldest, _, ok := s.versionRange(); ok {
		return strconv.FormatUint(oldest, 10)
	}
	return ""
}

// NoteWrite records that this process has written an object, which then had the given version.
func (s *Store) NoteWrite(namespace string, version uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if p := s.byNamespace[namespace]; p != nil {
		s.unseenWrites[p] = append(s.unseenWrites[p], version)
		s.dropSeenWrites(p)
	}
}

func (s *Store) dropSeenWrites(p *Partition) {
	reached, _ := strconv.ParseUint(p.version, 10, 64)
	s.unseenWrites[p] = slices.DeleteFunc(s.unseenWrites[p], func(version uint64) bool { return version <= reached })
	if len(s.unseenWrites[p]) == 0 {
		delete(s.unseenWrites, p)
	}
}

// LastStoreSyncResourceVersion returns a version up to which the store has seen every write that NoteWrite was told of.
// That is the question which client-go's util/consistency asks with it. The oldest version would
// answer it too, but a quiet namespace advances only once a minute.
func (s *Store) LastStoreSyncResourceVersion() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, version, ok := s.versionRange()
	if !ok {
		return ""
	}
	for p := range s.unseenWrites {
		s.dropSeenWrites(p)
		for _, unseen := range s.unseenWrites[p] {
			version = min(version, unseen-1)
		}
	}
	return strconv.FormatUint(version, 10)
}

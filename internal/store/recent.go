package store

import (
	"slices"
	"time"
)

// The store remembers this many announced deletions, for as long as client-go's default workqueue may back off.
const (
	recentCount = 1024
	recentFor   = 20 * time.Minute
)

type deletion struct {
	remnant
	at time.Time
}

// announce emits events, and remembers the deletions among them.
func (s *Store) announce(events []Event) {
	remembers := s.options.MayRecall != nil && s.options.MayRecall.Load()
	for _, event := range events {
		if remembers && (event.Type == Deleted || event.Type == Missed || event.Type == DeletedWhileOut) {
			s.recent = append(s.recent, deletion{remnantOf(event.Object), time.Now()})
			for len(s.recent) > recentCount || time.Since(s.recent[0].at) > recentFor {
				s.recent[0], s.recent = deletion{}, s.recent[1:]
			}
		}
	}
	s.emit(events...)
}

// Recall makes a namespace that is out announce its recent deletions again when it returns. It is for when work
// there has been dropped: that may have been the clean-up after a deletion, which no Add would bring back.
func (s *Store) Recall(namespace string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.partition(namespace) != nil {
		return
	}
	s.recent = slices.DeleteFunc(s.recent, func(d deletion) bool {
		recalled := d.meta.Namespace == namespace && time.Since(d.at) <= recentFor
		if recalled {
			s.out[namespace] = append(s.out[namespace], d.remnant)
		}
		return recalled
	})
}

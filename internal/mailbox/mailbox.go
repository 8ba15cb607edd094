// Package mailbox passes values out from under a lock, in order, to one reader that may be slow.
// [Signal] is for a reader that only needs to be woken.
package mailbox

import (
	"context"
	"iter"
	"sync"
)

// A Mailbox is a queue without a bound.
type Mailbox[T any] struct {
	mu     sync.Mutex
	values []T
	filled chan struct{} // holds a token whenever values may not be empty
}

// New returns an empty Mailbox.
func New[T any]() *Mailbox[T] { return &Mailbox[T]{filled: make(chan struct{}, 1)} }

// Put adds values. It never blocks.
func (m *Mailbox[T]) Put(values ...T) {
	m.mu.Lock()
	m.values = append(m.values, values...)
	m.mu.Unlock()
	Signal(m.filled)
}

// All yields values as they come, until ctx ends.
func (m *Mailbox[T]) All(ctx context.Context) iter.Seq[T] {
	return func(yield func(T) bool) {
		for {
			select {
			case <-ctx.Done():
				return
			case <-m.filled:
			}
			m.mu.Lock()
			values := m.values
			m.values = nil
			m.mu.Unlock()
			for _, value := range values {
				if ctx.Err() != nil || !yield(value) {
					return
				}
			}
		}
	}
}

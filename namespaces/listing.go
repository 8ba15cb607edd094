package namespaces

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"
)

// A listing wants what a changing text says, for one consumer. It keeps the last good
// set until a new text has both parsed and answered. One goroutine calls its methods.
type listing struct {
	config  *rest.Config // may be nil
	subject string       // of problems with the text
	pattern string       // the last good one
	stop    func()       // ends the watch on pattern, whose problems stand until the next one answers

	mu     sync.Mutex // guards ledger, and is held while reporting
	ledger *ledger
}

func newListing(config *rest.Config, subject string, report func(Change)) *listing {
	return &listing{config: config, subject: subject, stop: func() {}, ledger: newLedger(report)}
}

func (l *listing) problem(subject string, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.ledger.problem(subject, err)
	l.ledger.flush(false)
}

// update takes the present text, or the reason why there is none.
func (l *listing) update(ctx context.Context, text string, err error) {
	if err == nil {
		err = l.adopt(ctx, text)
	}
	l.problem(l.subject, err)
}

func (l *listing) adopt(ctx context.Context, text string) error {
	pattern, err := Parse(text)
	if err != nil || pattern.String() == l.pattern {
		return err
	}
	source := Discover(l.config, Filter{Pattern: pattern})
	if err := source.Validate(); err != nil {
		return err
	}
	l.stop()
	l.pattern, l.stop = pattern.String(), l.follow(ctx, source)
	return nil
}

// follow makes source's first answer replace the wanted set, and passes on its later changes.
func (l *listing) follow(ctx context.Context, source Source) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	subjects, answered := sets.New[string](), false
	var watching sync.WaitGroup
	watching.Go(func() {
		source.Watch(ctx, func(change Change) {
			l.mu.Lock()
			defer l.mu.Unlock()
			for subject, err := range change.Problems {
				subjects.Insert(subject)
				l.ledger.problem(subject, err)
			}
			if !answered && !change.Pending {
				answered = true
				change.Removed = l.ledger.wanted.UnsortedList()
			}
			for _, name := range change.Removed {
				l.ledger.want(name, false)
			}
			for _, name := range change.Added {
				l.ledger.want(name, true)
			}
			l.ledger.markDeleted(change.Deleted...)
			l.ledger.touch(change.Touched...)
			l.ledger.flush(answered)
		})
	})
	return func() {
		cancel()
		watching.Wait()
		l.mu.Lock()
		defer l.mu.Unlock()
		for subject := range subjects {
			l.ledger.relay(subject, nil)
		}
	}
}

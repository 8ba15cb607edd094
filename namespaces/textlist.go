package namespaces

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"
)

// A textList wants what the changing text of a file or ConfigMap lists, for one consumer. It keeps the last
// good set until a new text has parsed and its source has answered. Calls of its methods must not overlap.
type textList struct {
	config  *rest.Config // may be nil
	options []DiscoveryOption
	subject string // of problems with the text
	pattern string // the last good one
	stop    func() // ends the watch of pattern's source, whose problems stand until the next source answers

	mu  sync.Mutex // guards out, and is held while reporting
	out *reporter
}

func newTextList(config *rest.Config, options []DiscoveryOption, subject string, report func(Change)) *textList {
	return &textList{config: config, options: options, subject: subject, stop: func() {}, out: newReporter(report)}
}

func (l *textList) setProblem(subject string, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.out.setProblem(self, subject, err)
	l.out.flush(false)
}

// update takes the present text, or the reason why there is none.
func (l *textList) update(ctx context.Context, text string, err error) {
	if err == nil {
		err = l.adopt(ctx, text)
	}
	l.setProblem(l.subject, err)
}

func (l *textList) adopt(ctx context.Context, text string) error {
	pattern, err := Parse(text)
	if err != nil || pattern.String() == l.pattern {
		return err
	}
	source := Discover(l.config, Filter{Pattern: pattern}, l.options...)
	if err := source.Validate(); err != nil {
		return err
	}
	l.stop()
	l.pattern, l.stop = pattern.String(), l.follow(ctx, source)
	return nil
}

// follow makes source's answer replace the wanted set, and passes on its later changes.
func (l *textList) follow(ctx context.Context, source Source) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	subjects, answered := sets.New[string](), false
	var watching sync.WaitGroup
	watching.Go(func() {
		source.Watch(ctx, func(change Change) {
			l.mu.Lock()
			defer l.mu.Unlock()
			for subject, err := range change.Problems {
				setMember(subjects, subject, err != nil)
				l.out.relayProblem(subject, err)
			}
			if !answered && !change.Pending {
				answered = true
				change.Removed = l.out.wanted.UnsortedList()
			}
			for _, name := range change.Removed {
				l.out.setWanted(name, false)
			}
			for _, name := range change.Added {
				l.out.setWanted(name, true)
			}
			l.out.passOn(change)
			l.out.flush(answered)
		})
	})
	return func() {
		cancel()
		watching.Wait()
		l.mu.Lock()
		defer l.mu.Unlock()
		for subject := range subjects {
			l.out.relayProblem(subject, nil)
		}
	}
}

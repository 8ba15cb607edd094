package namespaces

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
)

var errNoNamespace = errors.New("the namespace does not exist")

// labelled wants the candidates whose labels match.
type labelled struct {
	candidates Source
	selector   labels.Selector
	reader     candidateReader
}

func (labelled) Validate() error { return nil }

func (l labelled) Watch(ctx context.Context, report func(Change)) {
	w := &labelledWatch{
		labelled:  l,
		excluding: excluding(ctx),
		ledger:    newLedger(report),
		match:     newMatchCheck(ctx, Filter{Selector: l.selector}),
		followed:  map[string]*candidate{},
		awaited:   sets.New[string](),
		decided:   sets.New[string](),
		watched:   sets.New[string](),
	}
	l.candidates.Watch(ctx, func(change Change) { w.apply(ctx, change) })
	w.readers.Wait()
}

type labelledWatch struct {
	labelled
	excluding bool // so a candidate that cannot be judged is wanted, which leaves it out
	readers   sync.WaitGroup

	// mu guards the rest, and each candidate's state. It is held while reporting.
	mu       sync.Mutex
	ledger   *ledger
	match    matchCheck
	listed   bool // the candidates have answered
	followed map[string]*candidate
	awaited  sets.Set[string] // followed names that have no verdict and are not overdue
	decided  sets.Set[string] // followed names that have a verdict
	watched  sets.Set[string] // followed names whose watch is open
}

func (w *labelledWatch) apply(ctx context.Context, change Change) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.listed = w.listed || !change.Pending
	for subject, err := range change.Problems {
		w.ledger.relay(subject, err)
	}
	for _, name := range change.Removed {
		if c := w.followed[name]; c != nil {
			c.stop()
			w.ledger.problem(c.subject, nil)
		}
		delete(w.followed, name)
		w.awaited.Delete(name)
		w.decided.Delete(name)
		w.watched.Delete(name)
		w.ledger.want(name, false)
	}
	for _, name := range change.Added {
		if !matters(ctx, name) {
			continue
		}
		ctx, stop := context.WithCancel(ctx)
		c := &candidate{watch: w, name: name, subject: fmt.Sprintf("labels %q of namespace %q", w.selector, name), stop: stop}
		w.followed[name] = c
		w.awaited.Insert(name)
		w.readers.Go(func() { w.reader.follow(ctx, c) })
	}
	w.ledger.markDeleted(change.Deleted...)
	w.ledger.touch(change.Touched...)
	w.flush()
}

func (w *labelledWatch) flush() {
	complete := w.listed && len(w.awaited) == 0
	if complete {
		w.match.update(w.ledger, len(w.followed) > 0)
	}
	w.ledger.flush(complete)
}

// A candidate is one name, for as long as that is followed.
type candidate struct {
	watch         *labelledWatch
	name, subject string
	stop          context.CancelFunc

	version          string // of the Namespace in the last verdict
	failure, absence error
}

// verdict takes the Namespace, or nil if it does not exist or its denial is confirmed.
// deleted says that it certainly does not exist.
func (c *candidate) verdict(namespace *corev1.Namespace, deleted bool) {
	c.update(func(w *labelledWatch) {
		if deleted {
			w.ledger.markDeleted(c.name)
		}
		if namespace == nil {
			c.version, c.absence = "", errNoNamespace
			w.ledger.want(c.name, w.excluding)
		} else {
			if w.decided.Has(c.name) && c.version != namespace.ResourceVersion {
				w.ledger.touch(c.name)
			}
			c.version, c.absence = namespace.ResourceVersion, nil
			w.ledger.want(c.name, w.selector.Matches(labels.Set(namespace.Labels)))
		}
		w.awaited.Delete(c.name)
		w.decided.Insert(c.name)
	})
}

// status takes nil when the watch is open, or else what went wrong.
func (c *candidate) status(err error) {
	c.update(func(w *labelledWatch) {
		if c.failure = err; err == nil {
			w.watched.Insert(c.name)
		} else {
			w.watched.Delete(c.name)
		}
	})
}

// holdsUpOthers reports whether the first answer waits for c although another candidate
// has its verdict, and whether another has its watch open.
func (c *candidate) holdsUpOthers() (awaited, othersWatched bool) {
	w := c.watch
	w.mu.Lock()
	defer w.mu.Unlock()
	return !w.ledger.answered && w.awaited.Has(c.name) && len(w.decided) > 0, len(w.watched) > 0
}

// overdue lets the first answer go without c.
func (c *candidate) overdue() {
	c.update(func(w *labelledWatch) {
		w.ledger.want(c.name, w.excluding)
		w.awaited.Delete(c.name)
	})
}

func (c *candidate) update(change func(*labelledWatch)) {
	w := c.watch
	w.mu.Lock()
	defer w.mu.Unlock()
	// The name may have been removed, and even added again, while a response was on its way.
	if w.followed[c.name] != c {
		return
	}
	change(w)
	w.ledger.problem(c.subject, cmp.Or(c.failure, c.absence))
	w.flush()
}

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

	"github.com/nsinformer/nsinformer/internal/listwatch"
	"github.com/nsinformer/nsinformer/internal/mailbox"
)

var errNoNamespace = errors.New("the namespace does not exist")

// labelled wants the candidates whose labels match. It watches each candidate's Namespace by itself.
type labelled struct {
	candidates Source
	selector   labels.Selector
	clients    candidateClients
	pacer      *listwatch.Pacer
}

func (labelled) Validate() error { return nil }

func (l labelled) Watch(ctx context.Context, report func(Change)) {
	w := &labelledWatch{
		labelled: l,
		grants:   newGrantPoller(l.clients.reviews),
		out:      newReporter(report),
		match:    newMatchCheck(Filter{Selector: l.selector}),
		followed: map[string]*candidate{},
		awaited:  sets.New[string](),
		working:  sets.New[string](),
	}
	watchPart(ctx, l.candidates, func(change Change) { w.apply(ctx, change) })
	w.following.Wait()
	w.mu.Lock()
	defer w.mu.Unlock()
	clear(w.followed) // so that a response that is still on its way is dropped
}

type labelledWatch struct {
	labelled
	kind      listwatch.Kind
	grants    *grantPoller
	following sync.WaitGroup

	// mu guards the rest, and each candidate's state. It is held while reporting.
	mu       sync.Mutex
	out      *reporter
	match    matchCheck
	answered bool // the source of candidates has answered
	followed map[string]*candidate
	awaited  sets.Set[string] // followed names that the answer waits for
	working  sets.Set[string] // followed names that are watched or polled, which shows that the server is up
}

func (w *labelledWatch) apply(ctx context.Context, change Change) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.answered = w.answered || !change.Pending
	for subject, err := range change.Problems {
		w.out.relayProblem(subject, err)
	}
	for _, name := range change.Removed {
		if c := w.followed[name]; c != nil {
			c.stop()
			w.out.setProblem(self, c.subject, nil)
		}
		delete(w.followed, name)
		w.awaited.Delete(name)
		w.working.Delete(name)
		w.out.setWanted(name, false)
	}
	for _, name := range change.Touched {
		if c := w.followed[name]; c != nil {
			mailbox.Signal(c.touched)
		}
	}
	for _, name := range change.Added {
		ctx, stop := context.WithCancel(ctx)
		c := &candidate{
			watch: w, name: name, subject: fmt.Sprintf("labels %q of namespace %q", w.selector, name),
			stop: stop, touched: make(chan struct{}, 1),
		}
		w.followed[name] = c
		w.awaited.Insert(name)
		w.following.Go(func() { (&candidateReader{candidate: c, ctx: ctx}).run() })
	}
	w.out.passOn(change)
	w.flush()
}

func (w *labelledWatch) flush() {
	complete := w.answered && len(w.awaited) == 0
	if complete {
		w.match.update(w.out, len(w.followed) > 0)
	}
	w.out.flush(complete)
}

// A candidate is what is known of one name, for as long as that is followed.
type candidate struct {
	watch         *labelledWatch
	name, subject string
	stop          context.CancelFunc
	touched       chan struct{} // signalled when the source of candidates has seen the Namespace change

	version string // of the Namespace as last read, or "" while its labels are unknown
	missing bool   // the Namespace was last found not to exist
	settled bool   // it has been read, found missing or denied at least once
	failure error  // of the latest attempt
}

// found takes the Namespace.
func (c *candidate) found(namespace *corev1.Namespace) {
	c.update(func(w *labelledWatch) {
		if c.settled && c.version != namespace.ResourceVersion {
			w.out.markTouched(c.name)
		}
		w.out.markExisting(c.name)
		c.version, c.missing = namespace.ResourceVersion, false
		c.settle(w.selector.Matches(labels.Set(namespace.Labels)))
	})
}

// foundMissing says that the Namespace does not exist. Unless that is certain, it is not reported as deleted.
func (c *candidate) foundMissing(certain bool) {
	c.update(func(w *labelledWatch) {
		if certain {
			w.out.markDeleted(c.name)
		}
		c.version, c.missing = "", true
		c.settle(false)
	})
}

// denied says that the right to read the Namespace is missing, and that this is confirmed.
func (c *candidate) denied() {
	c.update(func(*labelledWatch) {
		c.version = ""
		c.settle(false)
	})
}

func (c *candidate) settle(wanted bool) {
	c.settled = true
	c.watch.awaited.Delete(c.name)
	c.watch.out.setWanted(c.name, wanted)
}

// setStatus takes the latest failure, if any, and whether the labels are up to date or at least polled.
func (c *candidate) setStatus(failure error, working bool) {
	c.update(func(w *labelledWatch) {
		c.failure = failure
		setMember(w.working, c.name, working)
	})
}

// exists reports whether the Namespace was there when it was last read.
func (c *candidate) exists() bool {
	c.watch.mu.Lock()
	defer c.watch.mu.Unlock()
	return c.version != ""
}

// serverWorks reports whether any candidate is watched or polled.
func (w *labelledWatch) serverWorks() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.working) > 0
}

// giveUpWaiting lets the answer go without c, unless the whole server is failing.
func (c *candidate) giveUpWaiting() {
	c.update(func(w *labelledWatch) {
		if len(w.working) > 0 {
			w.awaited.Delete(c.name)
		}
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
	w.out.setProblem(self, c.subject, c.problem())
	w.flush()
}

func (c *candidate) problem() error {
	if c.version != "" || c.failure == nil && !c.missing {
		return c.failure
	}
	return &undecidedError{c.name, cmp.Or(c.failure, errNoNamespace)}
}

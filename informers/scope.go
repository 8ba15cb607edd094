package informers

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/nsinformer/nsinformer/internal/fence"
	"github.com/nsinformer/nsinformer/internal/gate"
	"github.com/nsinformer/nsinformer/internal/mailbox"
	"github.com/nsinformer/nsinformer/internal/pace"
	"github.com/nsinformer/nsinformer/internal/patrol"
	"github.com/nsinformer/nsinformer/internal/store"
	"github.com/nsinformer/nsinformer/namespaces"
)

// A Scope makes the namespaces that are wanted and allowed active, in all the
// informers that are built on it. It is safe for concurrent use.
type Scope struct {
	ctx      context.Context
	options  ScopeOptions
	all      bool    // the source is namespaces.All, and the gate stays empty
	clients  clients // zero with a nil config
	pacer    *pace.Pacer
	patrol   *patrol.Patrol
	counters counters

	// mu guards the rest. It is taken before any store's lock, and no caller's code runs under it.
	mu      sync.RWMutex
	gate    *gate.Gate
	members map[*gate.Member]member
	tasks   map[*gate.Feed]*task // one for each feed that the gate has running
	alarms  map[string]*time.Timer
	// running holds the informers that run; unstarted counts those that have yet to.
	running   sets.Set[*informer]
	unstarted int
	problems  map[problemKey]error
	stranded  map[string]int // for parked namespaces: objects left half deleted

	contexts    map[string]sets.Set[*context.CancelCauseFunc]
	subscribers sets.Set[*mailbox.Mailbox[transition]]
	changed     chan struct{} // closed and replaced after each transition
}

// A member is what stands behind a gate.Member: an informer, or the check of ScopeOptions.Rules.
type member interface {
	// start runs a task in the background.
	start(*task)
	needs() needs
}

// NewScope returns a Scope that runs until ctx ends.
//
// It wraps config's transport in place, so clients built from config afterwards
// cannot write to a withdrawn namespace. Pass a nil config with fake clients:
// there is then no such fence, and no probing of rights.
func NewScope(ctx context.Context, config *rest.Config, source namespaces.Source, options ScopeOptions) (*Scope, error) {
	if source == nil {
		return nil, errors.New("no namespace source: name namespaces, or ask for namespaces.All()")
	}
	if err := source.Validate(); err != nil {
		return nil, err
	}
	options, err := options.complete()
	if err != nil {
		return nil, fmt.Errorf("invalid scope options: %w", err)
	}
	s := &Scope{
		ctx: ctx, options: options, all: namespaces.IsAll(source),
		gate: gate.New(gate.Config{
			Now: time.Now, Drain: options.DrainPeriod, Fence: options.fencePeriod,
			Deadline: options.LoadDeadline, RequireAll: options.RequireAll,
		}),
		members: map[*gate.Member]member{}, tasks: map[*gate.Feed]*task{}, alarms: map[string]*time.Timer{},
		running: sets.New[*informer](), problems: map[problemKey]error{}, stranded: map[string]int{},
		contexts:    map[string]sets.Set[*context.CancelCauseFunc]{},
		subscribers: sets.New[*mailbox.Mailbox[transition]](), changed: make(chan struct{}),
	}
	if err := s.connect(config); err != nil {
		return nil, err
	}
	s.pacer = pace.New(s.clients.health, options.DenialGrace, options.LoadDeadline)
	s.patrol = patrol.New()
	if config != nil {
		config.Wrap(fence.Scope{Admit: s.admit, Forbidden: s.forbidden}.Wrap)
		if len(options.Rules) > 0 {
			check := &gate.Member{Role: gate.Check}
			s.members[check] = rulesCheck{s}
			s.gate.Join(check)
		}
	}
	s.Subscribe(ctx, s.log)
	go s.patrol.Run(ctx, s.visit)
	if s.all {
		source = namespaces.Static() // All cannot be watched, and the gate stays empty
	}
	go source.Watch(ctx, s.sourceChanged)
	context.AfterFunc(ctx, s.shutDown)
	return s, nil
}

func (s *Scope) sourceChanged(change namespaces.Change) {
	for subject, err := range change.Problems {
		s.setProblem(problemKey{subject: subject}, err)
	}
	if change.Pending {
		return
	}
	// A Source of the caller's own is not trusted to keep "" or a pattern out of a URL.
	added := make([]string, 0, len(change.Added))
	for _, name := range change.Added {
		if err := namespaces.ValidateNames(name); err != nil {
			s.setProblem(invalidName(name), err)
		} else {
			added = append(added, name)
			s.patrol.Add(name)
		}
	}
	s.do(func() {
		for _, name := range change.Touched {
			if s.gate.Wanted(name) {
				s.recheckTwice(name)
			}
		}
		for _, name := range change.Removed {
			delete(s.problems, invalidName(name))
		}
		s.gate.Update(added, change.Removed)
	})
}

// invalidName differs from the subjects of the sources' own problems, which may outlast a name's removal.
func invalidName(name string) problemKey {
	return problemKey{subject: fmt.Sprintf("the source's name %q", name)}
}

// do gives the gate an event, and carries out what follows before anyone can look.
func (s *Scope) do(event func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return // the caches stay as they are, so that a reconcile in flight finishes on the truth
	}
	event()
	actions := s.gate.Take()
	for _, namespace := range actions.Fence {
		s.cancelContexts(namespace, s.refusal(namespace))
	}
	for _, feed := range actions.Start {
		t := &task{scope: s, feed: feed, verify: make(chan struct{}, 1)}
		s.tasks[feed] = t
		s.members[feed.Member].start(t)
	}
	store.Show(s.partitions(actions.Show)...)
	s.noteFinalizers(actions.Hide)
	store.Hide(s.partitions(actions.Hide)...)
	for _, feed := range actions.Stop {
		s.tasks[feed].cancel()
		delete(s.tasks, feed)
	}
	for _, m := range actions.Synced {
		if i, ok := s.members[m].(*informer); ok {
			close(i.gateSynced)
		}
	}
	for namespace, at := range actions.Wake {
		s.setAlarm(namespace, at)
	}
	s.announce(actions.Changed)
}

func (s *Scope) partitions(feeds []*gate.Feed) (partitions []*store.Partition) {
	for _, feed := range feeds {
		partitions = append(partitions, s.tasks[feed].partition)
	}
	return partitions
}

func (s *Scope) setAlarm(namespace string, at time.Time) {
	if old := s.alarms[namespace]; old != nil {
		old.Stop()
	}
	var alarm *time.Timer
	alarm = time.AfterFunc(time.Until(at), func() {
		s.do(func() {
			if s.alarms[namespace] == alarm {
				delete(s.alarms, namespace)
			}
			s.gate.Wake(namespace)
		})
	})
	s.alarms[namespace] = alarm
}

// within returns a context that also ends with the scope.
func (s *Scope) within(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(s.ctx, cancel)
	return ctx, func() { stop(); cancel() }
}

func (s *Scope) shutDown() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, alarm := range s.alarms {
		alarm.Stop()
	}
	for namespace := range s.contexts {
		s.cancelContexts(namespace, context.Cause(s.ctx))
	}
}

// Active reports whether a namespace is visible in the scope's informers.
func (s *Scope) Active(namespace string) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.all || s.gate.Active(namespace)
}

// ClusterWide reports whether the source is namespaces.All.
func (s *Scope) ClusterWide() bool { return s.all }

// ownRequest marks the context of an informer's requests, whose 403s need no hint.
type ownRequest struct{}

func (s *Scope) forbidden(r *http.Request, namespace string) {
	if r.Context().Value(ownRequest{}) == nil && !s.all && s.Active(namespace) {
		s.Recheck(namespace)
	}
}

func (s *Scope) logger() klog.Logger { return klog.FromContext(s.ctx).WithName("nsinformer") }

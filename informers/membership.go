package informers

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nsinformer/nsinformer/internal/feed"
	"github.com/nsinformer/nsinformer/internal/gate"
	"github.com/nsinformer/nsinformer/internal/patrol"
)

// follow fills the store until the informer stops: namespace by namespace as a
// member of the gate, or else from one cluster-wide watch.
func (i *informer) follow(markSynced func()) {
	s := i.scope
	if s.all {
		i.followWhole(false, markSynced)
		return
	}
	// Joining before the kind is known keeps namespaces from being published without it.
	i.location.asked = make(chan struct{})
	m := s.join(i)
	namespaced := i.locate(markSynced)
	if namespaced {
		select {
		case <-i.gateSynced:
			markSynced()
		case <-i.ctx.Done():
		}
		<-i.ctx.Done()
	}
	s.leave(m)
	if !namespaced {
		i.followWhole(true, markSynced)
	}
}

// A location tells an informer's feeds whether its resource is known to be namespaced.
type location struct {
	asked   chan struct{} // closed once failure is the outcome of an attempt
	failure atomic.Pointer[error]
}

// locate finds out whether the resource is namespaced. Until then the feeds fail as discovery does.
func (i *informer) locate(markSynced func()) (namespaced bool) {
	asked := sync.OnceFunc(func() { close(i.location.asked) })
	var synced <-chan struct{}
	if i.optional {
		synced = i.gateSynced // it need not wait for a CRD that may never come
	}
	for delay := 250 * time.Millisecond; ; delay = min(2*delay, patrol.Period) {
		namespaced, err := i.namespaced()
		if err == nil && !namespaced {
			return false
		}
		i.location.failure.Store(&err)
		asked()
		if i.scope.setProblem(i.resource.String(), err); err == nil {
			return true
		}
		select {
		case <-time.After(delay):
		case <-synced:
			markSynced()
			synced = nil
		case <-i.ctx.Done():
			return true
		}
	}
}

// gathering is how long the first namespaces wait for informers that exist but have not started.
// Factories start informers in goroutines, so those that start together join a moment apart.
const gathering = 200 * time.Millisecond

func (s *Scope) join(i *informer) *gate.Member {
	m := &gate.Member{}
	if i.optional {
		m.Role = gate.Optional
	}
	s.do(func() {
		s.unstarted--
		active, _ := s.gate.Counts()
		wait := s.unstarted > 0 && active == 0
		s.members[m] = i
		s.gate.Join(m)
		if s.gate.Pause(wait); wait {
			time.AfterFunc(gathering, func() { s.do(func() { s.gate.Pause(false) }) })
		}
	})
	return m
}

// leave takes a member out of the gate, along with all others that have been told to stop.
// One at a time, a namespace that the first was holding back would show up in the rest.
func (s *Scope) leave(m *gate.Member) {
	s.do(func() {
		var leaving []*gate.Member
		for other, member := range s.members {
			if i, ok := member.(*informer); other == m || ok && i.given.Err() != nil {
				leaving = append(leaving, other)
				delete(s.members, other)
			}
		}
		s.gate.Leave(leaving...)
	})
}

func (i *informer) needs() needs { return i.needed }

func (i *informer) start(t *task) {
	ctx, cancel := context.WithCancel(i.ctx)
	t.cancel, t.partition = cancel, i.store.Partition(t.feed.Namespace)
	i.feeds.Go(func() {
		i.runFeed(ctx, t.feed.Namespace, t.denied, &feed.Feed{
			Partition: t.partition, Report: t, Verify: t.verify, Consistent: t.feed.Returning, Retries: t.feed.Retries,
		})
	})
}

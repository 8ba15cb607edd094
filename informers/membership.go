package informers

import (
	"context"
	"time"

	"github.com/nsinformer/nsinformer/internal/feed"
	"github.com/nsinformer/nsinformer/internal/gate"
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
		defer t.partition.Release()
		i.runFeed(ctx, t.feed.Namespace, t.denied, &feed.Feed{
			Partition: t.partition, Report: t, Verify: t.verify, Consistent: t.feed.Returning, Retries: t.feed.Retries,
		})
	})
}

package informer

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nsinformer/nsinformer/internal/driver"
	"github.com/nsinformer/nsinformer/internal/lifecycle"
	"github.com/nsinformer/nsinformer/internal/listwatch"
	"github.com/nsinformer/nsinformer/internal/store"
)

// follow fills the store until the informer stops, and calls markComplete once the informer may sync.
func (i *Informer) follow(markComplete func()) {
	if i.spec.Fixed != "" {
		i.followSingle(false, markComplete)
		return
	}
	namespaced, err := i.spec.Namespaced()
	if !i.driver.Options.ClusterWide && (namespaced || err != nil) {
		if i.followNamespaces(err, markComplete); i.ctx.Err() != nil {
			return
		}
		namespaced, err = false, nil
	}
	i.followSingle(!namespaced && err == nil, markComplete)
}

// followNamespaces makes the informer a member of the life cycle, until it stops or turns out to be of a
// cluster-scoped kind. While discovery cannot tell, as before a CRD is installed, its loops fail as discovery does.
func (i *Informer) followNamespaces(undiscovered error, markComplete func()) {
	judged, markJudged := context.WithCancel(i.ctx)
	defer markJudged()
	i.judged = markJudged
	i.undiscovered.Store(&undiscovered)
	as := &lifecycle.Member{Skips: sets.New(i.spec.Skips...)}
	if i.spec.Optional {
		as.Role = lifecycle.Optional
	}
	defer i.driver.Join(member{i}, as)()

	if undiscovered != nil {
		if i.spec.Optional {
			defer context.AfterFunc(judged, markComplete)() // it need not wait for a CRD that may never come
		}
		if !i.discover() {
			return
		}
	}
	<-judged.Done()
	markComplete()
	<-i.ctx.Done()
}

// discover asks until discovery knows the resource, and reports whether it is namespaced.
func (i *Informer) discover() (namespaced bool) {
	subject := "discovery of " + i.spec.Resource.String()
	defer i.SetProblem(subject, nil)
	for backoff := listwatch.Backoff(); listwatch.Sleep(i.ctx, min(backoff.Step(), 5*time.Second)); {
		namespaced, err := i.spec.Namespaced()
		if err == nil && !namespaced {
			return false
		}
		if i.undiscovered.Store(&err); err == nil {
			i.kind.Recovered()
			return true
		}
		i.SetProblem(subject, err)
	}
	return false
}

// SetProblem raises or clears a problem, which ends when the informer stops.
func (i *Informer) SetProblem(subject string, err error) {
	i.driver.SetProblem(member{i}, subject, err)
}

// member is the informer as the driver sees it.
type member struct{ *Informer }

func (m member) Store() *store.Store { return m.store }
func (m member) Stopping() bool      { return m.given.Err() != nil }

func (m member) Judged(synced bool) {
	if synced || m.spec.SyncsWhenHopeless {
		m.judged()
	}
}

func (m member) Traits() driver.Traits {
	single := m.single.Load()
	return driver.Traits{Private: m.spec.Private, Optional: m.spec.Optional, Fixed: m.spec.Fixed, Blind: single != nil && single.blind.Load()}
}

func (m member) Start(task *driver.Task) context.CancelFunc {
	ctx, cancel := context.WithCancel(m.ctx)
	task.Partition = m.store.Partition(task.Feed.Namespace, task.Feed.Returning)
	m.loops.Go(func() {
		defer task.Partition.Release()
		s := &sink{informer: m.Informer, partition: task.Partition, onEvent: task.Event, report: task.Loaded}
		loop := m.newLoop(task.Feed.Namespace, s)
		task.Prepare(loop, s.loaded)
		m.passOnErrors(loop)
		_ = loop.Run(ctx) // the task has heard of the denial
	})
	return cancel
}

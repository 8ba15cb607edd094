package namespaces

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"

	"github.com/nsinformer/nsinformer/internal/listwatch"
	"github.com/nsinformer/nsinformer/internal/problems"
	"github.com/nsinformer/nsinformer/internal/share"
)

// replicaTick is how often a replica looks at the clock.
const replicaTick = 250 * time.Millisecond

// A replica drives the protocol of package share: it feeds in the source, the Leases
// and the time, sends the writes, and tells the consumers of their namespaces.
type replica struct {
	id     share.Identity
	leases groupLeases
	// ctx outlives those of the consumers, since the Lease is renewed while their work drains.
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup

	// mu guards the rest, and is held while reporting. So a name that the source
	// removes has been withdrawn by the time the source's own report returns.
	mu             sync.Mutex
	state          *share.Replica
	consumers      []*shareConsumer
	answered       bool // the replica has held its share
	watchError     error
	sourceProblems problems.Set[struct{}]
}

func startReplica(ctx context.Context, source Source, leases groupLeases) *replica {
	// The host name is only for people to find the Pod by.
	host, _ := os.Hostname()
	random := strings.ToLower(rand.Text()[:12])
	r := &replica{leases: leases, id: share.Identity{
		Group: leases.group, LeaseName: leases.group.Name + "-" + random, Holder: cmp.Or(host, "replica") + "_" + random,
	}}
	r.state = share.NewReplica(r.id)
	r.ctx, r.cancel = context.WithCancel(context.WithoutCancel(ctx))
	r.running.Go(func() { source.Watch(r.ctx, r.takeChange) })
	r.running.Go(func() { leases.follow(r.ctx, r) })
	r.running.Go(func() {
		for listwatch.Sleep(r.ctx, replicaTick) {
			r.do(func(time.Time) {})
		}
	})
	return r
}

// do changes the replica's state, and carries out what follows.
func (r *replica) do(change func(now time.Time)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change(time.Now())
	r.step(Change{})
}

func (r *replica) takeChange(change Change) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for subject, err := range change.Problems {
		r.sourceProblems.Put(struct{}{}, subject, err)
	}
	if !change.Pending {
		r.state.Want(change.Added, change.Removed)
	}
	r.step(change)
}

func (r *replica) setWatchError(err error) {
	r.do(func(time.Time) {
		r.watchError = err
		r.state.SetWatching(err == nil)
	})
}

// step carries out the protocol's next step. fromSource is the source's Change, if that is the cause.
func (r *replica) step(fromSource Change) {
	if r.ctx.Err() != nil {
		return
	}
	now := time.Now()
	step := r.state.Step(now)
	for _, write := range step.Writes {
		r.running.Go(func() {
			err := r.leases.send(r.ctx, write)
			r.do(func(time.Time) { r.state.Wrote(write, err) })
		})
	}
	if r.answered = r.answered || r.state.Holding(); step.Regrouped {
		klog.FromContext(r.ctx).V(2).Info("The share group has changed", "group", r.id.Group, "members", r.state.Members(), "holding", r.state.Holding())
	}

	change := Change{
		Added: step.Added, Removed: step.Removed, Deleted: fromSource.Deleted, Recreated: fromSource.Recreated,
		Problems: r.changedProblems(now, fromSource, step.Regrouped),
	}
	change.Touched = slices.DeleteFunc(slices.Clone(fromSource.Touched), func(name string) bool { return !r.state.Owns(name) })
	if draining := r.tell(r.consumers, change, fromSource.Removed, step.Regrouped); draining != nil {
		r.await(draining, step.Drain)
	}
	if r.state.Left(now) {
		r.cancel()
	}
}

// tell passes a change to consumers. unwanted has the names that the source has removed.
// If it removes names, the result says when their work there has ended.
func (r *replica) tell(consumers []*shareConsumer, change Change, unwanted []string, regrouped bool) (draining *sync.WaitGroup) {
	if len(change.Removed) > 0 {
		draining = &sync.WaitGroup{}
	}
	if change.Pending = !r.answered; change.Pending {
		change.Recreated = nil // its consumers have heard of no deletion
	}
	change.Share = &Membership{Group: r.id.Group, Identity: r.id.Holder, Members: r.state.Members(), Until: r.state.Until(), Lapsed: !r.state.Holding(), Draining: draining}
	change.Share.Moved = sets.List(sets.New(change.Removed...).Delete(unwanted...))
	for _, consumer := range consumers {
		consumer.tell(change, regrouped, r.state.Owns)
	}
	return draining
}

// await ends a drain, and closes the channel, when the consumers' work has ended.
func (r *replica) await(draining *sync.WaitGroup, drain share.Drain) <-chan struct{} {
	drained := make(chan struct{})
	// Not in r.running: work that never ends must not hold up a shutdown.
	go func() {
		defer close(drained)
		draining.Wait()
		r.do(func(time.Time) { r.state.Drained(drain) })
	}()
	return drained
}

// changedProblems returns the replica's own problem, and those of the source that may be news to a consumer.
func (r *replica) changedProblems(now time.Time, fromSource Change, all bool) map[string]error {
	changed := map[string]error{
		fmt.Sprintf("share group %q", r.id.Group): errors.Join(r.leases.explain(r.watchError), r.leases.explain(r.state.Problem(now))),
	}
	for subject := range fromSource.Problems {
		changed[subject] = r.sourceProblem(subject)
	}
	if all {
		for subject := range r.sourceProblems.All() {
			changed[subject] = r.sourceProblem(subject)
		}
	}
	return changed
}

// sourceProblem returns a problem of the source, unless it is about a namespace of another replica.
func (r *replica) sourceProblem(subject string) error {
	name, err := strconv.Unquote(strings.TrimPrefix(subject, "namespace "))
	if err == nil && subject == namespaceSubject(name) && r.state.Holding() && !r.state.Owns(name) {
		return nil
	}
	return r.sourceProblems.Get(subject)
}

// attach adds a consumer, and tells it the present state.
func (r *replica) attach(report func(Change)) *shareConsumer {
	r.mu.Lock()
	defer r.mu.Unlock()
	consumer := newShareConsumer(report)
	r.consumers = append(r.consumers, consumer)
	r.tell([]*shareConsumer{consumer}, Change{Added: r.state.Held(), Problems: r.changedProblems(time.Now(), Change{}, true)}, nil, true)
	return consumer
}

// detach takes a consumer's namespaces away and waits for its work to drain. After the last one, the replica leaves the group.
func (r *replica) detach(consumer *shareConsumer, last bool) {
	if last {
		r.do(r.state.Leave)
		r.running.Wait()
		return
	}
	var drained <-chan struct{}
	r.do(func(time.Time) {
		r.consumers = slices.DeleteFunc(r.consumers, func(c *shareConsumer) bool { return c == consumer })
		if draining := r.tell([]*shareConsumer{consumer}, Change{Removed: r.state.Held()}, nil, false); draining != nil {
			drained = r.await(draining, r.state.BeginDrain())
		}
	})
	if drained != nil {
		select {
		case <-drained:
		case <-time.After(share.DrainLimit):
		}
	}
}

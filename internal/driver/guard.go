package driver

import (
	"context"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nsinformer/nsinformer/internal/lifecycle"
	"github.com/nsinformer/nsinformer/internal/listwatch"
	"github.com/nsinformer/nsinformer/internal/mailbox"
	"github.com/nsinformer/nsinformer/internal/rights"
	"github.com/nsinformer/nsinformer/internal/store"
)

// A Guard has the rights of a loop in a fixed namespace checked, as a Task has those of a loop in the life cycle.
type Guard struct {
	driver    *Driver
	namespace string
	member    Informer
	verify    chan struct{} // asks the loop to prove its rights again
}

// Guard puts a loop that has yet to run on the schedule of checks, until Release.
func (d *Driver) Guard(namespace string, member Informer, loop *listwatch.Loop) *Guard {
	g := &Guard{driver: d, namespace: namespace, member: member, verify: make(chan struct{}, 1)}
	loop.Verify = g.verify
	// The loop has no other namespace that could show a denial to be a restarting server's, so it waits as if one had.
	loop.DeniedElsewhere = func(context.Context) bool { return true }
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.guards[namespace] == nil {
		d.guards[namespace] = sets.New[*Guard]()
	}
	d.guards[namespace].Insert(g)
	if !d.machine.Wanted(namespace) {
		d.trackUnwanted(namespace)
	}
	return g
}

// Event reports that the loop's watch has delivered a change, which prompts a check.
func (g *Guard) Event() {
	g.driver.schedule.Event(g.namespace, rights.Focus{Verb: "watch", Resource: g.member.Needs().Resource})
}

// Withdraw takes the loop's partition out of its store. No other work is interrupted,
// because only ctrlcache has fixed namespaces, and there a read of what is missing fails.
func (g *Guard) Withdraw(partition *store.Partition) {
	d := g.driver
	d.do(func() {
		d.interruptSweeps()
		if d.machine.Access(g.namespace) == lifecycle.Gone {
			store.Purge(partition)
		} else {
			store.Hide(partition)
		}
	})
}

// Release ends the checks.
func (g *Guard) Release() {
	d := g.driver
	d.mu.Lock()
	defer d.mu.Unlock()
	if delete(d.guards[g.namespace], g); len(d.guards[g.namespace]) == 0 {
		delete(d.guards, g.namespace)
	}
	if !d.machine.Wanted(g.namespace) {
		d.trackUnwanted(g.namespace)
	}
}

// trackUnwanted keeps a namespace that is not wanted on the schedule only while a loop is guarded there.
func (d *Driver) trackUnwanted(namespace string) {
	if len(d.guards[namespace]) > 0 {
		d.schedule.Track(namespace, false, false)
	} else {
		d.schedule.Untrack(namespace)
	}
}

// guardedNeeds describes a namespace's guarded loops to the checks. One without a list tries again by itself.
func (d *Driver) guardedNeeds(namespace string) (needs []rights.Need) {
	for g := range d.guards[namespace] {
		if g.member.Store().Holds(namespace) {
			needs = append(needs, rights.Need{Permissions: g.member.Needs().permissions, Prompt: func(rbacv1.PolicyRule) { mailbox.Signal(g.verify) }})
		}
	}
	return needs
}

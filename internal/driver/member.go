package driver

import (
	"context"
	"fmt"
	"iter"
	"sync"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/component-helpers/auth/rbac/validation"

	"github.com/nsinformer/nsinformer/internal/lifecycle"
	"github.com/nsinformer/nsinformer/internal/store"
	"github.com/nsinformer/nsinformer/rbacprobe"
)

// A Member does the work behind a lifecycle.Member. Its methods are called under the Driver's lock, and must not block.
type Member interface {
	// Start runs a task in the background, until the returned function is called.
	Start(*Task) context.CancelFunc
	Needs() *Needs
}

// An Informer is a Member with a store. One that watches cluster-wide runs without joining.
type Informer interface {
	Member
	Store() *store.Store
	// HasSynced is called outside the lock.
	HasSynced() bool
	// Stopping reports whether it has been told to stop.
	Stopping() bool
	// Judged hears that it may sync, or else that it is hopeless.
	Judged(synced bool)
	// Traits says how it bears on writes.
	Traits() Traits
}

// Traits say how an informer bears on the controller's writes.
type Traits struct {
	// Private: the controller does not read it.
	Private bool
	// Optional: the controller can work without it.
	Optional bool
	// Fixed is the only namespace that it follows, outside the life cycle, or "".
	Fixed string
	// Blind: it watches cluster-wide or in a fixed namespace, and has synced but has no list.
	Blind bool
}

// Needs are the rights that a member needs in each namespace.
type Needs struct {
	// Resource is zero for the check of the controller's own rules.
	Resource schema.GroupResource
	Rules    []rbacv1.PolicyRule
	// permissions has the rules, broken down to one verb and one target each.
	permissions []rbacv1.PolicyRule
}

// ReadNeeds returns the needs of a list and a watch. If those select one name, they need the rights for that name only.
func ReadNeeds(resource schema.GroupResource, name string) *Needs {
	rule := rbacv1.PolicyRule{APIGroups: []string{resource.Group}, Resources: []string{resource.Resource}, Verbs: []string{"list", "watch"}}
	if name != "" {
		rule.ResourceNames = []string{name}
	}
	return newNeeds(resource, []rbacv1.PolicyRule{rule})
}

func newNeeds(resource schema.GroupResource, rules []rbacv1.PolicyRule) *Needs {
	n := &Needs{Resource: resource, Rules: rules}
	for _, rule := range rules {
		n.permissions = append(n.permissions, validation.BreakdownRule(rule)...)
	}
	return n
}

func (n *Needs) String() string {
	if n.Resource.Empty() {
		return "the controller's rights"
	}
	return n.Resource.String()
}

// A membership is what the Driver keeps of a member that has joined.
type membership struct {
	Member
	unserved int // how many of its tasks find the resource missing; the Driver's lock guards this

	witness         sync.Mutex // guards the answer to deniedElsewhere, and is held while finding it
	witnessed       time.Time
	deniedElsewhere bool
}

// Run adds an informer to those that the status counts, until the returned function is called.
func (d *Driver) Run(informer Informer) (stopped func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.running.Insert(informer)
	return func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		if d.running.Delete(informer); d.ctx.Err() != nil {
			d.ended.Insert(informer)
		}
		d.problems.Clear(informer)
	}
}

// Join makes a member load the scope's namespaces, until the returned function is called.
func (d *Driver) Join(member Member, as *lifecycle.Member) (leave func()) {
	d.do(func() {
		d.members[as] = &membership{Member: member}
		d.machine.Join(as)
	})
	return func() {
		d.do(func() {
			// Informers that are stopped together leave together. Otherwise, with a denied one
			// gone, a namespace that it had parked would become active in the others for a moment.
			var leaving []*lifecycle.Member
			for other, m := range d.members {
				if informer, ok := m.Member.(Informer); other == as || ok && informer.Stopping() {
					leaving = append(leaving, other)
					d.problems.Clear(m.Member)
					delete(d.members, other)
				}
			}
			d.machine.Leave(leaving...)
		})
	}
}

// informersOf yields the informers of a resource that run, or that ran until the scope ended. Hold the lock.
func (d *Driver) informersOf(resource schema.GroupResource) iter.Seq[Informer] {
	return func(yield func(Informer) bool) {
		for _, informers := range []sets.Set[Informer]{d.running, d.ended} {
			for informer := range informers {
				if informer.Needs().Resource == resource && !yield(informer) {
					return
				}
			}
		}
	}
}

// joinedAs returns nil for an informer that has not joined the life cycle.
func (d *Driver) joinedAs(informer Informer) *lifecycle.Member {
	for member, m := range d.members {
		if m.Member == informer {
			return member
		}
	}
	return nil
}

func (d *Driver) judged(member *lifecycle.Member) {
	informer := d.members[member].Member.(Informer)
	var problem error
	needs, err := informer.Needs(), member.Hopeless()
	switch {
	case err == nil, apierrors.IsNotFound(err): // a resource that is not served is a problem already
	case apierrors.IsForbidden(err):
		problem = fmt.Errorf("denied in every namespace: bind a role that grants %s, or make the informer optional", rbacprobe.Describe(needs.Rules))
	default:
		problem = fmt.Errorf("cannot be loaded in any namespace: %s", public(err))
	}
	d.setProblem(informer, needs.String(), problem)
	if member.Synced() || err != nil {
		informer.Judged(member.Synced())
	}
}

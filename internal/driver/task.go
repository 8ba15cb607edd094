package driver

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/nsinformer/nsinformer/internal/lifecycle"
	"github.com/nsinformer/nsinformer/internal/listwatch"
	"github.com/nsinformer/nsinformer/internal/mailbox"
	"github.com/nsinformer/nsinformer/internal/rights"
	"github.com/nsinformer/nsinformer/internal/store"
)

// A Task is the work behind one lifecycle.Feed. Through it, the member tells the machine how that is going.
type Task struct {
	Feed *lifecycle.Feed
	// Partition is set by an informer's Start.
	Partition *store.Partition

	driver   *Driver
	member   *membership
	cancel   context.CancelFunc
	unserved bool                              // it counts in member.unserved; the Driver's lock guards this
	verify   chan struct{}                     // asks it to prove its rights again
	doubt    atomic.Pointer[rbacv1.PolicyRule] // the permission that a review or a request last denied
	logged   string                            // the public text of the last error in the log; only its own goroutine uses this
}

func (d *Driver) start(feed *lifecycle.Feed) *Task {
	t := &Task{Feed: feed, driver: d, member: d.members[feed.Member], verify: make(chan struct{}, 1)}
	if missing := (*missingRules)(nil); errors.As(feed.Err(), &missing) {
		t.doubt.Store(&missing.permissions[0])
	}
	t.cancel = t.member.Start(t)
	return t
}

// Prepare makes a loop report to the task. loaded reports the loop's success to it, given any error that remains.
func (t *Task) Prepare(loop *listwatch.Loop, loaded func(error)) {
	t.prepare(&loop.Retrier)
	loop.Verify = t.verify
	loop.Current = func() {
		t.logged = ""
		loaded(nil)
	}
	loop.Failed = func(failure listwatch.Failure) {
		if t.failed(failure); loop.Listed() {
			loaded(failure.Err)
		}
	}
}

func (t *Task) prepare(r *listwatch.Retrier) {
	d := t.driver
	r.Pacer, r.Failed, r.Deadline = d.Pacer, t.failed, d.Options.Lifecycle.Deadline
	r.Overdue = func() { d.do(func() { d.machine.Overdue(t.Feed, listwatch.ErrNoAnswer) }) }
	if d.reviewer != nil {
		r.DeniedElsewhere = t.deniedElsewhere
	}
	if t.Feed.ExpectsDenial {
		r.ExpectDenial()
	}
}

// Loaded reports that the feed has its list. err says why it is not up to date all the same, or is nil.
func (t *Task) Loaded(err error) {
	d := t.driver
	d.do(func() {
		if err == nil {
			t.setUnserved(false)
		}
		d.machine.Loaded(t.Feed, err)
	})
}

// Occupied reports whether a trigger has any object.
func (t *Task) Occupied(occupied bool) {
	t.driver.do(func() { t.driver.machine.Occupied(t.Feed, occupied) })
}

// Event reports that the feed's watch has delivered a change, which prompts a check of its rights.
func (t *Task) Event() {
	t.driver.schedule.Event(t.Feed.Namespace, rights.Focus{Verb: "watch", Resource: t.member.Needs().Resource})
}

func (t *Task) failed(failure listwatch.Failure) {
	d, err := t.driver, failure.Err
	d.CountError()
	// A denial is logged once it is confirmed, and not again for each retry.
	quiet := apierrors.IsForbidden(err) && (failure.Verdict != listwatch.Denied || t.Feed.ExpectsDenial)
	if text := public(err); !quiet && text != t.logged {
		t.logged = text
		d.Logger().Error(err, "Cannot follow a namespace", "namespace", t.Feed.Namespace, "resource", t.member.Needs().String())
	}
	d.do(func() {
		switch failure.Verdict {
		case listwatch.Denied:
			d.machine.Denied(t.Feed, err, failure.Widespread)
		case listwatch.Unserved:
			t.setUnserved(d.tasks[t.Feed] == t)
			d.machine.Unserved(t.Feed, err)
		case listwatch.Unloadable:
			d.machine.Unloadable(t.Feed, err)
		case listwatch.NoVerdict:
			d.machine.Failed(t.Feed, err)
		}
	})
}

// witnesses is how many other namespaces must all be denied for a denial to count as widespread.
const witnesses = 3

// deniedElsewhere asks by review, so that the other namespaces see no list or watch. The member's tasks share the answer for a second.
func (t *Task) deniedElsewhere(ctx context.Context) bool {
	d, m := t.driver, t.member
	m.witness.Lock()
	defer m.witness.Unlock()
	if time.Since(m.witnessed) < time.Second {
		return m.deniedElsewhere
	}
	var others []string
	d.mu.RLock()
	permission := refused(m.Needs(), t.Feed.Err())[0]
	for namespace := range d.machine.LoadedIn(t.Feed.Member) {
		if namespace != t.Feed.Namespace {
			if others = append(others, namespace); len(others) == witnesses {
				break
			}
		}
	}
	d.mu.RUnlock()
	m.witnessed = time.Now()
	m.deniedElsewhere = len(others) > 0 && !slices.ContainsFunc(others, func(namespace string) bool {
		allowed, err := d.reviewer.Allowed(ctx, namespace, permission)
		return allowed || apierrors.IsForbidden(err) // with reviews closed to the controller, there is no telling
	})
	return m.deniedElsewhere
}

// needs describes a namespace's feeds to the checks of rights.
func (d *Driver) needs(namespace string) (needs []rights.Need) {
	d.mu.RLock()
	defer d.mu.RUnlock()
	loaded, denied := d.machine.Feeds(namespace)
	for _, feed := range loaded {
		t := d.tasks[feed]
		needs = append(needs, rights.Need{Permissions: t.member.Needs().permissions, Prompt: func(doubt rbacv1.PolicyRule) {
			t.doubt.Store(&doubt)
			mailbox.Signal(t.verify)
		}})
	}
	for _, feed := range denied {
		all := d.members[feed.Member].Needs()
		needs = append(needs, rights.Need{
			Permissions: slices.Concat(refused(all, feed.Err())[:1], all.permissions), Denied: true, Parks: feed.Member.Parks(),
			Prompt: func(rbacv1.PolicyRule) { d.do(func() { d.machine.Retry(feed) }) },
		})
	}
	return append(needs, d.guardedNeeds(namespace)...)
}

// Recheck asks for a namespace's rights to be checked now.
func (d *Driver) Recheck(namespace string) { d.schedule.Urge(namespace, rights.Focus{}) }

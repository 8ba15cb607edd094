package namespaces_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"

	"github.com/nsinformer/nsinformer/internal/dev/testbed"
	"github.com/nsinformer/nsinformer/namespaces"
)

const leaseVerbs = "get,list,watch,create,update,delete"

// A shareGroup is a group on the real server, whose replicas have one RoleBinding.
type shareGroup struct {
	t    *testing.T
	user *testbed.User
	name types.NamespacedName
}

func newShareGroup(t *testing.T, verbs string) shareGroup {
	user := testbed.NewUser(t, testbed.Shared(t), testbed.Rule("coordination.k8s.io", "leases", verbs))
	return shareGroup{t, user, types.NamespacedName{Namespace: user.Bound(), Name: "my.controller"}}
}

func (g shareGroup) join(source namespaces.Source) *shareWatcher {
	return watchShare(g.t, namespaces.Share(g.user.Config(), source, g.name))
}

func (g shareGroup) leases() []coordinationv1.Lease {
	list, err := g.user.Plane.Admin.CoordinationV1().Leases(g.name.Namespace).List(g.t.Context(), metav1.ListOptions{})
	require.NoError(g.t, err)
	return list.Items
}

// A shareWatcher is a consumer that can be stopped, and whose work can be kept from draining.
type shareWatcher struct {
	cancel context.CancelFunc
	done   chan struct{}

	mu      sync.Mutex
	heard   shareHeard
	working bool
	drains  []*sync.WaitGroup
}

type shareHeard struct {
	namespaces.Membership
	answered                                           bool
	first, names, removed, touched, deleted, recreated []string
	problems                                           map[string]error
}

func watchShare(t *testing.T, source namespaces.Source) *shareWatcher {
	require.NoError(t, source.Validate())
	ctx, cancel := context.WithCancel(t.Context())
	w := &shareWatcher{cancel: cancel, done: make(chan struct{}), heard: shareHeard{problems: map[string]error{}}}
	go func() {
		defer close(w.done)
		source.Watch(ctx, func(change namespaces.Change) { w.apply(t, change) })
	}()
	t.Cleanup(func() { w.setWorking(false); w.stop() })
	return w
}

func (w *shareWatcher) apply(t *testing.T, change namespaces.Change) {
	w.mu.Lock()
	defer w.mu.Unlock()
	h, names := &w.heard, sets.New(w.heard.names...)
	if change.Pending {
		assert.Empty(t, slices.Concat(change.Added, change.Removed, change.Touched, change.Deleted, change.Recreated))
	} else if !h.answered {
		h.answered, h.first = true, change.Added
	}
	assert.False(t, names.HasAny(change.Added...), "added twice")
	assert.True(t, names.HasAll(change.Removed...), "never added")
	assert.Equal(t, len(change.Removed) > 0, change.Share.Draining != nil)
	h.Membership, h.names = *change.Share, sets.List(names.Insert(change.Added...).Delete(change.Removed...))
	h.removed, h.touched, h.deleted = slices.Concat(h.removed, change.Removed), slices.Concat(h.touched, change.Touched), slices.Concat(h.deleted, change.Deleted)
	h.recreated = slices.Concat(h.recreated, change.Recreated)
	h.problems = maps.Clone(h.problems)
	maps.Copy(h.problems, change.Problems)
	maps.DeleteFunc(h.problems, func(_ string, err error) bool { return err == nil })
	if w.working && change.Share.Draining != nil {
		change.Share.Draining.Add(1)
		w.drains = append(w.drains, change.Share.Draining)
	}
}

func (w *shareWatcher) setWorking(working bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, drain := range w.drains {
		drain.Done()
	}
	w.working, w.drains = working, nil
}

func (w *shareWatcher) stop() { w.cancel(); <-w.done }

func (w *shareWatcher) now() shareHeard {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.heard
}

func (w *shareWatcher) await(t *testing.T, condition func(shareHeard) bool) shareHeard {
	t.Helper()
	var heard shareHeard
	testbed.Eventually(t, func(c *assert.CollectT) {
		heard = w.now()
		assert.True(c, condition(heard), "%+v", heard)
	})
	return heard
}

// awaitRenewal gives a replica ample time to do what it must not.
func (w *shareWatcher) awaitRenewal(t *testing.T) {
	t.Helper()
	before := w.await(t, func(h shareHeard) bool { return !h.Until.IsZero() })
	w.await(t, func(h shareHeard) bool { return h.Until.Sub(before.Until) > time.Second })
}

func awaitDivided(t *testing.T, names []string, watchers ...*shareWatcher) {
	t.Helper()
	testbed.Eventually(t, func(c *assert.CollectT) {
		var all []string
		for _, w := range watchers {
			heard := w.now()
			assert.True(c, heard.answered)
			assert.Len(c, heard.Members, len(watchers))
			assert.Contains(c, heard.Members, heard.Identity)
			all = append(all, heard.names...)
		}
		assert.ElementsMatch(c, names, all)
	})
}

func TestShareHandsOverOnlyWhatHasDrained(t *testing.T) {
	t.Parallel()
	g, names := newShareGroup(t, leaseVerbs), numbered("team", 100)
	old := g.join(namespaces.Static(names...))
	awaitDivided(t, names, old)

	old.setWorking(true)
	young := g.join(namespaces.Static(names...))
	moved := old.await(t, func(h shareHeard) bool { return len(h.removed) > 0 }).removed
	old.awaitRenewal(t)
	assert.False(t, young.now().answered)
	old.setWorking(false)
	awaitDivided(t, names, old, young)
	assert.Equal(t, moved, young.now().first)
	assert.Equal(t, moved, old.now().removed, "nothing else was disturbed")

	old.setWorking(true)
	old.cancel()
	old.await(t, func(h shareHeard) bool { return len(h.names) == 0 })
	old.awaitRenewal(t)
	assert.Equal(t, moved, young.now().names)
	old.setWorking(false)
	old.stop()
	awaitDivided(t, names, young)
	assert.Empty(t, young.now().removed)
	assert.Empty(t, young.now().problems)

	young.stop()
	assert.Empty(t, g.leases())
}

func TestShareLeaseFormat(t *testing.T) {
	t.Parallel()
	g := newShareGroup(t, leaseVerbs)
	a, b := g.join(namespaces.Static()), g.join(namespaces.Static())
	awaitDivided(t, nil, a, b)
	testbed.Eventually(t, func(c *assert.CollectT) {
		leases := g.leases()
		require.Len(c, leases, 2)
		for i, lease := range leases {
			assert.Regexp(c, `^my\.controller-[a-z2-7]{12}$`, lease.Name)
			assert.Equal(c, map[string]string{"nsinformer.io/share-group": "my.controller"}, lease.Labels)
			assert.Equal(c, map[string]string{"nsinformer.io/yields-to": string(leases[1-i].UID)}, lease.Annotations)
			assert.Contains(c, a.now().Members, *lease.Spec.HolderIdentity)
			assert.EqualValues(c, 20, *lease.Spec.LeaseDurationSeconds)
		}
	})

	// An update can create a Lease. The protocol relies on a late renewal not doing so.
	late := g.leases()[0]
	a.stop()
	b.stop()
	_, err := g.user.Plane.Admin.CoordinationV1().Leases(late.Namespace).Update(t.Context(), &late, metav1.UpdateOptions{})
	assert.True(t, apierrors.IsConflict(err), "%v", err)
}

func TestShareNamesMissingRights(t *testing.T) {
	t.Parallel()
	for _, verb := range []string{"list", "watch", "create", "update"} {
		t.Run(verb, func(t *testing.T) {
			t.Parallel()
			g := newShareGroup(t, strings.Replace(leaseVerbs, ","+verb, "", 1))
			w := g.join(namespaces.Static("team-a"))
			subject := fmt.Sprintf("share group %q", g.name)
			heard := w.await(t, func(h shareHeard) bool { return apierrors.IsForbidden(h.problems[subject]) })
			assert.ErrorContains(t, heard.problems[subject], "cannot "+verb+" resource")
			assert.ErrorContains(t, heard.problems[subject], fmt.Sprintf(
				"grant {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, watch, create, update, delete]} through a RoleBinding in %q", g.name.Namespace))
			assert.False(t, heard.answered)

			g.user.GrantRules(g.name.Namespace, testbed.Rule("coordination.k8s.io", "leases", verb))
			heard = w.await(t, func(h shareHeard) bool { return h.answered && len(h.problems) == 0 })
			assert.Equal(t, []string{"team-a"}, heard.first)
		})
	}
}

func TestSharePassesOnWhatConcernsItsNames(t *testing.T) {
	t.Parallel()
	g, names, script := newShareGroup(t, leaseVerbs), numbered("team", 100), make(testbed.Script)
	w, broken := g.join(script), errors.New("broken")
	script <- namespaces.Change{Pending: true, Problems: map[string]error{"file": broken}}
	w.await(t, func(h shareHeard) bool { return h.problems["file"] != nil })
	testbed.Eventually(t, func(c *assert.CollectT) { assert.NotEmpty(c, g.user.Requests("watch=true")) })
	assert.Empty(t, g.leases(), "a replica whose source has not answered takes no share")
	script <- namespaces.Change{Added: names}
	awaitDivided(t, names, w)

	other := g.join(namespaces.Static(names...))
	awaitDivided(t, names, w, other)
	mine, theirs := w.now().names, other.now().names
	subject := func(name string) string { return fmt.Sprintf("namespace %q", name) }
	script <- namespaces.Change{Removed: []string{mine[0], mine[1], theirs[0], theirs[1]}, Deleted: []string{mine[0], theirs[0]}}
	script <- namespaces.Change{Deleted: []string{mine[1], theirs[1]}}
	script <- namespaces.Change{Recreated: mine[:1]}
	script <- namespaces.Change{Touched: []string{mine[2], theirs[2]}, Problems: map[string]error{subject(mine[3]): broken, subject(theirs[3]): broken}}
	heard := w.await(t, func(h shareHeard) bool { return len(h.touched) > 0 })
	assert.Equal(t, mine[2:], heard.names)
	assert.Equal(t, mine[:2], heard.deleted)
	assert.Equal(t, mine[:1], heard.recreated)
	assert.Equal(t, mine[2:3], heard.touched)
	assert.Equal(t, map[string]error{"file": broken, subject(mine[3]): broken}, heard.problems)

	other.stop()
	w.await(t, func(h shareHeard) bool { return h.problems[subject(theirs[3])] != nil })
}

func TestShareWatchedTwiceIsOneReplica(t *testing.T) {
	t.Parallel()
	g, names := newShareGroup(t, leaseVerbs), numbered("team", 100)
	set := namespaces.NewSet(names...)
	source := namespaces.Share(g.user.Config(), set, g.name)
	first := watchShare(t, source)
	awaitDivided(t, names, first)
	second := watchShare(t, source)
	awaitDivided(t, names, second)
	assert.Len(t, g.leases(), 1)

	set.Remove(names[0])
	assert.NotContains(t, first.now().names, names[0])
	assert.NotContains(t, second.now().names, names[0])

	// The work of a consumer that has stopped holds up a newcomer like any other.
	first.setWorking(true)
	first.cancel()
	first.await(t, func(h shareHeard) bool { return len(h.names) == 0 })
	awaitDivided(t, names[1:], second)
	other := g.join(set)
	other.awaitRenewal(t)
	assert.False(t, other.now().answered)
	first.setWorking(false)
	awaitDivided(t, names[1:], second, other)

	second.stop()
	awaitDivided(t, names[1:], other, watchShare(t, source))
}

func TestShareRefusesMistakes(t *testing.T) {
	t.Parallel()
	config, source := &rest.Config{Host: "https://127.0.0.1:1"}, namespaces.Static("team-a")
	group := func(namespace, name string) types.NamespacedName {
		return types.NamespacedName{Namespace: namespace, Name: name}
	}
	for want, source := range map[string]namespaces.Source{
		`use Discover with the pattern "*"`: namespaces.Share(config, namespaces.All(), group("home", "web")),
		"nil source":                        namespaces.Share(config, nil, group("home", "web")),
		`invalid namespace name "Team"`:     namespaces.Share(config, namespaces.Static("Team"), group("home", "web")),
		"needs a cluster":                   namespaces.Share(nil, source, group("home", "web")),
		`invalid namespace name ""`:         namespaces.Share(config, source, group("", "web")),
		`invalid share group name ""`:       namespaces.Share(config, source, group("home", "")),
		`invalid share group name "a,b=c"`:  namespaces.Share(config, source, group("home", "a,b=c")),
		"no more than 63":                   namespaces.Share(config, source, group("home", strings.Repeat("a", 64))),
	} {
		assert.ErrorContains(t, source.Validate(), want)
	}
}

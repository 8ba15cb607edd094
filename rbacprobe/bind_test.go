package rbacprobe_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/nsinformer/nsinformer/internal/dev/testbed"
	"github.com/nsinformer/nsinformer/namespaces"
	"github.com/nsinformer/nsinformer/rbacprobe"
)

func once(change namespaces.Change) testbed.Script {
	s := make(testbed.Script, 1)
	s <- change
	return s
}

// A site is a user whose role Bind binds.
type site struct {
	*testbed.User
	t       *testing.T
	client  kubernetes.Interface // for Bind
	binding rbacprobe.Binding

	mu       sync.Mutex
	outcomes []string
}

func newSite(t *testing.T) *site {
	user := testbed.NewUser(t, testbed.Shared(t), readPods)
	return &site{User: user, t: t, client: user.Plane.Admin, binding: rbacprobe.Binding{
		Name: user.Name, Owner: "test", ClusterRole: user.Name, Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: user.Name}},
	}}
}

func (s *site) record(outcome rbacprobe.Outcome) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.outcomes = append(s.outcomes, fmt.Sprint(outcome.Namespace, " ", outcome.Action))
}

// expect waits for exactly these further outcomes.
func (s *site) expect(outcomes ...string) {
	s.t.Helper()
	testbed.Eventually(s.t, func(c *assert.CollectT) {
		s.mu.Lock()
		defer s.mu.Unlock()
		assert.GreaterOrEqual(c, len(s.outcomes), len(outcomes))
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	require.ElementsMatch(s.t, outcomes, s.outcomes)
	s.outcomes = nil
}

func (s *site) bind(source namespaces.Source, options rbacprobe.BindOptions) error {
	options.Report = s.record
	return rbacprobe.Bind(s.t.Context(), s.client, source, s.binding, options)
}

func (s *site) mustBind(names ...string) {
	s.t.Helper()
	s.outcomes = nil
	require.NoError(s.t, s.bind(namespaces.Static(names...), rbacprobe.BindOptions{}))
}

func (s *site) watch(source namespaces.Source) {
	done := make(chan error)
	go func() { done <- s.bind(source, rbacprobe.BindOptions{Watch: true}) }()
	s.t.Cleanup(func() { assert.NoError(s.t, <-done) })
}

func (s *site) bindings() []rbacv1.RoleBinding {
	list, err := s.Plane.Admin.RbacV1().RoleBindings("").List(s.t.Context(), metav1.ListOptions{FieldSelector: "metadata.name=" + s.Name})
	require.NoError(s.t, err)
	return list.Items
}

func (s *site) patch(namespace, patch string) {
	_, err := s.Plane.Admin.RbacV1().RoleBindings(namespace).Patch(s.t.Context(), s.Name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	assert.NoError(s.t, err)
}

func TestBindGrantsAndPrunes(t *testing.T) {
	s := newSite(t)
	a, b := s.Unbound(), s.Unbound()
	s.mustBind(a, b)
	s.expect(a+" created", b+" created")
	s.mustBind(a)
	s.expect(a+" unchanged", b+" pruned")
	prober := newProber(s.Config())
	testbed.Eventually(t, func(c *assert.CollectT) {
		assert.Equal(c, rbacprobe.Allowed, prober.Check(t.Context(), a, rules{readPods}).Verdict)
		assert.Equal(c, rbacprobe.Denied, prober.Check(t.Context(), b, rules{readPods}).Verdict)
	})
	s.mustBind()
	assert.Empty(t, s.bindings())
}

func TestBindDryRunStoresNothing(t *testing.T) {
	s := newSite(t)
	a, b, c := s.Unbound(), s.Unbound(), s.Unbound()
	s.mustBind(a, b)
	s.expect(a+" created", b+" created")
	before := s.bindings()
	s.binding.Subjects[0].Name = "another"
	for _, s.binding.ClusterRole = range []string{s.Name, "view"} {
		require.NoError(t, s.bind(namespaces.Static(b, c), rbacprobe.BindOptions{DryRun: true}))
		s.expect(a+" pruned", b+" configured", c+" created")
	}
	assert.Equal(t, before, s.bindings())
}

func TestBindLeavesTheBindingsOfOthers(t *testing.T) {
	s := newSite(t)
	same, different, unselected, otherOwner, free := s.Bound(), s.Bound(), s.Bound(), s.Bound(), s.Unbound()
	s.patch(different, `{"subjects": []}`)
	s.patch(otherOwner, `{"metadata": {"labels": {"nsinformer.io/binding-owner": "other"}}}`)
	before := s.bindings()
	require.Len(t, before, 4, unselected)

	assert.ErrorContains(t, s.bind(namespaces.Static(same, different, free), rbacprobe.BindOptions{}), different+"/"+s.Name+": it has another role or other subjects")
	s.expect(same+" unchanged", different+" failed", free+" created")
	s.mustBind()
	assert.Equal(t, before, s.bindings())
}

func TestBindSparesABindingDisownedDuringThePass(t *testing.T) {
	s := newSite(t)
	namespace, config := s.Unbound(), s.Plane.AdminConfig()
	s.mustBind(namespace)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return testbed.RoundTripper(func(r *http.Request) (*http.Response, error) {
			if r.Method == http.MethodDelete {
				s.patch(namespace, `{"metadata": {"labels": null}}`)
			}
			return next.RoundTrip(r)
		})
	})
	s.client = kubernetes.NewForConfigOrDie(config)
	assert.ErrorContains(t, s.bind(namespaces.Static(), rbacprobe.BindOptions{}), "precondition")
	assert.Len(t, s.bindings(), 1)
}

func TestBindPrunesNothingWhenTheSourceFails(t *testing.T) {
	s, broken := newSite(t), errors.New("broken")
	old, added, problems := s.Unbound(), s.Unbound(), map[string]error{"file": broken}
	s.mustBind(old)
	s.expect(old + " created")
	assert.ErrorIs(t, s.bind(once(namespaces.Change{Pending: true, Problems: problems}), rbacprobe.BindOptions{}), broken)
	s.expect(" failed")

	source := once(namespaces.Change{Added: []string{added}, Problems: problems})
	s.watch(source)
	s.expect(" failed", added+" created")
	assert.Len(t, s.bindings(), 2)
	source <- namespaces.Change{Problems: map[string]error{"file": nil}}
	s.expect(old + " pruned")
}

func TestBindWatchPrunesWhatLeavesButNotForAMistypedName(t *testing.T) {
	s := newSite(t)
	a, absent, mistyped := s.Unbound(), testbed.Name("absent"), testbed.Name("mistyped")
	source := once(namespaces.Change{Added: []string{a, absent}})
	s.watch(source)
	s.expect(a+" created", absent+" failed")
	source <- namespaces.Change{Added: []string{mistyped}, Removed: []string{a}}
	s.expect(mistyped+" failed", " failed")
	assert.Len(t, s.bindings(), 1)
	source <- namespaces.Change{Removed: []string{mistyped}}
	s.expect(a + " pruned")
}

func TestBindKeepsWhatAMistypedNameMayHaveMeant(t *testing.T) {
	s := newSite(t)
	a, b, c := s.Unbound(), s.Unbound(), s.Unbound()
	s.mustBind(a, b, c)
	s.expect(a+" created", b+" created", c+" created")
	mistyped := namespaces.NewSet(a, b+"x", c)
	assert.ErrorContains(t, s.bind(mistyped, rbacprobe.BindOptions{}), fmt.Sprintf("pruning nothing in [%q], because [%q]", b, b+"x"))
	s.expect(a+" unchanged", b+"x failed", c+" unchanged", " failed")

	s.watch(mistyped)
	s.expect(a+" unchanged", b+"x failed", c+" unchanged", " failed")
	mistyped.Remove(c)
	s.expect(c + " pruned") // it stood beside the name, so it was not meant
	require.NoError(t, s.Plane.CreateNamespace(t.Context(), b+"x"))
	s.expect(b+"x created", b+" pruned")
}

func TestBindPrunesAlthoughATenantRefuses(t *testing.T) {
	s := newSite(t)
	leaving, refusing := s.Unbound(), s.Unbound()
	s.mustBind(leaving)
	s.expect(leaving + " created")
	operator := testbed.NewUser(t, s.Plane, readPods)
	operator.GrantRules("", rule(rbacv1.GroupName, "rolebindings", "list,delete"))
	s.client = kubernetes.NewForConfigOrDie(operator.Config())
	assert.ErrorContains(t, s.bind(namespaces.Static(refusing), rbacprobe.BindOptions{}), "forbidden")
	s.expect(refusing+" failed", leaving+" pruned")
}

func TestBindPrunesAlthoughATenantHasTakenTheName(t *testing.T) {
	s := newSite(t)
	leaving, taken := s.Unbound(), s.Bound()
	s.patch(taken, `{"subjects": []}`)
	s.mustBind(leaving)
	s.expect(leaving + " created")
	require.Error(t, s.bind(namespaces.Static(taken), rbacprobe.BindOptions{}))
	s.expect(taken+" failed", leaving+" pruned")
}

func TestBindMakesNoRequestBeforeAnAnswer(t *testing.T) {
	s, source := newSite(t), make(testbed.Script)
	client := fake.NewClientset()
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		source <- namespaces.Change{Pending: true}
		source <- namespaces.Change{Pending: true}
		cancel()
	}()
	assert.ErrorIs(t, rbacprobe.Bind(ctx, client, source, s.binding, rbacprobe.BindOptions{}), context.Canceled)
	assert.Empty(t, client.Actions())
}

func TestBindKeepsFinalizers(t *testing.T) {
	s := newSite(t)
	namespace := s.Unbound()
	s.mustBind(namespace)
	s.patch(namespace, `{"metadata": {"finalizers": ["nsinformer.io/hold"]}, "subjects": []}`)
	for _, step := range []struct {
		names   []string
		outcome string
	}{{[]string{namespace}, "configured"}, {nil, "pruned"}, {nil, "skipped"}} {
		s.mustBind(step.names...)
		s.expect(namespace + " " + step.outcome)
		assert.Equal(t, []string{"nsinformer.io/hold"}, s.bindings()[0].Finalizers)
	}

	// It is selected again while its deleted binding is held. The bridge outlasts that one, even if Bind stops.
	s.watch(namespaces.Static(namespace))
	s.expect(namespace + " skipped")
	assert.Equal(t, map[string]string{s.Name: s.Name, s.Name + "-rbacprobe-bridge": s.Name}, s.roles(namespace))
	s.patch(namespace, `{"metadata": {"finalizers": null}}`)
	testbed.Eventually(t, func(c *assert.CollectT) {
		assert.Equal(c, map[string]string{s.Name: s.Name}, s.roles(namespace))
	})
	assert.Nil(t, s.bindings()[0].DeletionTimestamp)
}

func TestBindChangesTheRoleOnlyIfItMayBindTheNewOne(t *testing.T) {
	s := newSite(t)
	namespace := s.Unbound()
	s.mustBind(namespace)
	operator := testbed.NewUser(t, s.Plane, readPods)
	operator.GrantRules("", rule(rbacv1.GroupName, "rolebindings", "list,create,delete"), named(rule(rbacv1.GroupName, "clusterroles", "bind"), "view"))
	s.client = kubernetes.NewForConfigOrDie(operator.Config())

	s.binding.ClusterRole = "cluster-admin"
	assert.ErrorContains(t, s.bind(namespaces.Static(namespace), rbacprobe.BindOptions{}), "not currently held")
	assert.Equal(t, s.Name, s.bindings()[0].RoleRef.Name)
	s.binding.ClusterRole = "view"
	s.mustBind(namespace)
	assert.Equal(t, "view", s.bindings()[0].RoleRef.Name)
}

func TestBindWatch(t *testing.T) {
	s := newSite(t)
	a, late, terminating := s.Unbound(), testbed.Name("late"), s.Unbound()
	require.NoError(t, s.Plane.Admin.CoreV1().Namespaces().Delete(t.Context(), terminating, metav1.DeleteOptions{}))
	testbed.Eventually(t, func(c *assert.CollectT) { // admission reads namespaces from a cache
		var outcome rbacprobe.Outcome
		assert.NoError(c, rbacprobe.Bind(t.Context(), s.client, namespaces.Static(terminating), s.binding, rbacprobe.BindOptions{
			DryRun: true, Report: func(o rbacprobe.Outcome) { outcome = o },
		}))
		assert.Equal(c, rbacprobe.Skipped, outcome.Action)
	})
	set := namespaces.NewSet(a, late, terminating)
	s.watch(set)
	s.expect(a+" created", late+" failed", terminating+" skipped")

	require.NoError(t, s.Plane.CreateNamespace(t.Context(), late))
	s.expect(late + " created")
	require.NoError(t, s.Plane.Unbind(t.Context(), a, s.Name))
	s.expect(a + " created")
	s.patch(a, `{"subjects": [{"kind": "User", "name": "intruder"}]}`)
	s.expect(a + " configured")
	set.Remove(a)
	s.expect(a + " pruned")
	assert.False(t, slices.ContainsFunc(s.bindings(), func(b rbacv1.RoleBinding) bool { return b.Namespace != late }))
}

func TestBindRefusesMistakes(t *testing.T) {
	client, good := fake.NewClientset(), rbacprobe.Binding{Name: "n", Owner: "o", ClusterRole: "r", Subjects: []rbacv1.Subject{{Kind: "User", Name: "u"}}}
	refuse := func(source namespaces.Source, binding rbacprobe.Binding, want string) {
		t.Helper()
		assert.ErrorContains(t, rbacprobe.Bind(t.Context(), client, source, binding, rbacprobe.BindOptions{}), want)
	}
	refuse(namespaces.All(), good, "needs a source that names namespaces")
	refuse(once(namespaces.Change{Pending: true, Share: &namespaces.Membership{}}), good, "shared among replicas")
	shared := once(namespaces.Change{Added: []string{"a"}, Share: &namespaces.Membership{}})
	assert.ErrorContains(t, rbacprobe.Bind(t.Context(), client, shared, good, rbacprobe.BindOptions{Watch: true}), "shared among replicas")
	refuse(nil, good, "needs a source that names namespaces")
	refuse(namespaces.Static("team-*"), good, "invalid namespace name")
	refuse(namespaces.Static("a"), rbacprobe.Binding{Name: "n", ClusterRole: "r", Subjects: good.Subjects}, "needs a Name, an Owner")
	refuse(namespaces.Static("a"), rbacprobe.Binding{Name: "n", Owner: "o:o", ClusterRole: "r", Subjects: good.Subjects}, "invalid binding owner")
	refuse(namespaces.Static("a"), rbacprobe.Binding{Name: "n/n", Owner: "o", ClusterRole: "r", Subjects: good.Subjects}, "invalid binding name")
	assert.Empty(t, client.Actions())
}

const holdPatch = `{"metadata": {"finalizers": ["nsinformer.io/hold"]}}`

// roles returns the roles that the subject's bindings grant in a namespace, by binding.
func (s *site) roles(namespace string) map[string]string {
	list, err := s.Plane.Admin.RbacV1().RoleBindings(namespace).List(s.t.Context(), metav1.ListOptions{})
	require.NoError(s.t, err)
	roles := map[string]string{}
	for _, binding := range list.Items {
		roles[binding.Name] = binding.RoleRef.Name
	}
	return roles
}

func TestChangingTheRoleOfHeldBindingsLeavesNoTenantUnbound(t *testing.T) {
	s := newSite(t)
	var names []string
	for range 50 {
		names = append(names, s.Unbound())
	}
	s.mustBind(names...)
	for _, namespace := range names {
		s.patch(namespace, holdPatch)
	}

	// This plays the controller, which releases a binding once it is deleted, and counts each tenant's bindings after every change.
	options := metav1.ListOptions{LabelSelector: rbacprobe.OwnerLabel}
	list, err := s.Plane.Admin.RbacV1().RoleBindings("").List(t.Context(), options)
	require.NoError(t, err)
	options.ResourceVersion = list.ResourceVersion
	events, err := s.Plane.Admin.RbacV1().RoleBindings("").Watch(t.Context(), options)
	require.NoError(t, err)
	defer events.Stop()
	s.binding.ClusterRole = "view"
	done := make(chan error, 1)
	go func() { done <- s.bind(namespaces.Static(names...), rbacprobe.BindOptions{}) }()

	gained, finished := map[string]int{}, 0
	for finished < len(names) {
		select {
		case err := <-done:
			require.NoError(t, err)
			done = nil
		case event := <-events.ResultChan():
			binding := event.Object.(*rbacv1.RoleBinding)
			switch {
			case event.Type == watch.Added:
				gained[binding.Namespace]++
			case event.Type == watch.Deleted:
				gained[binding.Namespace]--
				require.GreaterOrEqual(t, gained[binding.Namespace], 0, "%s has no binding", binding.Namespace)
				if binding.Name != s.Name {
					finished++
				}
			case binding.DeletionTimestamp != nil:
				s.patch(binding.Namespace, `{"metadata": {"finalizers": null}}`)
			}
		}
	}
	if done != nil {
		require.NoError(t, <-done)
	}
	for _, namespace := range names {
		assert.Equal(t, map[string]string{s.Name: "view"}, s.roles(namespace))
	}
}

func TestTheBridgeStandsWhileNothingReleasesTheHold(t *testing.T) {
	s := newSite(t)
	staying, leaving, bridge := s.Unbound(), s.Unbound(), s.Name+"-rbacprobe-bridge"
	s.mustBind(staying, leaving)
	s.expect(staying+" created", leaving+" created")
	s.patch(staying, holdPatch)
	s.patch(leaving, holdPatch)

	s.binding.ClusterRole = "view"
	set := namespaces.NewSet(staying, leaving)
	s.watch(set)
	s.expect(staying+" skipped", leaving+" skipped")
	assert.Equal(t, map[string]string{s.Name: s.Name, bridge: "view"}, s.roles(staying))

	set.Remove(leaving)
	s.patch(staying, `{"metadata": {"finalizers": null}}`)
	testbed.Eventually(t, func(c *assert.CollectT) {
		assert.Equal(c, map[string]string{s.Name: "view"}, s.roles(staying))
		assert.Equal(c, map[string]string{s.Name: s.Name}, s.roles(leaving))
	})
}

func TestBindPrunesFormerNames(t *testing.T) {
	s := newSite(t)
	staying, held, leaving := s.Unbound(), s.Unbound(), s.Unbound()
	s.mustBind(staying, held, leaving)
	s.patch(held, holdPatch)
	foreign := s.Bound()

	s.binding.Name, s.binding.FormerNames = s.Name+"-new", []string{s.Name}
	s.mustBind(staying, held)
	s.expect(staying+" created", staying+" pruned", held+" created", leaving+" pruned")
	assert.Equal(t, map[string]string{s.binding.Name: s.Name}, s.roles(staying))
	assert.Len(t, s.roles(held), 2)
	assert.Empty(t, s.roles(leaving))
	assert.Len(t, s.roles(foreign), 1)
}

func TestAPassSaysWhichNamespacesAreBound(t *testing.T) {
	s := newSite(t)
	a, theirs, absent := s.Unbound(), s.Bound(), testbed.Name("absent")
	var pass rbacprobe.Pass
	options := rbacprobe.BindOptions{AfterPass: func(p rbacprobe.Pass) { pass = p }}
	require.Error(t, s.bind(namespaces.Static(a, theirs, absent), options))
	assert.ElementsMatch(t, []string{a, theirs}, pass.Bound)
	assert.NoError(t, pass.Err)

	require.Error(t, s.bind(once(namespaces.Change{Pending: true, Problems: map[string]error{"file": errors.New("broken")}}), options))
	assert.ElementsMatch(t, []string{a}, pass.Bound, "only our own binding shows that a namespace was selected")
	assert.ErrorContains(t, pass.Err, "broken")

	require.NoError(t, s.bind(namespaces.Static(), options))
	assert.Equal(t, []string{}, pass.Bound)
}

func TestAFailingSourceNeitherAddsNorTakesBoundNamespaces(t *testing.T) {
	s := newSite(t)
	ours, theirs := s.Unbound(), s.Bound()
	s.Bound() // never selected, like the controller's home
	source := once(namespaces.Change{Added: []string{ours, theirs}})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var failed rbacprobe.Pass
	fail := sync.OnceFunc(func() {
		source <- namespaces.Change{Removed: []string{ours, theirs}, Problems: map[string]error{"file": errors.New("broken")}}
	})
	require.NoError(t, rbacprobe.Bind(ctx, s.client, source, s.binding, rbacprobe.BindOptions{Watch: true, Report: s.record, AfterPass: func(pass rbacprobe.Pass) {
		fail()
		if pass.Err != nil {
			failed = pass
			cancel()
		}
	}}))
	assert.Empty(t, failed.Selected)
	assert.ElementsMatch(t, []string{ours, theirs}, failed.Bound)
}

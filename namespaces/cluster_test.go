package namespaces_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nsinformer/nsinformer/internal/dev/controlplane"
	"github.com/nsinformer/nsinformer/internal/dev/testbed"
	"github.com/nsinformer/nsinformer/namespaces"
)

var (
	candidateRule = testbed.Rule("", "namespaces", "get,watch")
	discoveryRule = testbed.Rule("", "namespaces", "list,watch")
)

// An admin changes Namespaces on a real server.
type admin struct {
	t     *testing.T
	plane *controlplane.Plane
}

func (a admin) create(name, label string) {
	a.t.Helper()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"onboarded": label}}}
	_, err := a.plane.Admin.CoreV1().Namespaces().Create(a.t.Context(), namespace, metav1.CreateOptions{})
	require.NoError(a.t, err)
}

func (a admin) label(name, label string) {
	a.t.Helper()
	patch := fmt.Appendf(nil, `{"metadata":{"labels":{"onboarded":%q}}}`, label)
	_, err := a.plane.Admin.CoreV1().Namespaces().Patch(a.t.Context(), name, types.MergePatchType, patch, metav1.PatchOptions{})
	require.NoError(a.t, err)
}

func (a admin) terminate(name string) {
	a.t.Helper()
	require.NoError(a.t, a.plane.Admin.CoreV1().Namespaces().Delete(a.t.Context(), name, metav1.DeleteOptions{}))
}

// finalize does the last step of the namespace controller, which is not running.
func (a admin) finalize(name string) {
	a.t.Helper()
	client := a.plane.Admin.CoreV1().Namespaces()
	namespace, err := client.Get(a.t.Context(), name, metav1.GetOptions{})
	require.NoError(a.t, err)
	namespace.Spec.Finalizers = nil
	_, err = client.Finalize(a.t.Context(), namespace, metav1.UpdateOptions{})
	require.NoError(a.t, err)
	_, err = client.Get(a.t.Context(), name, metav1.GetOptions{})
	require.True(a.t, apierrors.IsNotFound(err), "%v", err)
}

func (a admin) remove(name string) {
	a.t.Helper()
	a.terminate(name)
	a.finalize(name)
}

func TestNamespaceLifeCycle(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"discovery", "RoleBindings"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			plane := testbed.Shared(t)
			admin, user := admin{t, plane}, testbed.NewUser(t, plane, candidateRule)
			label, a, b := testbed.Name("yes"), user.Unbound(), testbed.Name("team")
			source := namespaces.Discover(user.Config(), onboarded(label))
			grant, revoke := func(string) {}, func(string) {}
			if mode == "discovery" {
				user.GrantRules("", discoveryRule)
			} else {
				source = namespaces.Select(user.Config(), namespaces.Static(a, b), onboarded(label))
				grant, revoke = user.Grant, user.Revoke
			}
			grant(a)
			c := consume(t, source)
			awaitTouched := func(names ...string) {
				t.Helper()
				c.await(func(t *assert.CollectT, v view) { assert.Equal(t, names, v.touched) })
			}
			c.awaitWanted()

			admin.label(a, label)
			c.awaitWanted(a)
			admin.label(a, "no")
			c.awaitWanted()
			admin.create(b, label)
			grant(b)
			c.awaitWanted(b)
			c.awaitProblem("")
			awaitTouched(a, b)

			revoke(b)
			admin.terminate(b)
			awaitTouched(a, b, b)
			assert.Equal(t, []string{b}, c.view().names, "a Terminating namespace stays wanted")
			assert.Empty(t, c.view().deleted)
			admin.finalize(b)
			c.awaitWanted()
			assert.Equal(t, []string{b}, c.view().deleted, "in the Change that removes it")
			admin.create(b, label)
			grant(b)
			c.awaitWanted(b)
			awaitTouched(a, b, b, b)

			if mode == "discovery" {
				testbed.Eventually(t, func(c *assert.CollectT) {
					assert.Len(c, user.Requests(), 5, "a list and a watch, a check of the deletion, and a list and a watch for its re-creation")
				})
			} else {
				assert.Empty(t, user.Requests("/namespaces?"))
			}
		})
	}
}

func TestDiscoveryWithoutTheRight(t *testing.T) {
	t.Parallel()
	plane := testbed.Shared(t)
	admin, user, prefix := admin{t, plane}, testbed.NewUser(t, plane, candidateRule), testbed.Name("p")
	admin.create(prefix+"-a", "yes")
	admin.create(prefix+"-b", "yes")
	admin.create(prefix+"-c", "no")

	consume(t, namespaces.Discover(user.Config(), namespaces.Filter{Pattern: parse(t, "x-{a,b,c},!*c")})).awaitWanted("x-a", "x-b")
	assert.Empty(t, user.Requests())

	filter := onboarded("yes")
	filter.Pattern = parse(t, prefix+"-*,!/b$/")
	c := consume(t, namespaces.Discover(user.Config(), filter))
	c.awaitProblem("resources: [namespaces], verbs: [list, watch]} through a ClusterRoleBinding, or list the candidates")
	assert.False(t, c.view().answered)

	user.GrantRules("", discoveryRule)
	c.awaitWanted(prefix + "-a")
	c.awaitProblem("")
}

func TestDeniedCandidatesAreCheckedByReview(t *testing.T) {
	t.Parallel()
	plane := testbed.Shared(t)
	admin, user := admin{t, plane}, testbed.NewUser(t, plane, candidateRule)
	name := user.Unbound()
	admin.label(name, "yes")
	c := consume(t, namespaces.Select(user.Config(), namespaces.Static(name), onboarded("yes")))
	c.awaitWanted()
	gets := len(user.Requests("/api/v1/namespaces/"))
	testbed.Eventually(t, func(t *assert.CollectT) { assert.Greater(t, len(user.Requests("selfsubjectaccessreviews")), 1) })
	assert.Len(t, user.Requests("/api/v1/namespaces/"), gets)

	user.GrantRules(name, testbed.Rule("", "namespaces", "get"))
	c.awaitWanted(name)
	c.awaitProblem("cannot watch")
	admin.label(name, "no")
	c.awaitWanted()
	user.Grant(name)
	admin.label(name, "yes")
	c.awaitProblem("")
	c.awaitWanted(name)
}

func TestExceptNeverPassesAnExcludedNamespace(t *testing.T) {
	t.Parallel()
	plane := testbed.Shared(t)
	admin, user, prefix, closed := admin{t, plane}, testbed.NewUser(t, plane, candidateRule), testbed.Name("p"), testbed.Name("closed")
	user.GrantRules("", discoveryRule)
	c := consume(t, namespaces.Except(
		namespaces.Discover(user.Config(), namespaces.Filter{Pattern: parse(t, prefix+"-*")}),
		namespaces.Discover(user.Config(), onboarded(closed)),
	))
	c.awaitWanted()
	open := numbered(prefix+"-open", 20)
	for _, name := range open {
		admin.create(name+"-closed", closed)
		admin.create(name, "")
	}
	c.awaitWanted(open...)
	assert.Empty(t, c.view().removed)

	admin.label(open[0], closed)
	admin.label(open[1]+"-closed", "")
	c.awaitWanted(append(open[1:], open[1]+"-closed")...)
}

func TestExceptLeavesOutWhatASlowRegexCannotJudge(t *testing.T) {
	t.Parallel()
	plane := testbed.Shared(t)
	admin, user := admin{t, plane}, testbed.NewUser(t, plane, candidateRule)
	user.GrantRules("", discoveryRule)
	slow, filter := testbed.Name(strings.Repeat("z", 50)), namespaces.Filter{Pattern: parse(t, "/^(z+)+$/")}
	admin.create(slow, "")
	candidates := namespaces.Static("a", slow)
	for _, excluded := range []namespaces.Source{namespaces.Select(nil, candidates, filter), namespaces.Discover(user.Config(), filter)} {
		c := consume(t, namespaces.Except(candidates, excluded))
		c.awaitProblem(slow + `": left out, because the term "/^(z+)+$/"`)
		c.awaitWanted("a")
		assert.Equal(t, []string{"a"}, c.view().first)
	}
}

func TestConfigMap(t *testing.T) {
	t.Parallel()
	plane := testbed.Shared(t)
	rule := testbed.Rule("", "configmaps", "list,watch")
	rule.ResourceNames = []string{"settings"}
	user := testbed.NewUser(t, plane, rule)
	home, prefix := user.Unbound(), testbed.Name("p")
	client := plane.Admin.CoreV1().ConfigMaps(home)
	object := func(key, text string) *corev1.ConfigMap {
		return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "settings"}, Data: map[string]string{key: text}}
	}
	create := func(text string) {
		_, err := client.Create(t.Context(), object("list", text), metav1.CreateOptions{})
		require.NoError(t, err)
	}
	update := func(key, text string) {
		_, err := client.Update(t.Context(), object(key, text), metav1.UpdateOptions{})
		require.NoError(t, err)
	}

	c := consume(t, namespaces.ConfigMap(user.Config(), types.NamespacedName{Namespace: home, Name: "settings"}, "list"))
	c.awaitProblem("resourceNames: [settings], verbs: [list, watch]")
	user.Grant(home)
	c.awaitProblem("the ConfigMap does not exist")
	assert.False(t, c.view().answered)
	create("a, b")
	c.awaitWanted("a", "b")

	for _, bad := range [][3]string{{"list", " ", "empty"}, {"list", "a B", `"B"`}, {"other", "a", `only ["other"]`}, {"list", "x*", "ClusterRoleBinding"}} {
		update(bad[0], bad[1])
		c.awaitProblem(bad[2])
	}
	require.NoError(t, client.Delete(t.Context(), "settings", metav1.DeleteOptions{}))
	c.awaitProblem("the ConfigMap does not exist")
	assert.Empty(t, c.view().removed)
	create("[]")
	c.awaitWanted()
	c.awaitProblem("")

	user.GrantRules("", discoveryRule)
	update("list", home+","+prefix+"-*")
	c.awaitWanted(home)
	admin{t, plane}.create(prefix+"-a", "")
	c.awaitWanted(home, prefix+"-a")
	assert.Equal(t, []string{prefix + "-a"}, c.view().touched)
	admin{t, plane}.remove(prefix + "-a")
	c.awaitWanted(home)
	assert.Equal(t, []string{prefix + "-a"}, c.view().deleted)
}

func TestServerRestartDropsNothing(t *testing.T) {
	t.Parallel()
	plane := testbed.Own(t, controlplane.Options{})
	admin := admin{t, plane}
	tenant, finder := testbed.NewUser(t, plane, candidateRule), testbed.NewUser(t, plane, candidateRule)
	finder.GrantRules("", discoveryRule)
	a, b, gone := tenant.Bound(), tenant.Bound(), tenant.Bound()
	admin.label(a, "yes")
	admin.label(gone, "yes")
	consumers := []*consumer{
		consume(t, namespaces.Select(tenant.Config(), namespaces.Static(a, b, gone), onboarded("yes"))),
		consume(t, namespaces.Discover(finder.Config(), onboarded("yes"))),
	}
	for _, c := range consumers {
		c.awaitWanted(a, gone)
	}

	require.NoError(t, plane.Restart(t.Context()))
	admin.label(b, "yes")
	admin.label(gone, "no")
	for _, c := range consumers {
		c.awaitWanted(a, b)
		c.awaitProblem("")
		assert.Equal(t, []string{gone}, c.view().removed)
		assert.Equal(t, []string{b}, c.view().touched)
	}
}

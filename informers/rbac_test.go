package informers_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/nsinformer/nsinformer/informers"
	"github.com/nsinformer/nsinformer/internal/dev/controlplane"
	"github.com/nsinformer/nsinformer/internal/dev/testbed"
	"github.com/nsinformer/nsinformer/namespaces"
	"github.com/nsinformer/nsinformer/rbacprobe"
)

func TestRoleBindingsSuffice(t *testing.T) {
	eachEntry(t, entries, func(t *testing.T, build entry) {
		user := newUser(t)
		a, b, unbound, listOnly := user.Bound(), user.Bound(), user.Unbound(), user.Unbound()
		user.GrantRules(listOnly, testbed.Rule("", "configmaps", "list"))
		for _, namespace := range []string{a, b, unbound, listOnly} {
			put(t, user.Plane.Admin, namespace, "one", "1")
		}
		config := user.Config()
		scope := newScope(t, config, namespaces.Static(a, b, unbound, listOnly, "missing"), informers.ScopeOptions{})
		informer := build(t, request{scope: scope, config: config, resource: configMaps})
		informer.start(t)
		awaitSync(t, informer)

		assert.ElementsMatch(t, []string{a + "/one", b + "/one"}, informer.GetStore().ListKeys())
		for namespace, verb := range map[string]string{unbound: "list", "missing": "list", listOnly: "watch"} {
			status := scope.NamespaceStatus(namespace)
			assert.Equal(t, informers.StateParked, status.State)
			assert.Equal(t, "denied: "+verb+" on configmaps", status.Message)
			assert.Contains(t, status.Fix, "RoleBinding that grants list, watch on configmaps")
		}
		require.NoError(t, scope.Ready(nil), "parked tenants do not fail readiness")

		events := watchEvents(t, informer)
		user.Grant(unbound)
		user.Revoke(b)
		events.await(t, "initial "+a+"/one=1", "initial "+b+"/one=1", "add "+unbound+"/one=1")
		awaitReason(t, scope, b, informers.StateParked, informers.ReasonDenied)
		awaitKeys(t, informer, a+"/one", unbound+"/one")
		assert.Len(t, events.all(), 3, "a withdrawal sends handlers nothing")
		assert.Len(t, user.Requests("/"+a+"/configmaps"), 2, "others' changes cost a namespace no request")
		assert.Equal(t, user.Requests("configmaps"), user.Requests("/api/v1/namespaces/", "/configmaps"), "nothing at cluster scope")
	})
}

func TestClusterScopedKindsAreWatchedOnce(t *testing.T) {
	eachEntry(t, entries, func(t *testing.T, build entry) {
		user := newUser(t)
		config := user.Config()
		scope := newScope(t, config, namespaces.Static(user.Bound(), user.Bound()), informers.ScopeOptions{})
		namespaced := build(t, request{scope: scope, config: config, resource: configMaps})
		whole := build(t, request{scope: scope, config: config, resource: nodes, selector: "user=" + user.Name})
		namespaced.start(t)
		whole.start(t)
		awaitSync(t, namespaced)
		testbed.Eventually(t, func(c *assert.CollectT) {
			assert.Contains(c, strings.Join(scope.Status().Problems, ""), "no RoleBinding can grant it")
		})
		assert.False(t, whole.HasSynced())

		user.GrantRules("", testbed.Rule("", "nodes", "list,watch"))
		awaitSync(t, whole)
		_, err := user.Plane.Admin.CoreV1().Nodes().Create(t.Context(),
			&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: user.Name, Labels: map[string]string{"user": user.Name}}}, metav1.CreateOptions{})
		require.NoError(t, err)
		awaitKeys(t, whole, user.Name)
		assert.Empty(t, user.Requests("/namespaces/", "/nodes"))
		assert.Empty(t, scope.Status().Problems)
		assert.EqualValues(t, 3, scope.Status().Watches, "one for each namespace, and one for Nodes")
	})
}

func TestAllMakesOneWatch(t *testing.T) {
	eachEntry(t, entries, func(t *testing.T, build entry) {
		user := newUser(t)
		user.GrantRules("", testbed.Rule("", "configmaps", "list,watch"))
		config := user.Config()
		scope := newScope(t, config, namespaces.All(), informers.ScopeOptions{})
		informer := build(t, request{scope: scope, config: config, resource: configMaps, selector: "value=" + user.Name})
		informer.start(t)
		awaitSync(t, informer)
		namespace := user.Unbound()
		put(t, user.Plane.Admin, namespace, "one", user.Name)
		awaitKeys(t, informer, namespace+"/one")
		assert.True(t, scope.Active(namespace))
		assert.Len(t, user.Requests("/api/v1/configmaps", "watch=true"), 1)
		assert.Empty(t, user.Requests("/namespaces/"))
	})
}

func TestNamespacesAppearWhole(t *testing.T) {
	t.Parallel()
	const additions = 200
	user := newUser(t)
	var names []string
	for range additions {
		namespace := user.Bound()
		put(t, user.Plane.Admin, namespace, "one", "1")
		putSecret(t, user.Plane.Admin, namespace, "one")
		names = append(names, namespace)
	}
	set, config := namespaces.NewSet(), user.Config()
	scope := newScope(t, config, set, informers.ScopeOptions{})
	all := []subject{
		entries["typed"](t, request{scope: scope, config: config, resource: configMaps}),
		entries["dynamic"](t, request{scope: scope, config: config, resource: secrets}),
		entries["adopted"](t, request{scope: scope, config: config, resource: secrets}),
	}
	awaitWhole := testbed.ExpectWhole(t, all...)
	for _, informer := range all {
		informer.start(t)
	}
	awaitSync(t, all[0], all[1], all[2])
	for i, namespace := range names {
		require.NoError(t, set.Add(namespace))
		if i%2 == 0 {
			require.NoError(t, scope.WaitActive(t.Context(), namespace))
		}
	}
	awaitWhole(additions)
}

func TestWritesAreFencedAcrossAWithdrawal(t *testing.T) {
	t.Parallel()
	user := newUser(t)
	a, home, never := user.Bound(), user.Bound(), user.Bound()
	user.GrantRules(a, testbed.Rule("", "events", "create"))
	set, config := namespaces.NewSet(a, home), user.Config()
	scope := newScope(t, config, set, informers.ScopeOptions{FenceExempt: []string{home}, DrainPeriod: time.Hour})
	client := kubernetes.NewForConfigOrDie(config)
	informer := informers.NewSharedInformerFactory(scope, client, 0).Core().V1().ConfigMaps().Informer()
	run(t, informer)
	awaitSync(t, informer)
	write := func(namespace string) error {
		_, err := client.CoreV1().ConfigMaps(namespace).Create(context.TODO(), configMap(namespace, testbed.Name("written"), "1"), metav1.CreateOptions{})
		return err
	}
	require.NoError(t, write(a))
	effects, cancel := scope.Context(t.Context(), a)
	defer cancel()
	require.NoError(t, effects.Err())

	set.Remove(a, home)
	require.NoError(t, set.Add(a))

	var fenced *informers.FencedError
	require.ErrorAs(t, write(a), &fenced)
	assert.Equal(t, a, fenced.Namespace)
	assert.ErrorAs(t, context.Cause(effects), &fenced)
	assert.Len(t, user.Requests("POST", a+"/configmaps"), 1, "the fenced write was never sent")
	assert.EqualValues(t, 1, scope.Status().FencedWrites)
	assert.NoError(t, write(home))
	assert.NoError(t, write(never))
	_, err := client.CoreV1().Events(a).Create(t.Context(), &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{Name: "spared"}, InvolvedObject: corev1.ObjectReference{Namespace: a},
	}, metav1.CreateOptions{})
	assert.NoError(t, err)
	awaitReason(t, scope, a, informers.StatePending, informers.ReasonDraining)
}

func TestEveryFirstListIsConsistentAndAReturnUnfences(t *testing.T) {
	t.Parallel()
	user := newUser(t)
	a := user.Bound()
	set, config := namespaces.NewSet(a), user.Config()
	scope := newScope(t, config, set, informers.ScopeOptions{DrainPeriod: time.Millisecond})
	entries["typed"](t, request{scope: scope, config: config, resource: configMaps}).start(t)
	require.NoError(t, scope.WaitActive(t.Context(), a))
	set.Remove(a)
	require.NoError(t, set.Add(a))
	require.NoError(t, scope.WaitActive(t.Context(), a))
	assert.Len(t, user.Requests("/configmaps?limit=500"), 2)
	assert.Empty(t, user.Requests("/configmaps?limit=500", "resourceVersion"), "both lists are without a version")
	put(t, kubernetes.NewForConfigOrDie(config), a, "one", "1")
}

func TestDeclaredRulesParkAHalfGrantedNamespace(t *testing.T) {
	t.Parallel()
	user := newUser(t)
	a, b := user.Bound(), user.Bound()
	rules := []rbacv1.PolicyRule{testbed.Rule("", "configmaps", "create"), testbed.Rule("apps", "deployments/scale", "patch")}
	grantA := user.GrantRules(a, rules[1])
	config := user.Config()
	scope := newScope(t, config, namespaces.Static(a, b), informers.ScopeOptions{Rules: rules})
	informer := entries["typed"](t, request{scope: scope, config: config, resource: configMaps})
	informer.start(t)
	awaitSync(t, informer)
	assert.True(t, scope.Active(a))
	assert.Equal(t, rules[1:], scope.NamespaceStatus(b).Missing)
	testbed.Eventually(t, func(c *assert.CollectT) {
		assert.EqualValues(c, 1, scope.Status().Watches, "a parked namespace keeps no watch")
	})

	user.GrantRules(b, rules[1])
	require.NoError(t, user.Plane.Unbind(t.Context(), a, grantA))
	awaitReason(t, scope, b, informers.StateActive, informers.ReasonWatching)
	status := awaitReason(t, scope, a, informers.StateParked, informers.ReasonDenied)
	assert.Equal(t, "denied: "+rbacprobe.Describe(rules[1:]), status.Message)
}

func TestForbiddenRequestsPromptACheckWithinTheBudget(t *testing.T) {
	t.Parallel()
	user := newUser(t)
	a, config := user.Bound(), user.Config()
	// Nothing polls and nothing changes, so only a 403 can lead to the withdrawal.
	scope := newScope(t, config, namespaces.Static(a), informers.ScopeOptions{PollQPS: -1})
	entries["typed"](t, request{scope: scope, config: config, resource: configMaps}).start(t)
	require.NoError(t, scope.WaitActive(t.Context(), a))
	user.Revoke(a)
	require.Zero(t, scope.Status().Probes)

	began, client := time.Now(), kubernetes.NewForConfigOrDie(config)
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			for range 100 {
				_, err := client.CoreV1().ConfigMaps(a).Get(t.Context(), "one", metav1.GetOptions{})
				assert.True(t, apierrors.IsForbidden(err), err)
			}
		})
	}
	wg.Wait()
	awaitReason(t, scope, a, informers.StateParked, informers.ReasonDenied)
	assert.LessOrEqual(t, float64(len(user.Requests("selfsubject"))), 3+2*time.Since(began).Seconds(), "400 hints are folded")
}

func TestThrottledClientIsLeftToTheController(t *testing.T) {
	eachEntry(t, entries, func(t *testing.T, build entry) {
		user := newUser(t)
		var names, keys []string
		for range 6 {
			namespace := user.Bound()
			put(t, user.Plane.Admin, namespace, "one", "1")
			names, keys = append(names, namespace), append(keys, namespace+"/one")
		}
		config := user.Config()
		config.QPS, config.Burst = 0.0001, 2 // a third throttled request would wait for hours
		scope := newScope(t, config, namespaces.Static(names...), informers.ScopeOptions{})
		informer := build(t, request{scope: scope, config: config, resource: configMaps})
		informer.start(t)
		awaitKeys(t, informer, keys...)
		put(t, user.Plane.Admin, names[5], "two", "1")
		awaitKeys(t, informer, append(keys, names[5]+"/two")...)
	})
}

func TestRoleForOneNameIsEnough(t *testing.T) {
	eachEntry(t, entries, func(t *testing.T, build entry) {
		rule := testbed.Rule("", "configmaps", "list,watch")
		rule.ResourceNames = []string{"one"}
		user := testbed.NewUser(t, testbed.Shared(t), rule)
		a, unbound, config := user.Bound(), user.Unbound(), user.Config()
		put(t, user.Plane.Admin, a, "one", "1")
		scope := newScope(t, config, namespaces.Static(a, unbound), informers.ScopeOptions{})
		informer := build(t, request{scope: scope, config: config, resource: configMaps, name: "one"})
		informer.start(t)
		awaitKeys(t, informer, a+"/one")
		assert.Contains(t, awaitReason(t, scope, unbound, informers.StateParked, informers.ReasonDenied).Fix, "on configmaps named one")
		probes := scope.Status().Probes
		testbed.Eventually(t, func(c *assert.CollectT) {
			scope.Recheck(a)
			assert.GreaterOrEqual(c, scope.Status().Probes, probes+4)
		})
		assert.Len(t, user.Requests(a+"/configmaps"), 2, "the reviews raised no doubt")
	})
}

func TestMissingRoleIsNamed(t *testing.T) {
	t.Parallel()
	user := newUser(t)
	a, config := user.Unbound(), user.Config()
	require.NoError(t, user.Plane.Bind(t.Context(), a, "misspelt", user.Name))
	scope := newScope(t, config, namespaces.Static(a), informers.ScopeOptions{})
	entries["typed"](t, request{scope: scope, config: config, resource: configMaps}).start(t)
	status := awaitReason(t, scope, a, informers.StateParked, informers.ReasonDenied)
	assert.Contains(t, status.Message, fmt.Sprintf("%q not found", "misspelt"))
	assert.ErrorContains(t, scope.Ready(nil), "none of 1 wanted namespaces is active")
}

func TestWebhookAuthorizer(t *testing.T) {
	t.Parallel()
	webhook := testbed.NewWebhook(t)
	rules := []rbacv1.PolicyRule{testbed.Rule("", "configmaps,secrets,services,pods", "list,watch,get,create,update,patch,delete")}
	user := testbed.NewUser(t, testbed.Own(t, controlplane.Options{Flags: webhook.Flags}), rules...)
	a, b, unbound, config := user.Bound(), user.Bound(), user.Unbound(), user.Config()
	scope := newScope(t, config, namespaces.Static(a, b, unbound), informers.ScopeOptions{Rules: rules, PollQPS: -1})
	informer := entries["typed"](t, request{scope: scope, config: config, resource: configMaps})
	informer.start(t)
	awaitSync(t, informer)
	assert.Less(t, scope.Status().Probes, int64(28), "less than one review for each permission, in all three together")

	webhook.Deny(b)
	put(t, user.Plane.Admin, b, "one", "1")
	awaitReason(t, scope, b, informers.StateParked, informers.ReasonDenied)
	webhook.Allow(b)
	awaitReason(t, scope, b, informers.StateActive, informers.ReasonWatching)

	user.Revoke(b)
	webhook.Down.Store(true)
	put(t, user.Plane.Admin, b, "one", "2")
	awaitReason(t, scope, b, informers.StateActive, informers.ReasonStale)
	assert.Contains(t, strings.Join(scope.Status().Problems, ""), "an authorizer failed")
	assert.Equal(t, informers.ReasonWatching, scope.NamespaceStatus(a).Reason)
}

package ctrlcache_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/nsinformer/nsinformer/informers"
	"github.com/nsinformer/nsinformer/informers/ctrlcache"
	"github.com/nsinformer/nsinformer/internal/dev/testbed"
	"github.com/nsinformer/nsinformer/namespaces"
)

func TestMain(m *testing.M) {
	klog.SetLogger(logr.Discard())
	ctrl.SetLogger(logr.Discard())
	testbed.Main(m)
}

// A world is a manager over namespaces a and b, which have a ConfigMap "one" each. Only a grants Secrets.
type world struct {
	*testing.T
	ctrl.Manager
	user  *testbed.User
	admin client.Client
	a, b  string
	set   *namespaces.Set
	scope *informers.Scope
}

func newWorld(t *testing.T, options cache.Options, required ...client.Object) *world {
	w := newTenants(t)
	w.manage(w.set, informers.ScopeOptions{}, ctrl.Options{Cache: options}, required...)
	return w
}

// newTenants returns a world that has no manager yet.
func newTenants(t *testing.T) *world {
	t.Parallel()
	user := testbed.NewUser(t, testbed.Shared(t), testbed.Rule("", "configmaps", "list,watch"))
	w := &world{T: t, user: user, a: user.Bound(), b: user.Bound()}
	user.GrantRules(w.a, testbed.Rule("", "secrets", "list,watch,create"))
	var err error
	w.admin, err = client.New(user.Plane.AdminConfig(), client.Options{})
	require.NoError(t, err)
	w.create(w.a, "one")
	w.create(w.b, "one")
	w.set = namespaces.NewSet(w.a, w.b)
	return w
}

func (w *world) manage(source namespaces.Source, scopeOptions informers.ScopeOptions, options ctrl.Options, required ...client.Object) {
	restConfig, repeatable := w.user.Config(), true
	scopeOptions.DrainPeriod = time.Second
	var err error
	w.scope, err = informers.NewScope(w.Context(), restConfig, source, scopeOptions)
	require.NoError(w, err)
	options.NewCache = ctrlcache.New(w.scope, required...)
	options.Metrics, options.Controller = metricsserver.Options{BindAddress: "0"}, config.Controller{SkipNameValidation: &repeatable}
	w.Manager, err = ctrl.NewManager(restConfig, options)
	require.NoError(w, err)
}

func (w *world) awaitState(namespace string, state informers.State) {
	w.Helper()
	testbed.Eventually(w, func(c *assert.CollectT) { assert.Equal(c, state, w.scope.NamespaceStatus(namespace).State) })
}

func (w *world) create(namespace, name string) {
	require.NoError(w, w.admin.Create(w.Context(), &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{"name": name}},
	}))
}

func (w *world) start() cache.Cache {
	var wg sync.WaitGroup
	wg.Go(func() { assert.NoError(w, w.Start(w.Context())) })
	w.Cleanup(wg.Wait)
	require.True(w, w.GetCache().WaitForCacheSync(w.Context()))
	return w.GetCache()
}

func (w *world) awaitNames(options []client.ListOption, want ...string) {
	w.Helper()
	testbed.Eventually(w, func(c *assert.CollectT) {
		var list corev1.ConfigMapList
		require.NoError(c, w.GetCache().List(w.Context(), &list, options...))
		var names []string
		for _, item := range list.Items {
			names = append(names, client.ObjectKeyFromObject(&item).String())
		}
		assert.ElementsMatch(c, want, names)
	})
}

func one(namespace string) client.ObjectKey {
	return client.ObjectKey{Namespace: namespace, Name: "one"}
}

func TestReadsOfEveryShape(t *testing.T) {
	w := newWorld(t, cache.Options{})
	c, gvk := w.start(), corev1.SchemeGroupVersion.WithKind("ConfigMap")
	for _, shape := range []struct {
		object client.Object
		list   client.ObjectList
	}{
		{&corev1.ConfigMap{}, &corev1.ConfigMapList{}},
		{&unstructured.Unstructured{}, &unstructured.UnstructuredList{}},
		{&metav1.PartialObjectMetadata{}, &metav1.PartialObjectMetadataList{}},
	} {
		shape.object.GetObjectKind().SetGroupVersionKind(gvk)
		shape.list.GetObjectKind().SetGroupVersionKind(gvk.GroupVersion().WithKind("ConfigMapList"))
		testbed.Eventually(t, func(collect *assert.CollectT) { assert.NoError(collect, c.Get(t.Context(), one(w.b), shape.object)) })
		assert.Equal(t, w.b, shape.object.GetNamespace())
		assert.True(t, apierrors.IsNotFound(c.Get(t.Context(), client.ObjectKey{Namespace: w.b, Name: "none"}, shape.object)))
		assert.NoError(t, c.List(t.Context(), shape.list, client.InNamespace(w.a), client.MatchingLabels{"name": "none"}))

		for _, err := range []error{c.Get(t.Context(), one("other"), shape.object), c.List(t.Context(), shape.list, client.InNamespace("other"))} {
			assert.ErrorAs(t, err, new(*informers.UnavailableError))
		}
	}
}

func TestKindDeniedInOneTenant(t *testing.T) {
	w := newWorld(t, cache.Options{})
	c := w.start()
	w.awaitNames(nil, w.a+"/one", w.b+"/one")
	assert.True(t, apierrors.IsNotFound(c.Get(t.Context(), one(w.a), &corev1.Secret{})))
	for _, err := range []error{c.Get(t.Context(), one(w.b), &corev1.Secret{}), c.List(t.Context(), &corev1.SecretList{}, client.InNamespace(w.b))} {
		assert.ErrorAs(t, err, new(*informers.UnavailableError))
		assert.ErrorContains(t, err, "denied: list on secrets")
	}
	assert.True(t, w.scope.Active(w.b))
}

func TestRequiredKindParks(t *testing.T) {
	w := newWorld(t, cache.Options{}, &corev1.Secret{})
	c := w.start()
	require.NoError(t, c.List(t.Context(), &corev1.SecretList{}))
	assert.Equal(t, informers.StateParked, w.scope.NamespaceStatus(w.b).State)
	w.awaitNames(nil, w.a+"/one")
}

func TestIndexesSelectorsAndTransformsReachLaterNamespaces(t *testing.T) {
	w := newWorld(t, cache.Options{ByObject: map[client.Object]cache.ByObject{&corev1.ConfigMap{}: {
		Label: labels.SelectorFromSet(labels.Set{"name": "one"}), Field: fields.OneTermNotEqualSelector("metadata.name", "none"),
		Transform: func(obj any) (any, error) {
			obj.(*corev1.ConfigMap).Data = map[string]string{"seen": "yes"}
			return obj, nil
		},
	}}})
	require.NoError(t, w.GetFieldIndexer().IndexField(t.Context(), &corev1.ConfigMap{}, "seen", func(object client.Object) []string {
		return []string{object.(*corev1.ConfigMap).Data["seen"]}
	}))
	w.start()
	later := w.user.Bound()
	w.create(later, "unselected")
	w.create(later, "one")
	require.NoError(t, w.set.Add(later))
	seen := client.MatchingFields{"seen": "yes"}
	w.awaitNames([]client.ListOption{seen}, w.a+"/one", w.b+"/one", later+"/one")
	w.awaitNames([]client.ListOption{seen, client.InNamespace(later)}, later+"/one")
}

func TestOwns(t *testing.T) {
	w := newWorld(t, cache.Options{}, &corev1.ConfigMap{})
	require.NoError(t, ctrl.NewControllerManagedBy(w).For(&corev1.ConfigMap{}).Owns(&corev1.Secret{}).Complete(
		reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
			var owner corev1.ConfigMap
			if err := w.GetClient().Get(ctx, request.NamespacedName, &owner); err != nil {
				assert.ErrorAs(t, err, new(*informers.UnavailableError), "a withdrawal is no deletion")
				return reconcile.Result{}, err
			}
			secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: owner.Namespace, Name: owner.Name}}
			_, err := controllerutil.CreateOrUpdate(ctx, w.GetClient(), secret, func() error { return ctrl.SetControllerReference(&owner, secret, w.GetScheme()) })
			return reconcile.Result{}, err
		})))
	w.start()
	awaitSecret := func(namespace string) (secret *corev1.Secret) {
		secret = &corev1.Secret{}
		testbed.Eventually(t, func(c *assert.CollectT) { assert.NoError(c, w.admin.Get(t.Context(), one(namespace), secret)) })
		return secret
	}
	first := awaitSecret(w.a)
	require.NoError(t, w.admin.Delete(t.Context(), first))
	assert.NotEqual(t, first.UID, awaitSecret(w.a).UID)

	w.user.GrantRules(w.b, testbed.Rule("", "secrets", "list,watch,create"))
	awaitSecret(w.b)
	w.set.Remove(w.a)
	assert.ErrorAs(t, w.GetClient().Create(t.Context(), &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: w.a, Name: "two"}}), new(*informers.FencedError))
}

func TestRemoveInformer(t *testing.T) {
	w := newWorld(t, cache.Options{})
	c := w.start()
	w.awaitNames(nil, w.a+"/one", w.b+"/one")
	require.NoError(t, c.RemoveInformer(t.Context(), &corev1.ConfigMap{}))
	testbed.Eventually(t, func(c *assert.CollectT) { assert.Zero(c, w.scope.Status().Watches) })
	w.create(w.a, "two")
	w.awaitNames(nil, w.a+"/one", w.a+"/two", w.b+"/one")
}

func TestClusterScopedKind(t *testing.T) {
	w := newWorld(t, cache.Options{})
	c, key := w.start(), client.ObjectKey{Name: w.a}
	assert.ErrorAs(t, c.Get(t.Context(), key, &corev1.Namespace{}), new(*informers.UnavailableError))
	w.user.GrantRules("", testbed.Rule("", "namespaces", "list,watch"))
	testbed.Eventually(t, func(collect *assert.CollectT) { assert.NoError(collect, c.Get(t.Context(), key, &corev1.Namespace{})) })
}

func TestRequiredClusterScopedKindThatIsDeniedFailsReadinessAndNotTheManager(t *testing.T) {
	w := newWorld(t, cache.Options{}, &corev1.Node{})
	assert.ErrorAs(t, w.start().List(t.Context(), &corev1.NodeList{}), new(*informers.UnavailableError))
	assert.ErrorContains(t, w.scope.Ready(nil), "ClusterRoleBinding")
}

func TestTenantsOwnNamespaceObject(t *testing.T) {
	w := newTenants(t)
	w.user.GrantRules(w.a, testbed.Rule("", "namespaces", "get"))
	var options ctrl.Options
	options.Client.Cache = &client.CacheOptions{DisableFor: []client.Object{&corev1.Namespace{}}}
	w.manage(w.set, informers.ScopeOptions{}, options)
	c := w.start()

	var namespace corev1.Namespace
	require.NoError(t, w.GetClient().Get(t.Context(), client.ObjectKey{Name: w.a}, &namespace))
	assert.Equal(t, w.a, namespace.Labels[corev1.LabelMetadataName])
	assert.True(t, apierrors.IsForbidden(w.GetClient().Get(t.Context(), client.ObjectKey{Name: w.b}, &namespace)))
	assert.Empty(t, w.user.Requests("/namespaces?"))

	err := c.Get(t.Context(), client.ObjectKey{Name: w.a}, &namespace)
	assert.ErrorAs(t, err, new(*informers.UnavailableError))
	assert.ErrorContains(t, err, "DisableFor", "whoever has not set it is told")
}

// interruption is a list option that acts in the middle of a read.
type interruption func()

func (i interruption) ApplyToList(options *client.ListOptions) {
	options.LabelSelector = interrupting{labels.Everything(), i}
}

type interrupting struct {
	labels.Selector
	act interruption
}

func (i interrupting) Matches(labels.Labels) bool {
	i.act()
	return true
}

func TestReadThatStraddlesAWithdrawalFails(t *testing.T) {
	w := newWorld(t, cache.Options{})
	c := w.start()
	w.awaitNames(nil, w.a+"/one", w.b+"/one")
	err := c.List(t.Context(), &corev1.ConfigMapList{}, client.InNamespace(w.a), interruption(func() { w.set.Remove(w.a) }))
	assert.ErrorAs(t, err, new(*informers.UnavailableError))
}

func TestOptionsThatCompeteWithTheScope(t *testing.T) {
	scope, err := informers.NewScope(t.Context(), nil, namespaces.Static("a"), informers.ScopeOptions{})
	require.NoError(t, err)
	some := map[string]cache.Config{"a": {}}
	for want, options := range map[string]cache.Options{
		"DefaultNamespaces would replace": {DefaultNamespaces: some},
		"DefaultNamespaces: .*a,b":        {DefaultNamespaces: map[string]cache.Config{cache.AllNamespaces: {}, "a,b": {}}},
		"Namespaces of Secret: .*team-":   fixedAt(&corev1.Secret{}, "team-*"),
		"two entries":                     {ByObject: map[client.Object]cache.ByObject{&corev1.Pod{}: {Namespaces: some}, &corev1.Pod{}: {Namespaces: some}}},
		"NewInformer.*leave it unset":     {NewInformer: toolscache.NewSharedIndexInformer},
	} {
		_, err := ctrlcache.New(scope)(&rest.Config{}, options)
		require.Error(t, err, want)
		assert.Regexp(t, want, err.Error())
	}
}

package ctrlcache_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	toolscache "k8s.io/client-go/tools/cache"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/nsinformer/nsinformer/informers"
	"github.com/nsinformer/nsinformer/informers/ctrlcache"
	"github.com/nsinformer/nsinformer/internal/dev/testbed"
	"github.com/nsinformer/nsinformer/namespaces"
)

func fixedAt(object client.Object, names ...string) cache.Options {
	configs := map[string]cache.Config{}
	for _, name := range names {
		configs[name] = cache.Config{}
	}
	return cache.Options{ByObject: map[client.Object]cache.ByObject{object: {Namespaces: configs}}}
}

func secret(namespace, name string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
}

// newHome returns a namespace that has a Secret "one", and in which the user has the given verbs on Secrets and no other right.
func (w *world) newHome(verbs string) string {
	home := w.user.Unbound()
	w.user.GrantRules(home, testbed.Rule("", "secrets", verbs))
	require.NoError(w, w.admin.Create(w.Context(), secret(home, "one")))
	return home
}

// assertUnavailable checks each way to read Secrets in a namespace.
func (w *world) assertUnavailable(namespace, why string) {
	w.Helper()
	c := w.GetCache()
	for _, err := range []error{
		c.Get(w.Context(), one(namespace), &corev1.Secret{}),
		c.List(w.Context(), &corev1.SecretList{}, client.InNamespace(namespace)),
		c.List(w.Context(), &corev1.SecretList{}, client.InNamespace(namespace), client.MatchingFields{"name": "one"}),
	} {
		assert.ErrorAs(w, err, new(*informers.UnavailableError))
		assert.ErrorContains(w, err, why)
	}
}

func (w *world) indexSecrets() {
	require.NoError(w, w.GetFieldIndexer().IndexField(w.Context(), &corev1.Secret{}, "name", func(o client.Object) []string { return []string{o.GetName()} }))
}

func TestKindOnlyAtHome(t *testing.T) {
	for name, options := range map[string]func(home string) cache.Options{
		"Namespaces": func(home string) cache.Options { return fixedAt(&corev1.Secret{}, home) },
		"field selector": func(home string) cache.Options {
			return cache.Options{ByObject: map[client.Object]cache.ByObject{&corev1.Secret{}: {Field: fields.OneTermEqualSelector("metadata.namespace", home)}}}
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newTenants(t)
			home := w.newHome("list,watch")
			w.manage(w.set, informers.ScopeOptions{}, ctrl.Options{Cache: options(home)}, &corev1.ConfigMap{}, &corev1.Secret{})
			w.indexSecrets()
			c := w.start()
			w.awaitNames(nil, w.a+"/one", w.b+"/one")

			require.NoError(t, c.Get(t.Context(), one(home), &corev1.Secret{}))
			assert.True(t, apierrors.IsNotFound(c.Get(t.Context(), client.ObjectKey{Namespace: home, Name: "none"}, &corev1.Secret{})))
			var list corev1.SecretList
			require.NoError(t, c.List(t.Context(), &list, client.MatchingFields{"name": "one"}))
			assert.Len(t, list.Items, 1)
			w.assertUnavailable(w.a, home)

			assert.Equal(t, informers.ReasonWatching, w.scope.NamespaceStatus(w.b).Reason, "b denies Secrets")
			assert.NoError(t, w.scope.Ready(nil))
			assert.Equal(t, w.user.Requests("/secrets"), w.user.Requests(home+"/secrets"))
			assert.Empty(t, w.user.Requests(home+"/configmaps"))
			assert.NoError(t, w.GetClient().Create(t.Context(), secret(w.a, "uncached")))
		})
	}
}

func TestKindAtHomeAndInTheTenants(t *testing.T) {
	for name, options := range map[string]func(map[string]cache.Config) cache.Options{
		"ByObject": func(configs map[string]cache.Config) cache.Options {
			return cache.Options{ByObject: map[client.Object]cache.ByObject{&corev1.ConfigMap{}: {Namespaces: configs}}}
		},
		"DefaultNamespaces": func(configs map[string]cache.Config) cache.Options { return cache.Options{DefaultNamespaces: configs} },
	} {
		t.Run(name, func(t *testing.T) {
			w := newTenants(t)
			home := w.user.Bound()
			w.create(home, "one")
			w.create(home, "two")
			w.create(w.a, "two")
			named := func(name string) cache.Config {
				return cache.Config{LabelSelector: labels.SelectorFromSet(labels.Set{"name": name})}
			}
			require.NoError(t, w.set.Add(home))
			w.manage(w.set, informers.ScopeOptions{}, ctrl.Options{
				Cache: options(map[string]cache.Config{cache.AllNamespaces: named("one"), home: named("two")}),
			}, &corev1.ConfigMap{})
			w.start()
			w.awaitNames(nil, w.a+"/one", w.b+"/one", home+"/two")
			assert.Empty(t, w.user.Requests(home+"/configmaps", "name%3Done"), "home is watched once, although it is a tenant too")
			assert.Empty(t, w.user.Requests("/api/v1/configmaps"))
			assert.NoError(t, w.scope.Sweep(t.Context(), corev1.Resource("configmaps"), func(context.Context) error { return nil }))

			w.set.Remove(w.a, w.b)
			w.awaitNames(nil, home+"/two")
			assert.ErrorAs(t, w.GetCache().List(t.Context(), &corev1.ConfigMapList{}, client.InNamespace(w.a)), new(*informers.UnavailableError))
			assert.NoError(t, w.scope.Ready(nil), "home is the only tenant, and the scope has nothing to load there")

			w.set.Remove(home)
			w.create(w.b, "two")
			require.NoError(t, w.set.Add(w.b))
			w.awaitNames(nil, w.b+"/one", home+"/two")
			w.awaitNames([]client.ListOption{client.InNamespace(home)}, home+"/two")
		})
	}
}

func TestFixedNamespaceInAClusterWideScope(t *testing.T) {
	w := newTenants(t)
	home := w.newHome("list,watch")
	w.manage(namespaces.All(), informers.ScopeOptions{}, ctrl.Options{Cache: fixedAt(&corev1.Secret{}, home)})
	assert.NoError(t, w.start().Get(t.Context(), one(home), &corev1.Secret{}))
	assert.Empty(t, w.user.Requests("/api/v1/secrets"))
}

func TestFixedNamespaceThatIsDeniedStopsNoTenant(t *testing.T) {
	for name, required := range map[string][]client.Object{"optional": nil, "required": {&corev1.Secret{}}} {
		t.Run(name, func(t *testing.T) {
			w := newTenants(t)
			home := w.newHome("create")
			w.set.Remove(w.b)
			w.manage(w.set, informers.ScopeOptions{}, ctrl.Options{Cache: fixedAt(&corev1.Secret{}, home, cache.AllNamespaces)}, required...)
			w.indexSecrets()
			c := w.start()
			w.awaitNames(nil, w.a+"/one")
			assert.Equal(t, informers.ReasonWatching, w.scope.NamespaceStatus(w.a).Reason)
			assert.NoError(t, c.List(t.Context(), &corev1.SecretList{}, client.InNamespace(w.a)))
			assert.NoError(t, w.GetClient().Create(t.Context(), secret(w.a, "one")))

			fix := "give namespace " + home + " a RoleBinding"
			w.assertUnavailable(home, fix)
			assert.ErrorAs(t, c.List(t.Context(), &corev1.SecretList{}), new(*informers.UnavailableError))
			assert.ErrorContains(t, w.GetClient().Create(t.Context(), secret(home, "two")), "cannot see")
			assert.ErrorContains(t, w.scope.Sweep(t.Context(), corev1.Resource("secrets"), func(context.Context) error { return nil }), home)
			require.Len(t, w.scope.Status().Problems, 1)
			assert.Contains(t, w.scope.Status().Problems[0], fix)
			assert.Equal(t, required != nil, w.scope.Ready(nil) != nil)

			w.user.GrantRules(home, testbed.Rule("", "secrets", "list,watch"))
			testbed.Eventually(t, func(c *assert.CollectT) { assert.Empty(c, w.scope.Status().Problems) })
			assert.NoError(t, c.Get(t.Context(), one(home), &corev1.Secret{}))
			assert.NoError(t, w.GetClient().Create(t.Context(), secret(home, "two")))
			assert.NoError(t, w.scope.Ready(nil))
		})
	}
}

func TestFixedNamespaceIsWithdrawnWhenItIsRevoked(t *testing.T) {
	for _, clusterWide := range []bool{false, true} {
		t.Run(fmt.Sprint("cluster-wide=", clusterWide), func(t *testing.T) {
			w := newTenants(t)
			home, source := w.newHome("create"), namespaces.Source(w.set)
			if clusterWide {
				source = namespaces.All()
			}
			read := testbed.Rule("", "secrets", "list,watch")
			binding := w.user.GrantRules(home, read)
			require.NoError(t, w.admin.Create(t.Context(), secret(home, "doomed")))
			// Without polling, only the event can prompt a check.
			w.manage(source, informers.ScopeOptions{PollQPS: -1, DenialGrace: 100 * time.Millisecond}, ctrl.Options{Cache: fixedAt(&corev1.Secret{}, home)})
			w.indexSecrets()
			informer, err := w.start().GetInformer(t.Context(), &corev1.Secret{})
			require.NoError(t, err)
			deleted := make(chan string, 10)
			_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{DeleteFunc: func(object any) {
				key, _ := toolscache.DeletionHandlingMetaNamespaceKeyFunc(object)
				deleted <- key
			}})
			require.NoError(t, err)

			w.user.RevokeRules(home, binding, read)
			require.NoError(t, w.admin.Create(t.Context(), secret(home, "prompt")))
			testbed.Eventually(t, func(c *assert.CollectT) {
				assert.ErrorAs(c, w.GetCache().Get(t.Context(), one(home), &corev1.Secret{}), new(*informers.UnavailableError))
			})
			w.assertUnavailable(home, "give namespace "+home+" a RoleBinding")
			assert.ErrorContains(t, w.GetClient().Create(t.Context(), secret(home, "two")), "cannot see")
			assert.Empty(t, deleted, "a withdrawal is not a deletion")

			require.NoError(t, w.admin.Delete(t.Context(), secret(home, "doomed")))
			w.user.GrantRules(home, read)
			testbed.Eventually(t, func(c *assert.CollectT) {
				assert.Len(c, deleted, 1)
				assert.Empty(c, w.scope.Status().Problems)
			})
			assert.Equal(t, home+"/doomed", <-deleted)
			assert.NoError(t, w.GetCache().Get(t.Context(), one(home), &corev1.Secret{}))
			assert.NoError(t, w.GetClient().Create(t.Context(), secret(home, "two")))
		})
	}
}

func TestControllerOfAKindAtHomeWorksWhateverBecomesOfThatNamespace(t *testing.T) {
	for name, become := range map[string]func(w *world, home string){
		"never wanted": func(*world, string) {},
		"parked": func(w *world, home string) {
			require.NoError(w, w.set.Add(home))
			w.awaitState(home, informers.StateParked)
		},
		"withdrawn": func(w *world, home string) {
			w.user.Grant(home)
			require.NoError(w, w.set.Add(home))
			w.awaitState(home, informers.StateActive)
			w.set.Remove(home)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newTenants(t)
			home := w.newHome("list,watch,update")
			w.manage(w.set, informers.ScopeOptions{}, ctrl.Options{Cache: fixedAt(&corev1.Secret{}, home)}, &corev1.ConfigMap{})
			require.NoError(t, ctrl.NewControllerManagedBy(w).For(&corev1.Secret{}).Complete(ctrlcache.Reconciler(w.scope,
				reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
					var seen corev1.Secret
					if err := w.GetClient().Get(ctx, request.NamespacedName, &seen); err != nil {
						return reconcile.Result{}, err
					}
					seen.Labels = map[string]string{"seen": "yes"}
					return reconcile.Result{}, w.GetClient().Update(ctx, &seen)
				}))))
			w.start()
			w.awaitNames(nil, w.a+"/one", w.b+"/one")
			become(w, home)

			later := secret(home, "later")
			require.NoError(t, w.admin.Create(t.Context(), later))
			testbed.Eventually(t, func(c *assert.CollectT) {
				require.NoError(c, w.admin.Get(t.Context(), client.ObjectKeyFromObject(later), later))
				assert.Equal(c, "yes", later.Labels["seen"])
			})
			if name != "never wanted" {
				other := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: home, Name: "one"}}
				assert.ErrorAs(t, w.GetClient().Create(t.Context(), other), new(*informers.FencedError), "other kinds are fenced as ever")
			}
		})
	}
}

func TestKindThatASecondCacheFollowsInTheScopeStaysFencedAtHome(t *testing.T) {
	w := newTenants(t)
	w.manage(w.set, informers.ScopeOptions{}, ctrl.Options{Cache: fixedAt(&corev1.Secret{}, w.a)})
	second, err := ctrlcache.New(w.scope)(w.GetConfig(), cache.Options{})
	require.NoError(t, err)
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() { assert.NoError(t, second.Start(t.Context())) })
	require.True(t, second.WaitForCacheSync(t.Context()))
	require.NoError(t, w.start().List(t.Context(), &corev1.SecretList{}))
	require.NoError(t, second.List(t.Context(), &corev1.SecretList{}, client.InNamespace(w.a)))
	w.set.Remove(w.a)
	assert.ErrorAs(t, w.GetClient().Create(t.Context(), secret(w.a, "one")), new(*informers.FencedError))
}

func TestRemoveInformerWithFixedNamespaces(t *testing.T) {
	w := newTenants(t)
	w.set.Remove(w.a)
	w.manage(w.set, informers.ScopeOptions{}, ctrl.Options{Cache: fixedAt(&corev1.ConfigMap{}, w.a, cache.AllNamespaces)})
	c := w.start()
	w.awaitNames(nil, w.a+"/one", w.b+"/one")
	require.NoError(t, c.RemoveInformer(t.Context(), &corev1.ConfigMap{}))
	testbed.Eventually(t, func(c *assert.CollectT) { assert.Zero(c, w.scope.Status().Watches) })
	w.create(w.a, "two")
	w.awaitNames(nil, w.a+"/one", w.a+"/two", w.b+"/one")
}

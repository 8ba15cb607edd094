package ctrlcache_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/nsinformer/nsinformer/informers"
	"github.com/nsinformer/nsinformer/informers/ctrlcache"
	"github.com/nsinformer/nsinformer/internal/dev/testbed"
)

// Namespaces without a ConfigMap sleep.
var onDemand = informers.ScopeOptions{OnDemand: []schema.GroupVersionResource{corev1.SchemeGroupVersion.WithResource("configmaps")}}

func TestOwnsOnDemand(t *testing.T) {
	for name, required := range map[string][]client.Object{
		"both optional": nil, "child optional": {&corev1.ConfigMap{}}, "both required": {&corev1.ConfigMap{}, &corev1.Secret{}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newTenants(t)
			childRights := testbed.Rule("", "secrets", "list,watch,create")
			empty, adopting, denying := w.user.Bound(), w.user.Bound(), w.user.Bound()
			w.user.GrantRules(empty, childRights)
			w.user.GrantRules(adopting, childRights)
			require.NoError(t, w.admin.Create(t.Context(), secret(adopting, "one")))
			w.set.Remove(w.a, w.b)
			require.NoError(t, w.set.Add(empty, adopting, denying))

			w.manage(w.set, onDemand, ctrl.Options{}, required...)
			require.NoError(t, ctrl.NewControllerManagedBy(w).For(&corev1.ConfigMap{}).Owns(&corev1.Secret{}).Complete(ctrlcache.Reconciler(w.scope,
				reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
					var owner corev1.ConfigMap
					if err := w.GetClient().Get(ctx, request.NamespacedName, &owner); err != nil {
						return reconcile.Result{}, err
					}
					child := secret(owner.Namespace, owner.Name)
					err := w.GetClient().Get(ctx, request.NamespacedName, child)
					if err == nil || client.IgnoreNotFound(err) != nil {
						return reconcile.Result{}, err
					}
					assert.NoError(t, controllerutil.SetControllerReference(&owner, child, w.GetScheme()))
					return reconcile.Result{}, w.GetClient().Create(ctx, child)
				}))))
			w.start()
			testbed.Eventually(t, func(c *assert.CollectT) {
				assert.Equal(c, 2, w.scope.Status().Informers)
				assert.NoError(c, w.scope.Ready(nil))
				assert.EqualValues(c, 3, w.scope.Status().Watches, "one trigger in each")
			})
			assert.Empty(t, w.user.Requests("/secrets"))

			awaitChild := func(namespace string) *corev1.Secret {
				child := &corev1.Secret{}
				testbed.Eventually(t, func(c *assert.CollectT) { assert.NoError(c, w.admin.Get(t.Context(), one(namespace), child)) })
				return child
			}
			for _, namespace := range []string{denying, adopting, empty} {
				w.create(namespace, "one")
			}
			first := awaitChild(empty)
			require.NoError(t, w.admin.Delete(t.Context(), first))
			assert.NotEqual(t, first.UID, awaitChild(empty).UID)

			want := informers.ReasonPartial
			if len(required) == 2 {
				want = informers.ReasonDenied
			}
			testbed.Eventually(t, func(c *assert.CollectT) { assert.Equal(c, want, w.scope.NamespaceStatus(denying).Reason) })
			w.user.GrantRules(denying, childRights)
			awaitChild(denying)
			assert.True(t, w.scope.Active(adopting))
			assert.Empty(t, w.user.Requests("POST", adopting+"/secrets"), "the child that was there was never called missing")
		})
	}
}

func TestFixedNamespaceNeitherSleepsNorWakes(t *testing.T) {
	w := newTenants(t)
	home, asleep := w.newHome("list,watch"), w.newHome("list,watch")
	w.user.Grant(home)
	w.user.Grant(asleep)
	require.NoError(t, w.set.Add(home, asleep))
	w.manage(w.set, onDemand, ctrl.Options{Cache: fixedAt(&corev1.Secret{}, home, cache.AllNamespaces)})
	c := w.start()
	w.awaitNames(nil, w.a+"/one", w.b+"/one")
	w.awaitState(home, informers.StateSleeping)

	var metadata metav1.PartialObjectMetadataList
	metadata.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("SecretList"))
	require.NoError(t, c.List(t.Context(), &metadata, client.InNamespace(home)))
	assert.Len(t, metadata.Items, 1)
	require.NoError(t, c.Get(t.Context(), one(home), &corev1.Secret{}))
	assert.Equal(t, informers.StateSleeping, w.scope.NamespaceStatus(home).State)

	w.awaitState(asleep, informers.StateSleeping)
	assert.ErrorAs(t, c.Get(t.Context(), one(asleep), &corev1.Secret{}), new(*informers.UnavailableError))
	testbed.Eventually(t, func(collect *assert.CollectT) {
		assert.NoError(collect, c.Get(t.Context(), one(asleep), &corev1.Secret{}))
	})
}

package informers_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/nsinformer/nsinformer/informers"
	"github.com/nsinformer/nsinformer/internal/dev/testbed"
	"github.com/nsinformer/nsinformer/namespaces"
)

func TestNamespaceThatIsCreatedAgainUnwantedIsNoLongerGone(t *testing.T) {
	t.Parallel()
	for name, build := range map[string]func(*rest.Config, string, namespaces.Filter) namespaces.Source{
		"Discover": func(config *rest.Config, _ string, filter namespaces.Filter) namespaces.Source {
			return namespaces.Discover(config, filter)
		},
		"Select": func(config *rest.Config, name string, filter namespaces.Filter) namespaces.Source {
			return namespaces.Select(config, namespaces.Static(name), filter)
		},
		"a combination": func(config *rest.Config, name string, filter namespaces.Filter) namespaces.Source {
			return namespaces.Intersect(namespaces.Static(name), namespaces.Discover(config, filter))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			user, ctx, tenant := newUser(t), t.Context(), testbed.Name("again")
			user.GrantRules("", testbed.Rule("", "namespaces", "get,list,watch"))
			admin, label := user.Plane.Admin.CoreV1().Namespaces(), labels.Set{"tenant": tenant}
			_, err := admin.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: tenant, Labels: label}}, metav1.CreateOptions{})
			require.NoError(t, err)
			user.Grant(tenant)
			config := user.Config()
			scope := newScope(t, config, build(config, tenant, namespaces.Filter{Selector: label.AsSelector()}), informers.ScopeOptions{})
			client := kubernetes.NewForConfigOrDie(config)
			informer := informers.NewSharedInformerFactory(scope, client, 0).Core().V1().ConfigMaps()
			run(t, informer.Informer())
			awaitReason(t, scope, tenant, informers.StateActive, informers.ReasonWatching)

			// No namespace controller runs, so the bindings outlive the Namespace.
			require.NoError(t, admin.Delete(ctx, tenant, metav1.DeleteOptions{}))
			terminating, err := admin.Get(ctx, tenant, metav1.GetOptions{})
			require.NoError(t, err)
			terminating.Spec.Finalizers = nil
			_, err = admin.Finalize(ctx, terminating, metav1.UpdateOptions{})
			require.NoError(t, err)
			awaitReason(t, scope, tenant, informers.StateRemoved, informers.ReasonDeleted)
			_, err = informer.Lister().ConfigMaps(tenant).Get("one")
			require.True(t, apierrors.IsNotFound(err), "%v", err)

			require.NoError(t, user.Plane.CreateNamespace(ctx, tenant))
			awaitReason(t, scope, tenant, informers.StateRemoved, informers.ReasonNotWanted)
			testbed.Eventually(t, func(c *assert.CollectT) {
				_, err := client.CoreV1().ConfigMaps(tenant).Create(ctx, configMap(tenant, "one", "1"), metav1.CreateOptions{})
				assert.NoError(c, err, "it is like a namespace that was never wanted")
			})
			_, err = informer.Lister().ConfigMaps(tenant).Get("one")
			assert.ErrorAs(t, err, new(*informers.UnavailableError))
		})
	}
}

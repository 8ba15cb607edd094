package foreign

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
	"sigs.k8s.io/gateway-api/pkg/client/clientset/versioned"
	"sigs.k8s.io/gateway-api/pkg/client/clientset/versioned/fake"
	"sigs.k8s.io/gateway-api/pkg/client/informers/externalversions"

	"github.com/nsinformer/nsinformer/informers"
	"github.com/nsinformer/nsinformer/internal/dev/testbed"
	"github.com/nsinformer/nsinformer/namespaces"
)

func TestMain(m *testing.M) { testbed.Main(m) }

func named(namespace string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: "web", Labels: map[string]string{"app": "web"}}
}

func TestFakeClientset(t *testing.T) {
	client := fake.NewSimpleClientset(&gatewayv1.HTTPRoute{ObjectMeta: named("a")}, &gatewayv1.HTTPRoute{ObjectMeta: named("b")},
		&gatewayv1.HTTPRoute{ObjectMeta: metav1.ObjectMeta{Namespace: "a", Name: "unselected"}}, &gatewayv1.GatewayClass{ObjectMeta: named("")})
	scope, err := informers.NewScope(t.Context(), nil, namespaces.Static("a"), informers.ScopeOptions{})
	require.NoError(t, err)
	factory := externalversions.NewSharedInformerFactoryWithOptions(client, 0,
		externalversions.WithTweakListOptions(func(options *metav1.ListOptions) { options.LabelSelector = "app=web" }))
	require.NoError(t, informers.Adopt(scope, factory, &gatewayv1.HTTPRoute{}, &gatewayv1.GatewayClass{}))
	factory.Start(t.Context().Done())
	t.Cleanup(factory.Shutdown)
	factory.WaitForCacheSync(t.Context().Done())

	routes, err := factory.Gateway().V1().HTTPRoutes().Lister().List(labels.Everything())
	require.NoError(t, err)
	assert.Equal(t, []*gatewayv1.HTTPRoute{{ObjectMeta: named("a")}}, routes)
	_, err = factory.Gateway().V1().GatewayClasses().Lister().Get("web")
	assert.NoError(t, err)
}

func TestNamespacesAppearWholeAcrossTypedDynamicAndCRD(t *testing.T) {
	const additions = 50
	plane, ctx := testbed.Shared(t), t.Context()
	module, err := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", "sigs.k8s.io/gateway-api").Output()
	require.NoError(t, err)
	_, err = envtest.InstallCRDs(plane.AdminConfig(), envtest.CRDInstallOptions{ErrorIfPathMissing: true, Paths: []string{
		filepath.Join(strings.TrimSpace(string(module)), "config/crd/standard/gateway.networking.k8s.io_httproutes.yaml"),
	}})
	require.NoError(t, err)
	user := testbed.NewUser(t, plane, testbed.Rule("", "configmaps,secrets", "list,watch"), testbed.Rule(gatewayv1.GroupName, "httproutes", "list,watch"))

	partial := user.Unbound()
	user.GrantRules(partial, testbed.Rule("", "configmaps,secrets", "list,watch"))
	// A kind that no namespace grants would not sync, so one grants all.
	set, config := namespaces.NewSet(partial, user.Bound()), user.Config()
	scope, err := informers.NewScope(ctx, config, set, informers.ScopeOptions{})
	require.NoError(t, err)
	typed := informers.NewSharedInformerFactory(scope, kubernetes.NewForConfigOrDie(config), 0)
	untyped := informers.NewDynamicSharedInformerFactory(scope, dynamic.NewForConfigOrDie(config), 0)
	gateway := externalversions.NewSharedInformerFactory(versioned.NewForConfigOrDie(config), 0)
	require.NoError(t, informers.Adopt(scope, gateway, &gatewayv1.HTTPRoute{}))
	awaitWhole := testbed.ExpectWhole(t,
		typed.Core().V1().ConfigMaps().Informer(),
		untyped.ForResource(corev1.SchemeGroupVersion.WithResource("secrets")).Informer(),
		gateway.Gateway().V1().HTTPRoutes().Informer(),
	)
	typed.Start(ctx.Done())
	untyped.Start(ctx.Done())
	gateway.Start(ctx.Done())
	gateway.WaitForCacheSync(ctx.Done())
	assert.Equal(t, "denied: list on httproutes.gateway.networking.k8s.io", scope.NamespaceStatus(partial).Message)

	admin, create := versioned.NewForConfigOrDie(plane.AdminConfig()), metav1.CreateOptions{}
	var names []string
	for range additions {
		namespace := user.Bound()
		_, err := plane.Admin.CoreV1().ConfigMaps(namespace).Create(ctx, &corev1.ConfigMap{ObjectMeta: named(namespace)}, create)
		require.NoError(t, err)
		_, err = plane.Admin.CoreV1().Secrets(namespace).Create(ctx, &corev1.Secret{ObjectMeta: named(namespace)}, create)
		require.NoError(t, err)
		_, err = admin.GatewayV1().HTTPRoutes(namespace).Create(ctx, &gatewayv1.HTTPRoute{ObjectMeta: named(namespace)}, create)
		require.NoError(t, err)
		names = append(names, namespace)
	}
	for _, namespace := range names {
		require.NoError(t, set.Add(namespace))
	}
	awaitWhole(additions)
	assert.Equal(t, user.Requests("httproutes"), user.Requests("/namespaces/", "/httproutes"), "nothing at cluster scope")
}

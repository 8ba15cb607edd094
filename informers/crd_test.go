package informers_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"

	"github.com/nsinformer/nsinformer/informers"
	"github.com/nsinformer/nsinformer/internal/dev/testbed"
)

// widgets is a custom resource of one test's own.
type widgets struct {
	*trial
	resource schema.GroupVersionResource
	admin    dynamic.Interface
}

var definitions = schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}

func newWidgets(t *testing.T) widgets {
	tr := newTrial(t, testbed.Shared(t)).start()
	group := tr.user.Name + ".example.com"
	for _, namespace := range tr.tenants {
		tr.user.GrantRules(namespace, testbed.Rule(group, "widgets", "list,watch"))
	}
	return widgets{tr, schema.GroupVersionResource{Group: group, Version: "v1", Resource: "widgets"}, dynamic.NewForConfigOrDie(tr.user.Plane.AdminConfig())}
}

func (w widgets) create(resource schema.GroupVersionResource, namespace, json string) {
	object := &unstructured.Unstructured{}
	require.NoError(w, object.UnmarshalJSON([]byte(strings.ReplaceAll(json, "GROUP", w.resource.Group))))
	testbed.Eventually(w, func(c *assert.CollectT) { // a new resource takes a moment to be served
		_, err := w.admin.Resource(resource).Namespace(namespace).Create(w.Context(), object, metav1.CreateOptions{})
		assert.NoError(c, err)
	})
}

func (w widgets) install(scope, namespace string) {
	w.create(definitions, "", `{"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": "widgets.GROUP"},
		"spec": {"group": "GROUP", "scope": "`+scope+`", "names": {"kind": "Widget", "plural": "widgets"},
		"versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object"}}}]}}`)
	w.create(w.resource, namespace, `{"apiVersion": "GROUP/v1", "kind": "Widget", "metadata": {"name": "one"}}`)
}

func (w widgets) follow(optional bool) cache.SharedIndexInformer {
	informer := informers.NewDynamicSharedInformerFactory(w.scope, dynamic.NewForConfigOrDie(w.config), 0).ForResource(w.resource).Informer()
	if optional {
		require.NoError(w, w.scope.Optional(informer))
	}
	run(w, informer)
	return informer
}

func TestCRDInstalledLateThenDeleted(t *testing.T) {
	t.Parallel()
	for name, optional := range map[string]bool{"required": false, "optional": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWidgets(t)
			a, informer := w.tenants[0], w.follow(optional)
			events := watchEvents(t, informer)
			awaitAdvice := func() {
				testbed.Eventually(t, func(c *assert.CollectT) { assert.Contains(c, w.scope.NamespaceStatus(a).Fix, "install the CRD") })
			}
			awaitAdvice()
			if optional {
				awaitSync(t, informer)
			}
			assert.Equal(t, optional, informer.HasSynced())

			w.install("Namespaced", a)
			awaitKeys(t, informer, a+"/one")
			testbed.Eventually(t, func(c *assert.CollectT) { assert.Len(c, events.all(), 1) })
			require.NoError(t, w.admin.Resource(definitions).Delete(t.Context(), "widgets."+w.resource.Group, metav1.DeleteOptions{}))
			awaitKeys(t, informer)
			awaitAdvice()
			assert.Equal(t, []string{"delete " + a + "/one="}, events.all()[1:])

			w.install("Namespaced", a)
			awaitKeys(t, informer, a+"/one")
			w.converges()
		})
	}
}

func TestDiscoveryFindsAClusterScopedCRD(t *testing.T) {
	t.Parallel()
	w := newWidgets(t)
	w.user.GrantRules("", testbed.Rule(w.resource.Group, "widgets", "list,watch"))
	informer := w.follow(false)
	w.install("Cluster", "")
	awaitKeys(t, informer, "one")
	assert.Empty(t, w.user.Requests("/namespaces/", "/widgets"))
	w.converges()
}

package informers_test

import (
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/nsinformer/nsinformer/informers"
	"github.com/nsinformer/nsinformer/internal/dev/controlplane"
	"github.com/nsinformer/nsinformer/internal/dev/testbed"
	"github.com/nsinformer/nsinformer/namespaces"
)

const cleanUp = "example.com/clean-up"

// A tenancy is one namespace with a finalized object, and a controller that is bound there.
type tenancy struct {
	*testing.T
	user      *testbed.User
	admin     kubernetes.Interface
	client    kubernetes.Interface
	namespace string
	set       *namespaces.Set
	report    func(namespaces.Change)
	scope     *informers.Scope
}

func newTenancy(t *testing.T, plane *controlplane.Plane, held bool) *tenancy {
	user := testbed.NewUser(t, plane, testbed.Rule("", "configmaps", "list,watch,patch"), testbed.Rule("", "namespaces", "get"),
		testbed.Rule("rbac.authorization.k8s.io", "rolebindings", "get,list,watch,patch"))
	n, config := &tenancy{T: t, user: user, admin: plane.Admin, namespace: user.Bound()}, user.Config()
	object := configMap(n.namespace, "one", "1")
	object.Finalizers = []string{cleanUp}
	_, err := n.admin.CoreV1().ConfigMaps(n.namespace).Create(t.Context(), object, metav1.CreateOptions{})
	require.NoError(t, err)

	n.set = namespaces.NewSet(n.namespace)
	n.scope = newScope(t, config, tap{n.set, &n.report}, informers.ScopeOptions{})
	n.client = kubernetes.NewForConfigOrDie(config)
	informer := informers.NewSharedInformerFactory(n.scope, n.client, 0).Core().V1().ConfigMaps().Informer()
	run(t, informer)
	awaitKeys(t, informer, n.namespace+"/one")
	if held {
		var wg sync.WaitGroup
		wg.Go(func() { assert.NoError(t, n.scope.HoldBinding(t.Context(), user.Name, cleanUp)) })
		t.Cleanup(wg.Wait)
		n.awaitFinalizers(informers.HoldFinalizer)
	}
	return n
}

func (n *tenancy) awaitFinalizers(want ...string) {
	testbed.Eventually(n, func(c *assert.CollectT) {
		binding, err := n.admin.RbacV1().RoleBindings(n.namespace).Get(n.Context(), n.user.Name, metav1.GetOptions{})
		require.NoError(c, err)
		assert.ElementsMatch(c, want, binding.Finalizers)
	})
}

// deleteNamespace returns once the namespace controller has found that it cannot finish.
func (n *tenancy) deleteNamespace() {
	require.NoError(n, n.admin.CoreV1().Namespaces().Delete(n.Context(), n.namespace, metav1.DeleteOptions{}))
	testbed.Eventually(n, func(c *assert.CollectT) {
		namespace, err := n.admin.CoreV1().Namespaces().Get(n.Context(), n.namespace, metav1.GetOptions{})
		require.NoError(c, err)
		assert.Contains(c, namespace.Status.String(), cleanUp)
	})
}

// finishDeleting removes the finalizer as the controller, and waits until the namespace is gone.
func (n *tenancy) finishDeleting() {
	testbed.Eventually(n, func(c *assert.CollectT) { // writes pause when a namespace returns with an object being deleted
		_, err := n.client.CoreV1().ConfigMaps(n.namespace).Patch(n.Context(), "one", types.MergePatchType,
			[]byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{})
		assert.NoError(c, err)
	})
	testbed.Eventually(n, func(c *assert.CollectT) {
		_, err := n.admin.CoreV1().Namespaces().Get(n.Context(), n.namespace, metav1.GetOptions{})
		assert.True(c, apierrors.IsNotFound(err), err)
	})
}

func TestHoldBinding(t *testing.T) {
	t.Parallel()
	plane := testbed.Own(t, controlplane.Options{Controllers: []string{"namespace"}})
	var wg sync.WaitGroup
	defer wg.Wait()
	try := func(name string, held bool, test func(*tenancy)) {
		wg.Go(func() { t.Run(name, func(t *testing.T) { test(newTenancy(t, plane, held)) }) })
	}

	try("a namespace with a finalized object finishes deleting", true, func(n *tenancy) {
		n.deleteNamespace()
		// Two rounds of probing go by, and neither ends the hold.
		probes := n.scope.Status().Probes
		testbed.Eventually(n, func(c *assert.CollectT) {
			n.scope.Recheck(n.namespace)
			assert.Greater(c, n.scope.Status().Probes, probes+2)
		})
		assert.True(n, n.scope.Active(n.namespace))
		n.finishDeleting()
	})
	try("deleting the binding still revokes", true, func(n *tenancy) {
		n.user.Revoke(n.namespace)
		awaitReason(n, n.scope, n.namespace, informers.StateParked, informers.ReasonDenied)
	})
	try("a namespace that is no longer wanted is released", true, func(n *tenancy) {
		n.set.Remove(n.namespace)
		n.awaitFinalizers()
	})
	try("a Terminating namespace keeps its hold while it is out", true, func(n *tenancy) {
		n.deleteNamespace()
		n.set.Remove(n.namespace)
		testbed.Eventually(n, func(c *assert.CollectT) { // the hold has looked at the binding, and let it be
			assert.NotEmpty(c, n.user.Requests("GET", "/rolebindings/"+n.user.Name))
		})
		require.NoError(n, n.set.Add(n.namespace))
		require.NoError(n, n.scope.WaitActive(n.Context(), n.namespace))
		n.awaitFinalizers(informers.HoldFinalizer)
		n.finishDeleting()
	})
	try("a namespace that moves to another replica keeps its hold", true, func(n *tenancy) {
		var draining sync.WaitGroup
		moved := []string{n.namespace}
		n.report(namespaces.Change{Removed: moved, Share: &namespaces.Membership{Moved: moved, Draining: &draining}})
		draining.Wait()
		assert.Len(n, n.user.Requests("PATCH", "/rolebindings/"), 1)
	})
	try("without the hold, status explains the blockage", false, func(n *tenancy) {
		n.deleteNamespace()
		status := awaitReason(n, n.scope, n.namespace, informers.StateParked, informers.ReasonDenied)
		assert.Contains(n, status.Message, "still had finalizers")
		assert.Contains(n, status.Fix, "HoldBinding")
	})
}

package informers_test

import (
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/nsinformer/nsinformer/informers"
	"github.com/nsinformer/nsinformer/internal/dev/testbed"
	"github.com/nsinformer/nsinformer/namespaces"
)

func TestMain(m *testing.M) {
	klog.SetLogger(klog.Logger{})
	ctrllog.SetLogger(klog.Background())
	testbed.Main(m)
}

var (
	configMaps = corev1.SchemeGroupVersion.WithResource("configmaps")
	secrets    = corev1.SchemeGroupVersion.WithResource("secrets")
	nodes      = corev1.SchemeGroupVersion.WithResource("nodes")
)

// newUser returns a user of the shared control plane whose role reads ConfigMaps and Secrets, and writes ConfigMaps.
func newUser(t testing.TB) *testbed.User {
	return testbed.NewUser(t, testbed.Shared(t),
		testbed.Rule("", "configmaps,secrets", "list,watch"), testbed.Rule("", "configmaps", "create,update"))
}

func newScope(t testing.TB, config *rest.Config, source namespaces.Source, options informers.ScopeOptions) *informers.Scope {
	t.Helper()
	scope, err := informers.NewScope(t.Context(), config, source, options)
	require.NoError(t, err)
	return scope
}

func configMap(namespace, name, value string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{"value": value}}}
}

// put creates or updates a ConfigMap.
func put(t testing.TB, client kubernetes.Interface, namespace, name, value string) {
	t.Helper()
	object := configMap(namespace, name, value)
	if _, err := client.CoreV1().ConfigMaps(namespace).Update(t.Context(), object, metav1.UpdateOptions{}); err != nil {
		_, err = client.CoreV1().ConfigMaps(namespace).Create(t.Context(), object, metav1.CreateOptions{})
		require.NoError(t, err)
	}
}

func putSecret(t testing.TB, client kubernetes.Interface, namespace, name string) {
	t.Helper()
	_, err := client.CoreV1().Secrets(namespace).Create(t.Context(), &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
	require.NoError(t, err)
}

// run runs an informer until the test ends, or until the returned function is called.
func run(t testing.TB, informer cache.SharedInformer) (stop func()) {
	return subject{run: informer.RunWithContext}.start(t)
}

func awaitSync(t testing.TB, synced ...interface{ HasSynced() bool }) {
	t.Helper()
	testbed.Eventually(t, func(c *assert.CollectT) {
		for _, s := range synced {
			assert.True(c, s.HasSynced())
		}
	})
}

func awaitKeys(t testing.TB, informer cache.SharedInformer, keys ...string) {
	t.Helper()
	testbed.Eventually(t, func(c *assert.CollectT) { assert.ElementsMatch(c, keys, informer.GetStore().ListKeys()) })
}

func awaitReason(t testing.TB, scope *informers.Scope, namespace string, state informers.State, reason informers.Reason) informers.NamespaceStatus {
	t.Helper()
	var status informers.NamespaceStatus
	testbed.Eventually(t, func(c *assert.CollectT) {
		status = scope.NamespaceStatus(namespace)
		assert.Equal(c, fmt.Sprint(state, "/", reason), fmt.Sprint(status.State, "/", status.Reason), status.Message)
	})
	return status
}

// A journal is a handler that notes its events, as "add ns/name=value".
type journal struct {
	mu     sync.Mutex
	events []string
}

func watchEvents(t testing.TB, informer cache.SharedInformer) *journal {
	t.Helper()
	j := &journal{}
	_, err := informer.AddEventHandler(j)
	require.NoError(t, err)
	return j
}

func (j *journal) note(what string, obj any) {
	object, err := meta.Accessor(obj)
	if err != nil {
		panic(err)
	}
	j.add(fmt.Sprintf("%s %s=%s", what, cache.MetaObjectToName(object), object.GetLabels()["value"]))
}

func (j *journal) add(event string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.events = append(j.events, event)
}

func (j *journal) OnAdd(obj any, initial bool) {
	j.note(map[bool]string{true: "initial", false: "add"}[initial], obj)
}

func (j *journal) OnUpdate(old, obj any) {
	j.note(map[bool]string{true: "resync", false: "update"}[old == obj], obj)
}

func (j *journal) OnDelete(obj any) {
	if tombstone, ok := obj.(cache.DeletedFinalStateUnknown); ok {
		j.note(map[bool]string{true: "withdrawn", false: "missed"}[informers.IsWithdrawn(obj)], tombstone.Obj)
	} else {
		j.note("delete", obj)
	}
}

func (j *journal) all() []string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.events)
}

// await waits until the journal has exactly these events, in any order.
func (j *journal) await(t testing.TB, events ...string) {
	t.Helper()
	testbed.Eventually(t, func(c *assert.CollectT) { assert.ElementsMatch(c, events, j.all()) })
}

package informers_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nsinformer/nsinformer/informers"
	"github.com/nsinformer/nsinformer/internal/dev/testbed"
	"github.com/nsinformer/nsinformer/namespaces"
)

// labelled runs a test on an informer over the namespaces that have a label: found by discovery, and with no cluster right.
func labelled(t *testing.T, test func(t *testing.T, user *testbed.User, a, b string, informer subject, label func(namespace string, on bool))) {
	t.Parallel()
	for _, mode := range []string{"discovery", "candidates"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			user := testbed.NewUser(t, testbed.Shared(t), testbed.Rule("", "configmaps", "list,watch"), testbed.Rule("", "namespaces", "get,watch"))
			a, b, config := user.Bound(), user.Bound(), user.Config()
			filter := namespaces.Filter{Selector: labels.SelectorFromSet(labels.Set{user.Name: "true"})}
			source := namespaces.Select(config, namespaces.Static(a, b), filter)
			if mode == "discovery" {
				user.GrantRules("", testbed.Rule("", "namespaces", "list,watch"))
				source = namespaces.Discover(config, filter)
			}
			scope := newScope(t, config, source, informers.ScopeOptions{DrainPeriod: time.Millisecond})
			test(t, user, a, b, entries["typed"](t, request{scope: scope, config: config, resource: configMaps}), func(namespace string, on bool) {
				patch := fmt.Appendf(nil, `{"metadata":{"labels":{%q:"%t"}}}`, user.Name, on)
				_, err := user.Plane.Admin.CoreV1().Namespaces().Patch(t.Context(), namespace, types.MergePatchType, patch, metav1.PatchOptions{})
				require.NoError(t, err)
			})
		})
	}
}

func TestObjectsCreatedWhileLabellingGetOneAdd(t *testing.T) {
	labelled(t, func(t *testing.T, user *testbed.User, a, _ string, informer subject, label func(string, bool)) {
		events := watchEvents(t, informer)
		informer.start(t)
		awaitSync(t, informer)
		var want []string
		var wg sync.WaitGroup
		for i := range 60 {
			if i == 10 {
				wg.Go(func() { label(a, true) })
			}
			put(t, user.Plane.Admin, a, fmt.Sprint(i), "1")
			want = append(want, fmt.Sprintf("add %s/%d=1", a, i))
		}
		wg.Wait()
		events.await(t, want...)
	})
}

func TestLabelFlapsUnderLoad(t *testing.T) {
	labelled(t, func(t *testing.T, user *testbed.User, a, b string, informer subject, label func(string, bool)) {
		replayed := newReplica(func(metav1.Object) bool { return true })
		_, err := informer.AddEventHandler(replayed)
		require.NoError(t, err)
		events := watchEvents(t, informer)
		informer.start(t)
		label(b, true)
		for i := range 61 {
			label(a, i%2 == 0)
			put(t, user.Plane.Admin, a, "one", fmt.Sprint(i))
			put(t, user.Plane.Admin, b, "one", fmt.Sprint(i))
			if i%20 == 0 {
				awaitKeys(t, informer, a+"/one", b+"/one")
			}
		}
		truth, err := user.Plane.Admin.CoreV1().ConfigMaps(a).Get(t.Context(), "one", metav1.GetOptions{})
		require.NoError(t, err)
		testbed.Eventually(t, func(c *assert.CollectT) {
			replayed.mu.Lock()
			defer replayed.mu.Unlock()
			assert.Equal(c, versionOf(truth), replayed.objects[a+"/one"])
			assert.Empty(c, replayed.faults)
		})
		all := strings.Join(events.all(), "\n")
		assert.Contains(t, all, "initial "+a, "a return looks like a start")
		assert.NotRegexp(t, "delete|missed|withdrawn", all)
		assert.Len(t, user.Requests(b+"/configmaps"), 2, "the other tenant noticed nothing")
	})
}

package ctrlcache_test

import (
	"context"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/nsinformer/nsinformer/informers"
	"github.com/nsinformer/nsinformer/informers/ctrlcache"
	"github.com/nsinformer/nsinformer/internal/dev/testbed"
	"github.com/nsinformer/nsinformer/namespaces"
)

func (w *world) reconcile(reconciler reconcile.Reconciler) {
	require.NoError(w, ctrl.NewControllerManagedBy(w).For(&corev1.ConfigMap{}).Complete(reconciler))
}

func TestFirstReadInAnotherNamespaceIsRetried(t *testing.T) {
	w := newWorld(t, cache.Options{})
	w.set.Remove(w.b)
	var refused, resolved atomic.Int64
	w.reconcile(ctrlcache.Reconciler(w.scope, reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
		err := w.GetClient().Get(ctx, one(w.b), &corev1.ConfigMap{})
		if err != nil {
			refused.Add(1)
		} else if request.Namespace == w.a {
			resolved.Add(1)
		}
		return reconcile.Result{}, err
	})))
	w.start()
	testbed.Eventually(t, func(c *assert.CollectT) { assert.Positive(c, refused.Load()) })
	require.NoError(t, w.set.Add(w.b))
	testbed.Eventually(t, func(c *assert.CollectT) { assert.Positive(c, resolved.Load(), "no event queues a's request") })
}

func TestRequeueAfterStopsInADroppedNamespace(t *testing.T) {
	w := newWorld(t, cache.Options{})
	runs := map[string]*atomic.Int64{w.a: {}, w.b: {}}
	w.reconcile(ctrlcache.Reconciler(w.scope, reconcile.Func(func(_ context.Context, request reconcile.Request) (reconcile.Result, error) {
		runs[request.Namespace].Add(1)
		return reconcile.Result{RequeueAfter: time.Millisecond}, nil
	})))
	w.start()
	awaitMore := func(namespace string) {
		before := runs[namespace].Load()
		testbed.Eventually(t, func(c *assert.CollectT) { assert.Greater(c, runs[namespace].Load(), before+10) })
	}
	awaitMore(w.b)
	w.set.Remove(w.b)
	awaitMore(w.a)
	stopped := runs[w.b].Load()
	awaitMore(w.a)
	assert.Equal(t, stopped, runs[w.b].Load())
	require.NoError(t, w.set.Add(w.b))
	awaitMore(w.b)
}

// The reconciler has no wrapper, and its back-off is an hour, so only being queued again can make it succeed.
func TestKindThatIsGrantedLateGetsOneChildAtOnce(t *testing.T) {
	w := newWorld(t, cache.Options{})
	w.user.GrantRules(w.b, testbed.Rule("", "secrets", "create"))
	var attempts, done atomic.Int64
	require.NoError(t, ctrl.NewControllerManagedBy(w).For(&corev1.ConfigMap{}).Owns(&corev1.Secret{}).
		WithOptions(controller.Options{RateLimiter: workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](time.Hour, time.Hour)}).
		Complete(reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
			var children corev1.SecretList
			if err := w.GetClient().List(ctx, &children, client.MatchingLabels{"owner": w.b}); err != nil || len(children.Items) > 0 || request.Namespace != w.b {
				return reconcile.Result{}, err
			}
			attempts.Add(1)
			err := w.GetClient().Create(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: w.b, GenerateName: "child-", Labels: map[string]string{"owner": w.b}}})
			if err == nil {
				done.Add(1)
			}
			return reconcile.Result{}, err
		})))
	w.start()
	testbed.Eventually(t, func(c *assert.CollectT) { assert.Positive(c, attempts.Load()) })
	assert.Empty(t, w.user.Requests("POST", "/secrets"), "it could create, but not see what it had created")
	w.user.GrantRules(w.b, testbed.Rule("", "secrets", "list,watch"))
	testbed.Eventually(t, func(c *assert.CollectT) { assert.EqualValues(c, 1, done.Load()) })
}

func TestKindThatIsDeniedEverywhereFailsItsListsAndNotTheManager(t *testing.T) {
	for name, required := range map[string][]client.Object{"optional": nil, "required": {&corev1.Pod{}}} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, cache.Options{}, required...)
			c := w.start()
			w.awaitNames(nil, w.a+"/one", w.b+"/one")
			assert.ErrorAs(t, c.List(t.Context(), &corev1.PodList{}), new(*informers.UnavailableError))
			assert.True(t, w.scope.Active(w.a))
			assert.Equal(t, required != nil, w.scope.Ready(nil) != nil)
		})
	}
}

func TestObjectThatCannotBeDecodedStopsOnlyItsTenant(t *testing.T) {
	t.Parallel()
	user := testbed.NewUser(t, testbed.Shared(t), testbed.Rule("", "configmaps,secrets", "list,watch"))
	good, bad, restConfig := user.Bound(), user.Bound(), user.Config()
	restConfig.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return testbed.RoundTripper(func(r *http.Request) (*http.Response, error) {
			if !strings.HasSuffix(r.URL.Path, bad+"/configmaps") {
				return next.RoundTrip(r)
			}
			return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(strings.NewReader(
				`{"kind":"ConfigMapList","apiVersion":"v1","items":[{"metadata":{"creationTimestamp":"1d"}}]}`))}, nil
		})
	})
	// With this deadline, only the verdict on a failure that repeats can end the wait.
	scope, err := informers.NewScope(t.Context(), restConfig, namespaces.Static(good, bad), informers.ScopeOptions{LoadDeadline: time.Hour})
	require.NoError(t, err)
	c, err := ctrlcache.New(scope, &corev1.ConfigMap{})(restConfig, cache.Options{})
	require.NoError(t, err)
	require.NoError(t, c.IndexField(t.Context(), &corev1.Secret{}, "none", func(client.Object) []string { return nil }))
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() { assert.NoError(t, c.Start(t.Context())) })
	require.True(t, c.WaitForCacheSync(t.Context()))
	require.NoError(t, c.List(t.Context(), &corev1.ConfigMapList{}, client.InNamespace(good)))
	assert.Equal(t, informers.StateParked, scope.NamespaceStatus(bad).State)
}

// silent is a source that has yet to answer.
type silent struct{ namespaces.Source }

func (silent) Watch(ctx context.Context, _ func(namespaces.Change)) { <-ctx.Done() }

func TestRequestIsNotDroppedBeforeTheSourceHasAnswered(t *testing.T) {
	scope, err := informers.NewScope(t.Context(), nil, silent{namespaces.Static("a")}, informers.ScopeOptions{})
	require.NoError(t, err)
	ran := false
	_, err = ctrlcache.Reconciler(scope, reconcile.Func(func(context.Context, reconcile.Request) (reconcile.Result, error) {
		ran = true
		return reconcile.Result{}, nil
	})).Reconcile(t.Context(), reconcile.Request{NamespacedName: one("a")})
	require.NoError(t, err)
	assert.True(t, ran, "no informer would queue it again")
}

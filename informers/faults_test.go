package informers_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/nsinformer/nsinformer/informers"
	"github.com/nsinformer/nsinformer/internal/dev/controlplane"
	"github.com/nsinformer/nsinformer/internal/dev/testbed"
	"github.com/nsinformer/nsinformer/namespaces"
)

func respond(code int) *http.Response {
	return &http.Response{StatusCode: code, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(""))}
}

// A trial is three tenants under steady writes, and an informer that must keep up through a fault.
type trial struct {
	*testing.T
	user     *testbed.User
	tenants  []string
	set      *namespaces.Set
	config   *rest.Config
	options  informers.ScopeOptions
	scope    *informers.Scope
	informer cache.SharedIndexInformer
	events   *journal
	// fault, if it is set and returns either result, answers in the server's place.
	fault      atomic.Pointer[testbed.RoundTripper]
	proxy      *testbed.Proxy
	stopWrites func()
}

func newTrial(t *testing.T, plane *controlplane.Plane) *trial {
	user := testbed.NewUser(t, plane, testbed.Rule("", "configmaps", "list,watch"))
	tr := &trial{T: t, user: user, tenants: []string{user.Bound(), user.Bound(), user.Bound()}, config: user.Config()}
	tr.set = namespaces.NewSet(tr.tenants...)
	for _, namespace := range tr.tenants {
		put(t, plane.Admin, namespace, "one", "0")
	}
	tr.proxy = testbed.NewProxy(t, tr.config)
	tr.config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return testbed.RoundTripper(func(r *http.Request) (*http.Response, error) {
			if fault := tr.fault.Load(); fault != nil {
				if response, err := fault.RoundTrip(r); response != nil || err != nil {
					return response, err
				}
			}
			return next.RoundTrip(r)
		})
	})
	return tr
}

func (tr *trial) inject(fault testbed.RoundTripper) { tr.fault.Store(&fault) }

func (tr *trial) start(prepare ...func(cache.SharedIndexInformer) error) *trial {
	tr.scope = newScope(tr, tr.config, tr.set, tr.options)
	tr.informer = informers.NewSharedInformerFactory(tr.scope, kubernetes.NewForConfigOrDie(tr.config), 0).Core().V1().ConfigMaps().Informer()
	for _, step := range prepare {
		require.NoError(tr, step(tr.informer))
	}
	tr.events = watchEvents(tr, tr.informer)
	run(tr, tr.informer)
	awaitSync(tr, tr.informer)

	ctx, cancel := context.WithCancel(tr.Context())
	var wg sync.WaitGroup
	wg.Go(func() {
		for i := 1; i < 10000 && ctx.Err() == nil; i++ {
			namespace := tr.tenants[i%len(tr.tenants)]
			// Writes fail while the server is down.
			_, _ = tr.user.Plane.Admin.CoreV1().ConfigMaps(namespace).Update(ctx, configMap(namespace, "one", strconv.Itoa(i)), metav1.UpdateOptions{})
			_, exists, _ := tr.informer.GetStore().GetByKey(namespace + "/one")
			assert.True(tr, exists, "an empty read in %s", namespace)
			time.Sleep(50 * time.Millisecond) // the rate of writes
		}
	})
	tr.stopWrites = func() { cancel(); wg.Wait() }
	tr.Cleanup(tr.stopWrites)
	return tr
}

// converges checks that cache, handlers and status end up at the server's truth, without a delete or a step back.
func (tr *trial) converges() {
	tr.stopWrites()
	for _, namespace := range tr.tenants {
		put(tr, tr.user.Plane.Admin, namespace, "one", "10000")
	}
	for _, namespace := range tr.tenants {
		testbed.Eventually(tr, func(c *assert.CollectT) { assert.Contains(c, tr.events.all(), "update "+namespace+"/one=10000") })
		stored, _, err := tr.informer.GetStore().GetByKey(namespace + "/one")
		require.NoError(tr, err)
		assert.Equal(tr, "10000", valueOf(stored))
		awaitReason(tr, tr.scope, namespace, informers.StateActive, informers.ReasonWatching)
		latest := 0
		for _, event := range tr.events.all() {
			if what, value, found := strings.Cut(event, " "+namespace+"/one="); found {
				number, _ := strconv.Atoi(value)
				assert.Contains(tr, []string{"initial", "update"}, what)
				assert.GreaterOrEqual(tr, number, latest)
				latest = number
			}
		}
	}
}

// flows waits for another event from a namespace.
func (tr *trial) flows(namespace string) {
	seen := len(tr.events.all())
	testbed.Eventually(tr, func(c *assert.CollectT) {
		assert.Contains(c, strings.Join(tr.events.all()[seen:], " "), " "+namespace+"/")
	})
}

func TestServerRestarts(t *testing.T) {
	t.Parallel()
	for name, restarts := range map[string]int{"killed": 3, "graceful": 1} {
		t.Run(name, func(t *testing.T) {
			plane := testbed.Own(t, controlplane.Options{Graceful: name == "graceful"})
			tr := newTrial(t, plane).start()
			for range restarts {
				require.NoError(t, plane.Restart(t.Context()))
				tr.flows(tr.tenants[0])
			}
			tr.converges()
			assert.Positive(t, tr.scope.Status().Errors)
		})
	}
}

func TestCompaction(t *testing.T) {
	t.Parallel()
	plane := testbed.Own(t, controlplane.Options{Flags: map[string]string{"etcd-compaction-interval": "1s", "watch-cache-sizes": "configmaps#0"}})
	tr := newTrial(t, plane)
	a := tr.tenants[0]
	put(t, plane.Admin, a, "doomed", "0")
	tr.start()
	tr.inject(func(*http.Request) (*http.Response, error) { return respond(http.StatusServiceUnavailable), nil })
	tr.proxy.Reset()
	awaitReason(t, tr.scope, a, informers.StateActive, informers.ReasonStale)
	list, err := plane.Admin.CoreV1().ConfigMaps(a).List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	require.NoError(t, plane.Admin.CoreV1().ConfigMaps(a).Delete(t.Context(), "doomed", metav1.DeleteOptions{}))
	testbed.Eventually(t, func(c *assert.CollectT) {
		_, err := plane.Admin.CoreV1().ConfigMaps(a).List(t.Context(), metav1.ListOptions{ResourceVersion: list.ResourceVersion, ResourceVersionMatch: "Exact"})
		assert.ErrorContains(c, err, "too old")
	})
	tr.fault.Store(nil)
	tr.converges()
	assert.Contains(t, tr.events.all(), "missed "+a+"/doomed=0", "a real deletion is no withdrawal")
}

func TestBurstsOfErrors(t *testing.T) {
	t.Parallel()
	for _, code := range []int{http.StatusTooManyRequests, http.StatusInternalServerError, http.StatusUnauthorized} {
		t.Run(strconv.Itoa(code), func(t *testing.T) {
			t.Parallel()
			tr := newTrial(t, testbed.Shared(t))
			tr.options.DenialGrace = time.Millisecond // so that nothing hides behind it
			tr.start()
			tr.inject(func(r *http.Request) (*http.Response, error) {
				if r.URL.Path == "/readyz" {
					return nil, nil
				}
				return respond(code), nil
			})
			tr.proxy.Reset()
			testbed.Eventually(t, func(c *assert.CollectT) { assert.Greater(c, tr.scope.Status().Errors, int64(9)) })
			status := awaitReason(t, tr.scope, tr.tenants[0], informers.StateActive, informers.ReasonStale)
			assert.Contains(t, status.Message, "configmaps")
			tr.fault.Store(nil)
			tr.converges()
		})
	}
}

func TestForbiddenWhileTheServerIsNotReady(t *testing.T) {
	t.Parallel()
	tr := newTrial(t, testbed.Shared(t))
	tr.options.DenialGrace = time.Millisecond
	tr.start()
	var asked atomic.Int64
	tr.inject(func(r *http.Request) (*http.Response, error) {
		if r.URL.Path == "/readyz" {
			asked.Add(1)
			return respond(http.StatusInternalServerError), nil
		}
		return respond(http.StatusForbidden), nil
	})
	tr.proxy.Reset()
	testbed.Eventually(t, func(c *assert.CollectT) { assert.Greater(c, asked.Load(), int64(10)) })
	tr.fault.Store(nil)
	tr.converges()
}

func TestBrokenConnections(t *testing.T) {
	t.Parallel()
	for name, breakThem := range map[string]func(*testbed.Proxy){"reset": (*testbed.Proxy).Reset, "stalled": (*testbed.Proxy).Stall} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tr := newTrial(t, testbed.Shared(t)).start()
			breakThem(tr.proxy) // client-go's pings find a stall within 45 s
			tr.converges()
			assert.Greater(t, len(tr.user.Requests("watch=true")), len(tr.tenants))
		})
	}
}

func TestClientTimeout(t *testing.T) {
	t.Parallel()
	tr := newTrial(t, testbed.Shared(t))
	tr.config.Timeout = 2 * time.Second
	tr.start()
	testbed.Eventually(t, func(c *assert.CollectT) { assert.GreaterOrEqual(c, len(tr.user.Requests("watch=true")), 9) })
	tr.converges()
}

func TestRotatedToken(t *testing.T) {
	t.Parallel()
	tr := newTrial(t, testbed.Shared(t))
	admin, home, file := tr.user.Plane.Admin, tr.tenants[0], filepath.Join(t.TempDir(), "token")
	accounts := admin.CoreV1().ServiceAccounts(home)
	issue := func(name string) {
		_, err := accounts.Create(t.Context(), &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
		require.NoError(t, err)
		token, err := accounts.CreateToken(t.Context(), name, &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(file, []byte(token.Status.Token), 0o600))
	}
	for _, namespace := range tr.tenants {
		_, err := admin.RbacV1().RoleBindings(namespace).Create(t.Context(), &rbacv1.RoleBinding{
			ObjectMeta: metav1.ObjectMeta{Name: "accounts"}, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: tr.user.Name},
			Subjects: []rbacv1.Subject{{Kind: rbacv1.GroupKind, Name: "system:serviceaccounts:" + home}},
		}, metav1.CreateOptions{})
		require.NoError(t, err)
	}
	issue("old")
	tr.config.CertData, tr.config.KeyData = nil, nil
	// client-go rereads a token file only once a minute, so this reads it for each request.
	tr.inject(func(r *http.Request) (*http.Response, error) {
		token, err := os.ReadFile(file)
		r.Header.Set("Authorization", "Bearer "+string(token))
		return nil, err
	})
	tr.start()
	require.NoError(t, accounts.Delete(t.Context(), "old", metav1.DeleteOptions{}))
	require.NoError(t, os.WriteFile(file, []byte("expired"), 0o600))
	tr.proxy.Reset()
	testbed.Eventually(t, func(c *assert.CollectT) {
		assert.Equal(c, "renew the controller's credentials", tr.scope.NamespaceStatus(home).Fix)
	})
	issue("new")
	tr.converges()
}

func TestBadTenantsAreParkedAlone(t *testing.T) {
	t.Parallel()
	const contents = "secret-contents"
	tr := newTrial(t, testbed.Shared(t))
	tr.options.LoadDeadline = 2 * time.Second
	bad := []string{tr.user.Bound(), tr.user.Bound()}
	for i := range 60 { // they hang, and must give way
		bad = append(bad, fmt.Sprintf("hung-%d", i))
	}
	require.NoError(t, tr.set.Add(bad...))
	tr.inject(func(r *http.Request) (*http.Response, error) {
		switch {
		case strings.Contains(r.URL.Path, "/hung-"):
			<-r.Context().Done()
			return nil, r.Context().Err()
		case strings.Contains(r.URL.Path, "/"+bad[0]+"/"):
			return respond(http.StatusInternalServerError), nil
		case strings.Contains(r.URL.Path, "/"+bad[1]+"/"):
			return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(strings.NewReader(
				`{"kind":"ConfigMapList","apiVersion":"v1","items":[{"metadata":{"creationTimestamp":"` + contents + `"}}]}`))}, nil
		}
		return nil, nil
	})
	tr.start()
	for _, namespace := range bad {
		status := tr.scope.NamespaceStatus(namespace)
		assert.Equal(t, informers.StateParked, status.State)
		assert.Equal(t, informers.ReasonFailing, status.Reason)
		assert.NotContains(t, status.Message, contents)
	}
	tr.flows(tr.tenants[0])
	tr.set.Remove(bad[2:]...) // before they have finished syncing
	tr.fault.Store(nil)
	awaitReason(t, tr.scope, bad[0], informers.StateActive, informers.ReasonWatching)
	awaitReason(t, tr.scope, bad[1], informers.StateActive, informers.ReasonWatching)
	tr.converges()
}

func TestCallersCodeThatFails(t *testing.T) {
	t.Parallel()
	reject := func(obj any) error {
		if valueOf(obj) == "secret-contents" {
			return errors.New("cannot take secret-contents")
		}
		return nil
	}
	for name, prepare := range map[string]func(cache.SharedIndexInformer) error{
		"transform": func(i cache.SharedIndexInformer) error {
			return i.SetTransform(func(obj any) (any, error) { return obj, reject(obj) })
		},
		"index": func(i cache.SharedIndexInformer) error {
			return i.AddIndexers(cache.Indexers{"picky": func(obj any) ([]string, error) { return nil, reject(obj) }})
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tr := newTrial(t, testbed.Shared(t)).start(prepare)
			a := tr.tenants[0]
			put(t, tr.user.Plane.Admin, a, "bad", "secret-contents")
			status := awaitReason(t, tr.scope, a, informers.StateActive, informers.ReasonStale)
			assert.Contains(t, status.Message, a+"/bad")
			assert.NotContains(t, status.Message, "secret-contents")
			tr.flows(tr.tenants[1])
			put(t, tr.user.Plane.Admin, a, "bad", "mended")
			tr.converges()
			assert.Contains(t, tr.events.all(), "add "+a+"/bad=mended")
		})
	}
}

func TestBlockedHandlerHoldsUpNobody(t *testing.T) {
	t.Parallel()
	blocked := make(chan struct{})
	defer close(blocked)
	tr := newTrial(t, testbed.Shared(t)).start(func(i cache.SharedIndexInformer) error {
		_, err := i.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: func(any) { <-blocked }})
		return err
	})
	tr.scope.Subscribe(t.Context(), func(informers.Transition) { <-blocked })
	passing := tr.user.Bound()
	put(t, tr.user.Plane.Admin, passing, "other", "0")
	require.NoError(t, tr.set.Add(passing))
	require.NoError(t, tr.scope.WaitActive(t.Context(), passing))
	tr.set.Remove(passing)
	tr.converges()
}

func TestTimeoutOfTheClientEndsAHungList(t *testing.T) {
	eachEntry(t, entries, func(t *testing.T, build entry) {
		tr := newTrial(t, testbed.Shared(t))
		tr.config.Timeout = 5 * time.Second
		tr.inject(func(r *http.Request) (*http.Response, error) {
			if !strings.HasSuffix(r.URL.Path, "/configmaps") {
				return nil, nil
			}
			tr.fault.Store(nil)
			_, limited := r.Context().Deadline()
			assert.True(t, limited || r.Cancel != nil, "the time-out does not apply") //nolint:staticcheck // http.Client uses it for a transport that it does not know
			<-r.Context().Done()
			return nil, r.Context().Err()
		})
		scope := newScope(t, tr.config, namespaces.Static(tr.tenants[0]), informers.ScopeOptions{})
		informer := build(t, request{scope: scope, config: tr.config, resource: configMaps})
		informer.start(t)
		awaitKeys(t, informer, tr.tenants[0]+"/one")
	})
}

func TestLargeNamespaceIsPaged(t *testing.T) {
	t.Parallel()
	user := newUser(t)
	a, config := user.Bound(), user.Config()
	for i := range 501 {
		_, err := user.Plane.Admin.CoreV1().ConfigMaps(a).Create(t.Context(), configMap(a, strconv.Itoa(i), "1"), metav1.CreateOptions{})
		require.NoError(t, err)
	}
	scope := newScope(t, config, namespaces.Static(a), informers.ScopeOptions{})
	informer := entries["typed"](t, request{scope: scope, config: config, resource: configMaps})
	informer.start(t)
	awaitSync(t, informer)
	assert.Len(t, informer.GetStore().List(), 501)
	assert.Len(t, user.Requests("continue="), 1)
}

func TestRestoredStorage(t *testing.T) {
	t.Parallel()
	plane := testbed.Own(t, controlplane.Options{})
	user := testbed.NewUser(t, plane, testbed.Rule("", "configmaps", "list,watch"))
	a, config := user.Bound(), user.Config()
	put(t, plane.Admin, a, "kept", "1")
	require.NoError(t, plane.Snapshot(t.Context()))
	for i := range 200 { // more versions than the server uses up while it starts
		put(t, plane.Admin, a, fmt.Sprint("lost-", i), "1")
	}
	informer := entries["typed"](t, request{scope: newScope(t, config, namespaces.Static(a), informers.ScopeOptions{}), config: config, resource: configMaps})
	informer.start(t)
	awaitSync(t, informer)
	require.NoError(t, plane.Restore(t.Context()))
	put(t, plane.Admin, a, "new", "1")
	awaitKeys(t, informer, a+"/kept", a+"/new")
}

package rbacprobe_test

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	authorizationv1 "k8s.io/api/authorization/v1"
	authorizationv1client "k8s.io/client-go/kubernetes/typed/authorization/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/nsinformer/nsinformer/internal/dev/controlplane"
	"github.com/nsinformer/nsinformer/internal/dev/testbed"
	"github.com/nsinformer/nsinformer/rbacprobe"
)

const (
	rulesReviews  = "selfsubjectrulesreviews"
	accessReviews = "selfsubjectaccessreviews"
)

var readPods = rule("", "pods", "list,watch")

func newProber(config *rest.Config) *rbacprobe.Prober {
	return rbacprobe.New(authorizationv1client.NewForConfigOrDie(config))
}

// failing makes the requests whose path contains part fail.
func failing(config *rest.Config, part string, err error) *rest.Config {
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return testbed.RoundTripper(func(r *http.Request) (*http.Response, error) {
			if strings.Contains(r.URL.Path, part) {
				return nil, err
			}
			return next.RoundTrip(r)
		})
	})
	return config
}

func TestRulesReviewsAndAccessReviewsAgree(t *testing.T) {
	user := testbed.NewUser(t, testbed.Shared(t), readPods, rule("apps", "*/scale", "update"), rule("batch", "*", "*"),
		rule("*", "widgets", "get"), named(rule("", "secrets", "get"), "a"), getURL("/metrics"))
	namespace := user.Bound()
	for _, test := range []struct {
		wanted  rules
		missing string
	}{
		{nil, ""},
		{rules{readPods, rule("apps", "deployments/scale,*/scale", "update"), rule("batch", "jobs,jobs/status,*", "get,*"), rule("x.io", "widgets", "get")}, ""},
		{rules{named(readPods, "p"), named(rule("", "secrets", "get"), "a"), getURL("/healthz")}, ""},
		{rules{rule("", "pods,pods/log", "watch,get")}, "get on pods; get, watch on pods/log"},
		{rules{rule("apps", "deployments", "update"), rule("", "pods", "*")}, "* on pods; update on deployments.apps"},
		{rules{rule("", "secrets", "get")}, "get on secrets"},
		{rules{named(rule("", "secrets", "get"), "c", "a", "b")}, "get on secrets named b, c"},
		{rules{rule("", "services,configmaps", "watch"), rule("", "services,configmaps", "list,watch")}, "list, watch on configmaps, services"},
		{rules{rule("", "services", "get"), getURL("/healthz"), getURL("/metrics")}, "get on services; get on /metrics"},
	} {
		for way, result := range map[string]rbacprobe.Result{
			"Check":          newProber(user.Config()).Check(t.Context(), namespace, test.wanted),
			"Screen":         newProber(user.Config()).Screen(t.Context(), namespace, test.wanted),
			"access reviews": newProber(failing(user.Config(), rulesReviews, errors.New("broken"))).Check(t.Context(), namespace, test.wanted),
		} {
			require.NoError(t, result.Err)
			assert.Equal(t, test.missing, rbacprobe.Describe(result.Missing), way)
			assert.Equal(t, test.missing == "", result.Verdict == rbacprobe.Allowed, way)
		}
	}
}

func TestRequestsPerAnswer(t *testing.T) {
	wanted := rules{readPods, rule("apps", "deployments", "list,watch")}
	user := testbed.NewUser(t, testbed.Shared(t), wanted...)
	bound, unbound, prober := user.Bound(), user.Unbound(), newProber(user.Config())
	expect := func(result rbacprobe.Result, verdict rbacprobe.Verdict, totalRules, totalAccess int) {
		t.Helper()
		assert.Equal(t, verdict, result.Verdict)
		assert.Len(t, user.Requests(rulesReviews), totalRules)
		assert.Len(t, user.Requests(accessReviews), totalAccess)
	}
	expect(prober.Check(t.Context(), bound, wanted), rbacprobe.Allowed, 1, 0)
	expect(prober.Screen(t.Context(), unbound, wanted), rbacprobe.Denied, 2, 0)
	expect(prober.Check(t.Context(), unbound, wanted), rbacprobe.Denied, 3, 1)
	expect(prober.Check(t.Context(), bound, rules{{Verbs: []string{"get"}, Resources: []string{"pods"}}}), rbacprobe.Unknown, 3, 1)
}

func TestTheEmptyNamespaceIsTheWholeCluster(t *testing.T) {
	nodes := rule("", "nodes", "list")
	user := testbed.NewUser(t, testbed.Shared(t), readPods, nodes)
	user.Bound()
	assert.Equal(t, "list on nodes; list, watch on pods", rbacprobe.Describe(newProber(user.Config()).Check(t.Context(), "", rules{readPods, nodes}).Missing))
	user.GrantRules("", nodes)
	assert.Equal(t, rules{readPods}, newProber(user.Config()).Check(t.Context(), "", rules{readPods, nodes}).Missing)
}

func TestAnUnconfirmedDenialIsUnknown(t *testing.T) {
	user, broken := testbed.NewUser(t, testbed.Shared(t), readPods), errors.New("broken")
	result := newProber(failing(user.Config(), accessReviews, broken)).Check(t.Context(), user.Unbound(), rules{readPods})
	assert.Equal(t, rbacprobe.Unknown, result.Verdict)
	assert.ErrorIs(t, result.Err, broken)
	assert.Empty(t, result.Missing)
}

func TestAGrantBetweenTheReviewsIsSeen(t *testing.T) {
	user := testbed.NewUser(t, testbed.Shared(t), readPods)
	namespace, config := user.Unbound(), user.Config()
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return testbed.RoundTripper(func(r *http.Request) (*http.Response, error) {
			if strings.Contains(r.URL.Path, rulesReviews) {
				defer user.Grant(namespace)
			}
			return next.RoundTrip(r)
		})
	})
	result := newProber(config).Check(t.Context(), namespace, rules{readPods, rule("", "secrets", "get")})
	assert.Equal(t, "get on secrets", rbacprobe.Describe(result.Missing))
}

func TestReasonNamesAMissingClusterRole(t *testing.T) {
	user := testbed.NewUser(t, testbed.Shared(t), readPods)
	namespace, prober := user.Unbound(), newProber(user.Config())
	require.NoError(t, user.Plane.Bind(t.Context(), namespace, "no-such-role", user.Name))
	testbed.Eventually(t, func(c *assert.CollectT) {
		for _, result := range []rbacprobe.Result{prober.Check(t.Context(), namespace, rules{readPods}), prober.Screen(t.Context(), namespace, rules{readPods})} {
			assert.Equal(c, rbacprobe.Denied, result.Verdict)
			assert.Contains(c, result.Reason, `"no-such-role" not found`)
		}
	})
}

func TestWebhookAuthorizer(t *testing.T) {
	webhook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review authorizationv1.SubjectAccessReview
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&review))
		if attributes := review.Spec.ResourceAttributes; attributes != nil {
			if attributes.Resource == "faults" {
				w.WriteHeader(http.StatusBadRequest)
				return
			}
			review.Status.Allowed = attributes.Resource == "secrets"
		}
		w.Header().Set("Content-Type", "application/json")
		assert.NoError(t, json.NewEncoder(w).Encode(review))
	}))
	t.Cleanup(webhook.Close)
	kubeconfig := filepath.Join(t.TempDir(), "webhook")
	require.NoError(t, clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"webhook": {Server: webhook.URL}},
		Contexts:       map[string]*clientcmdapi.Context{"webhook": {Cluster: "webhook"}},
		CurrentContext: "webhook",
	}, kubeconfig))
	user := testbed.NewUser(t, testbed.Own(t, controlplane.Options{Flags: map[string]string{
		"authorization-mode": "RBAC,Webhook", "authorization-webhook-config-file": kubeconfig, "authorization-webhook-version": "v1",
	}}), readPods)
	namespace, prober := user.Bound(), newProber(user.Config())

	assert.Equal(t, rbacprobe.Allowed, prober.Screen(t.Context(), namespace, rules{readPods, rule("", "secrets", "get")}).Verdict)
	assert.Len(t, user.Requests(accessReviews), 1, "what RBAC lists needs no access review")

	result := prober.Check(t.Context(), namespace, rules{rule("", "configmaps,secrets,services", "get")})
	assert.Equal(t, "get on configmaps, services", rbacprobe.Describe(result.Missing))

	result = prober.Check(t.Context(), namespace, rules{rule("", "faults", "get")})
	assert.Equal(t, rbacprobe.Unknown, result.Verdict)
	assert.ErrorContains(t, result.Err, "an authorizer failed")
}

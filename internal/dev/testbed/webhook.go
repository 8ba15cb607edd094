package testbed

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// A Webhook is an authorizer on loopback that comes ahead of RBAC. It has no opinion unless it is told to deny.
type Webhook struct {
	// Flags make an API server use it, without caching its answers.
	Flags map[string]string
	// Down makes it fail.
	Down atomic.Bool

	denied sync.Map // of namespaces
}

// NewWebhook starts a Webhook that lasts as long as the test.
func NewWebhook(t testing.TB) *Webhook {
	t.Helper()
	w := &Webhook{}
	server := httptest.NewServer(http.HandlerFunc(w.serve))
	t.Cleanup(server.Close)
	file := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{"webhook": {Server: server.URL}},
		Contexts: map[string]*clientcmdapi.Context{"webhook": {Cluster: "webhook"}}, CurrentContext: "webhook",
	}, file))
	w.Flags = map[string]string{
		"authorization-mode": "Webhook,RBAC", "authorization-webhook-config-file": file, "authorization-webhook-version": "v1",
		"authorization-webhook-cache-authorized-ttl": "1ms", "authorization-webhook-cache-unauthorized-ttl": "1ms",
	}
	return w
}

// Deny denies everything in a namespace to all but administrators.
func (w *Webhook) Deny(namespace string) { w.denied.Store(namespace, true) }

// Allow undoes Deny.
func (w *Webhook) Allow(namespace string) { w.denied.Delete(namespace) }

func (w *Webhook) serve(response http.ResponseWriter, request *http.Request) {
	var review authorizationv1.SubjectAccessReview
	if err := json.NewDecoder(request.Body).Decode(&review); err != nil || w.Down.Load() {
		http.Error(response, "down", http.StatusBadRequest)
		return
	}
	if asked := review.Spec.ResourceAttributes; asked != nil {
		_, review.Status.Denied = w.denied.Load(asked.Namespace)
	}
	response.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(response).Encode(review) // a failure means that the server has gone
}

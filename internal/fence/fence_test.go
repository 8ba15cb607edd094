package fence_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/nsinformer/nsinformer/internal/fence"
)

type accept struct{}

func (accept) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
}

type refuseAll struct{ fence.Keeper }

func (refuseAll) Admit(_ context.Context, target fence.Target) (context.Context, func(), error) {
	return nil, nil, errors.New(target.Namespace)
}

func TestWhatIsFenced(t *testing.T) {
	transport := fence.Wrap(refuseAll{}, "/apis/x.io/v1/namespaces/hub/clusters/c/proxy/")(accept{})
	for request, fencedIn := range map[string]string{
		"POST /api/v1/namespaces/a/pods":                                               "a",
		"DELETE /api/v1/namespaces/a/pods":                                             "a",
		"PUT /api/v1/namespaces/a/pods/events/status":                                  "a",
		"POST /api/v1/namespaces/a/pods/x/eviction":                                    "a",
		"WEBSOCKET /api/v1/namespaces/a/pods/x/exec":                                   "a",
		"UPGRADE /api/v1/namespaces/a/pods/x/exec":                                     "a",
		"PATCH /apis/apps/v1/namespaces/a/deployments/x/scale":                         "a",
		"POST /apis/example.com/v1/namespaces/a/events":                                "a",
		"POST /apis/example.com/v1/namespaces/namespaces/status":                       "namespaces",
		"PUT /k8s/clusters/api/apis/apps/v1/namespaces/a/daemonsets/x":                 "a",
		"PUT /apis/x.io/v1/namespaces/hub/clusters/c/proxy/api/v1/namespaces/a/pods/x": "a",

		"PUT /apis/x.io/v1/namespaces/hub/clusters/c/proxy/api/v1/nodes/x": "",
		"GET /api/v1/namespaces/a/pods":                                    "",
		"POST /api/v1/namespaces/a/events":                                 "",
		"POST /apis/events.k8s.io/v1/namespaces/a/events":                  "",
		"PUT /apis/coordination.k8s.io/v1/namespaces/a/leases/x":           "",
		"DELETE /api/v1/namespaces/a":                                      "",
		"PUT /api/v1/namespaces/a/finalize":                                "",
		"PUT /api/v1/nodes/namespaces/status":                              "",
	} {
		method, path, _ := strings.Cut(request, " ")
		r := httptest.NewRequest(method, path, nil)
		switch method {
		case "WEBSOCKET":
			r.Method = http.MethodGet
			r.Header.Set("Sec-Websocket-Protocol", "v5.channel.k8s.io")
		case "UPGRADE":
			r.Method = http.MethodGet
			r.Header.Set("Upgrade", "websocket")
		}
		response, err := transport.RoundTrip(r)
		if fencedIn != "" {
			assert.EqualError(t, err, fencedIn, request)
		} else if assert.NoError(t, err, request) {
			assert.NoError(t, response.Body.Close())
		}
	}
}

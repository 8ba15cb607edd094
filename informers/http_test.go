package informers_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/healthz"

	"github.com/nsinformer/nsinformer/informers"
)

func get(handler http.Handler, target, accept string) *httptest.ResponseRecorder {
	request, response := httptest.NewRequest(http.MethodGet, target, nil), httptest.NewRecorder()
	request.Header.Set("Accept", accept)
	handler.ServeHTTP(response, request)
	return response
}

func TestStatusHandler(t *testing.T) {
	onBench(t, informers.ScopeOptions{}, func(b *bench) {
		b.fail(place{"b", "secrets"}, errForbidden)
		b.start("secrets")
		pass(time.Minute)
		handler := b.scope.StatusHandler()
		assert.Regexp(b, `^NAMESPACE .*FIX\na +Active +60s +Watching .*\nb +Parked +58s +Denied +denied: list on secrets +give namespace b a RoleBinding .*\n$`,
			get(handler, "/", "*/*").Body.String())
		for target, accept := range map[string]string{"/?format=json": "", "/": "application/json"} {
			var status informers.Status
			require.NoError(b, json.Unmarshal(get(handler, target, accept).Body.Bytes(), &status))
			require.Len(b, status.Namespaces, 2)
			assert.Equal(b, b.scope.NamespaceStatus("b").Missing, status.Namespaces[1].Missing)
		}
		assert.Equal(b, http.StatusBadRequest, get(handler, "/?format=xml", "").Code)
	})
}

func TestReadiness(t *testing.T) {
	onBench(t, informers.ScopeOptions{}, func(b *bench) {
		checker := healthz.CheckHandler{Checker: b.scope.Ready}
		expect := func(ready bool, reason string) {
			b.Helper()
			response := get(b.scope.ReadyHandler(), "/", "")
			assert.Equal(b, ready, response.Code == http.StatusOK)
			assert.Contains(b, response.Body.String(), reason)
			assert.Equal(b, ready, get(checker, "/", "").Code == http.StatusOK)
		}
		b.fail(place{"b", "secrets"}, errForbidden)
		informer := b.informer(b.scope, "secrets")
		pass(time.Minute)
		expect(true, "ok") // a standby replica

		run(b, informer)
		pass(time.Second)
		expect(false, "not synced: secrets")
		pass(time.Minute)
		expect(true, "ok") // one parked tenant

		b.fail(place{"a", "secrets"}, errForbidden)
		pass(time.Minute)
		expect(false, "none of 2 wanted namespaces is active; namespace a is Parked: denied")
		b.set.Remove("a", "b")
		expect(true, "ok") // nothing is wanted
	})
}

package informers

import (
	"fmt"
	"net/http"
)

// Ready is a readiness check, and a controller-runtime healthz.Checker. It fails while a running informer has not synced,
// while a required one can load no namespace, and when namespaces are wanted but none is active or sleeping.
// It passes while no informer runs, as in a replica that waits for the lease. The request may be nil.
func (s *Scope) Ready(*http.Request) error { return s.driver.Ready() }

// ReadyHandler serves [Scope.Ready]: 200, or 503 with the reason.
func (s *Scope) ReadyHandler() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := s.Ready(r); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		} else {
			fmt.Fprintln(w, "ok")
		}
	})
}

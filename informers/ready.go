package informers

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// Ready is a readiness check, and a controller-runtime healthz.Checker. It fails while a running
// informer has not synced, and when namespaces are wanted but none is active. It passes while
// no informer runs, as in a replica that waits for the lease. The request may be nil.
func (s *Scope) Ready(*http.Request) error {
	status := s.Status()
	var faults []string
	if len(status.Unsynced) > 0 {
		faults = append(faults, "not synced: "+strings.Join(status.Unsynced, ", "))
	}
	waiting := slices.DeleteFunc(slices.Clone(status.Namespaces), func(n NamespaceStatus) bool {
		return n.State == StateActive || n.Reason == ReasonNoInformer
	})
	if len(waiting) > 0 && len(waiting) == len(status.Namespaces) {
		faults = append(faults, fmt.Sprintf("none of %d wanted namespaces is active", len(waiting)))
	}
	if s.all && len(status.Problems) > 0 && s.empty() {
		faults = append(faults, "no informer has loaded")
	}
	if len(faults) == 0 {
		return nil
	}
	for _, n := range waiting[:min(len(waiting), 3)] {
		faults = append(faults, fmt.Sprintf("namespace %s is %s: %s", n.Namespace, n.State, n.Message))
	}
	return errors.New(strings.Join(append(faults, status.Problems...), "; "))
}

// empty reports whether informers run, and none has had a cluster-wide list. Optional ones sync regardless.
func (s *Scope) empty() bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return len(s.running) > 0 && !slices.ContainsFunc(s.running.UnsortedList(), func(i *informer) bool { return i.store.Holds("") })
}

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

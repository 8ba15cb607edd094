package informers

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"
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
	if len(faults) == 0 {
		return nil
	}
	for _, n := range waiting[:min(len(waiting), 3)] {
		faults = append(faults, fmt.Sprintf("namespace %s is %s: %s", n.Namespace, n.State, n.Message))
	}
	return errors.New(strings.Join(append(faults, status.Problems...), "; "))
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

// StatusHandler serves [Scope.Status] as a text table, or as JSON for
// ?format=json or an Accept header that asks for it. It shows namespace names to whoever can reach it.
func (s *Scope) StatusHandler() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		format := r.URL.Query().Get("format")
		if format == "" && strings.Contains(r.Header.Get("Accept"), "application/json") {
			format = "json"
		}
		w.Header().Set("X-Content-Type-Options", "nosniff")
		// A failed write means that the client has gone.
		switch strings.ToLower(format) {
		case "json":
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(s.Status())
		case "", "text":
			w.Header().Set("Content-Type", "text/plain; charset=utf-8")
			_ = s.Status().WriteTable(w)
		default:
			http.Error(w, fmt.Sprintf("unknown format %q: use text or json", format), http.StatusBadRequest)
		}
	})
}

// WriteTable writes the status for people to read.
func (s Status) WriteTable(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	oneLine := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	if s.ClusterWide {
		fmt.Fprintln(table, "All namespaces are watched, cluster-wide.")
	} else {
		fmt.Fprintln(table, "NAMESPACE\tSTATE\tFOR\tREASON\tMESSAGE\tFIX")
	}
	for _, n := range s.Namespaces {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", n.Namespace, n.State, duration.HumanDuration(time.Since(n.Since)),
			n.Reason, oneLine(n.Message), cmp.Or(oneLine(n.Fix), "-"))
	}
	if len(s.Unsynced) > 0 {
		fmt.Fprintln(table, "Not synced:", strings.Join(s.Unsynced, ", "))
	}
	for _, problem := range s.Problems {
		fmt.Fprintln(table, "Problem:", oneLine(problem))
	}
	return table.Flush()
}

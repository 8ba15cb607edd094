package informers

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"text/tabwriter"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"
)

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
			_ = s.Status().writeTable(w)
		default:
			http.Error(w, fmt.Sprintf("unknown format %q: use text or json", format), http.StatusBadRequest)
		}
	})
}

func (s Status) writeTable(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	oneLine := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	switch {
	case s.ClusterWide:
		fmt.Fprintln(table, "All namespaces are watched, cluster-wide.")
	case s.NoneWanted:
		fmt.Fprintln(table, "No namespace is wanted.")
	default:
		fmt.Fprintln(table, "NAMESPACE\tSTATE\tFOR\tREASON\tMESSAGE\tFIX")
	}
	for _, n := range s.Namespaces {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", n.Namespace, n.State, duration.HumanDuration(time.Since(n.Since)),
			n.Reason, oneLine(n.Message), cmp.Or(oneLine(n.Fix), "-"))
	}
	if s.OthersSleep {
		fmt.Fprintln(table, "All other namespaces are sleeping.")
	}
	if s.Share != nil {
		fmt.Fprintf(table, "Replica %s of group %s has %d namespaces. Members: %s\n",
			oneLine(s.Share.Identity), s.Share.Group, len(s.Namespaces), oneLine(strings.Join(s.Share.Members, ", ")))
	}
	if len(s.Unsynced) > 0 {
		fmt.Fprintln(table, "Not synced:", strings.Join(s.Unsynced, ", "))
	}
	for _, problem := range s.Problems {
		fmt.Fprintln(table, "Problem:", oneLine(problem))
	}
	return table.Flush()
}

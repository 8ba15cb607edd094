package main

import (
	"fmt"
	"io"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nsinformer/nsinformer/rbacprobe"
)

// notes are what the user should know about a result: one line each, without repeats.
type notes struct {
	lines []string
	seen  sets.Set[string]
}

func (n *notes) addf(format string, args ...any) {
	if n.seen == nil {
		n.seen = sets.New[string]()
	}
	if line := printable(fmt.Sprintf(format, args...)); !n.seen.Has(line) {
		n.seen.Insert(line)
		n.lines = append(n.lines, line)
	}
}

func (n *notes) print(w io.Writer, prefix string) {
	for _, line := range n.lines {
		fmt.Fprintln(w, prefix+line)
	}
}

// describe puts rules on one line, in few words.
func describe(rules []rbacv1.PolicyRule) string { return rbacprobe.Describe(rbacprobe.Compact(rules)) }

// list joins things that can name themselves.
func list[T fmt.Stringer](items []T) string {
	names := make([]string, len(items))
	for i, item := range items {
		names[i] = item.String()
	}
	return strings.Join(names, ", ")
}

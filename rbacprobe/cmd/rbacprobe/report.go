package main

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/nsinformer/nsinformer/rbacprobe"
	"github.com/nsinformer/nsinformer/rbacprobe/internal/scopes"
)

// A report is the result of check for one subject. Its JSON is a documented format.
type report struct {
	Subject    subject    `json:"subject"`
	Namespaces []*finding `json:"namespaces"`
	Leases     *finding   `json:"leases,omitempty"`
	// Home is about the other rights outside the tenants: settings at home, and the install's own RoleBindings.
	Home          []*finding  `json:"home,omitempty"`
	ClusterScoped *finding    `json:"clusterScoped,omitempty"`
	UnknownScope  *finding    `json:"unknownScope,omitempty"`
	ClusterWide   clusterWide `json:"clusterWide"`

	requireClusterScoped, failOnClusterWide bool
}

// A finding is the verdict on some rules in one namespace or, without one, in the whole cluster.
type finding struct {
	Namespace string              `json:"namespace,omitempty"`
	Verdict   rbacprobe.Verdict   `json:"verdict"`
	Missing   []rbacv1.PolicyRule `json:"missing,omitempty"`
	Reason    string              `json:"reason,omitempty"`
	Fix       string              `json:"fix,omitempty"`

	rules []rbacv1.PolicyRule
}

// required returns the findings that decide the exit code.
func (r *report) required() []*finding {
	findings := slices.Concat(r.Namespaces, []*finding{r.Leases}, r.Home, []*finding{r.UnknownScope})
	if r.requireClusterScoped {
		findings = append(findings, r.ClusterScoped)
	}
	return slices.DeleteFunc(findings, func(f *finding) bool { return f == nil })
}

func exitCodeOf(reports ...*report) error {
	var code error
	for _, r := range reports {
		for _, f := range r.required() {
			switch f.Verdict {
			case rbacprobe.Denied:
				return exitWrong
			case rbacprobe.Unknown:
				code = exitUnknown
			}
		}
		if r.failOnClusterWide && len(r.ClusterWide.Namespaced) > 0 {
			return exitWrong
		}
		if r.failOnClusterWide && r.ClusterWide.failed {
			code = exitUnknown
		}
	}
	return code
}

func (r *report) printTable(w io.Writer, wide bool) error {
	var out bytes.Buffer
	fmt.Fprintf(&out, "Subject: %s\n\n", printable(string(r.Subject)))
	table := tabwriter.NewWriter(&out, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "NAMESPACE\tRESOURCE\tVERDICT\tMISSING")
	for _, f := range r.required() {
		f.printRows(table, wide)
	}
	if err := table.Flush(); err != nil {
		return err
	}

	var advice []string
	for _, f := range r.required() {
		if f.Verdict != rbacprobe.Allowed {
			advice = append(advice, f.advice()...)
		}
	}
	printSection(&out, "To fix:", slices.Compact(advice))
	if f := r.ClusterScoped; f != nil && !r.requireClusterScoped && f.Verdict != rbacprobe.Allowed {
		printSection(&out, "No RoleBinding can grant these, so they count only with --cluster-scoped:", append(describeEach(f.Missing), f.advice()...))
	}

	held := describeEach(r.ClusterWide.Rules)
	if !r.ClusterWide.Complete {
		held = append(held, "(there may be more: "+printable(r.ClusterWide.Reason)+")")
	} else if len(held) == 0 {
		held = []string{"nothing beyond what Kubernetes gives everyone"}
	}
	printSection(&out, "Held cluster-wide:", held)
	if r.failOnClusterWide {
		printSection(&out, "Of those, these reach into every namespace and fail the check. Delete the ClusterRoleBindings that grant them:", describeEach(r.ClusterWide.Namespaced))
	}
	_, err := out.WriteTo(w)
	return err
}

// printRows prints a row for each resource that lacks something, or one row if all resources fare alike.
func (f finding) printRows(table io.Writer, wide bool) {
	row := func(resource string, verdict rbacprobe.Verdict, missing string) {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", f.place(), resource, verdict, printable(cmp.Or(missing, "-")))
	}
	wanted, missing := verbsByResource(f.rules), verbsByResource(f.Missing)
	switch {
	case wide || len(wanted) == 1:
	case f.Verdict != rbacprobe.Denied:
		row(fmt.Sprintf("(all %d)", len(wanted)), f.Verdict, "")
		return
	case reflect.DeepEqual(wanted, missing):
		row(fmt.Sprintf("(all %d)", len(wanted)), f.Verdict, "(everything)")
		return
	}
	for _, resource := range slices.Sorted(maps.Keys(wanted)) {
		if verbs := missing[resource]; len(verbs) > 0 || f.Verdict != rbacprobe.Denied {
			row(resource, f.Verdict, strings.Join(verbs, ","))
		} else if wide {
			row(resource, rbacprobe.Allowed, "")
		}
	}
}

func (f finding) place() string { return cmp.Or(f.Namespace, "(cluster)") }

// advice returns lines that can be pasted into a shell.
func (f finding) advice() []string {
	var lines []string
	if f.Reason != "" {
		lines = append(lines, "# "+f.place()+": "+printable(f.Reason))
	}
	if f.Fix != "" {
		lines = append(lines, f.Fix)
	}
	return lines
}

func verbsByResource(rules []rbacv1.PolicyRule) map[string][]string {
	verbs := map[string][]string{}
	for _, permission := range scopes.Permissions(rules) {
		verb := permission.Verbs[0]
		permission.Verbs = nil
		resource := rbacprobe.Describe([]rbacv1.PolicyRule{permission})
		verbs[resource] = append(verbs[resource], verb)
	}
	return verbs
}

func describeEach(rules []rbacv1.PolicyRule) []string {
	lines := make([]string, len(rules))
	for i := range rules {
		lines[i] = rbacprobe.Describe(rules[i : i+1])
	}
	return lines
}

func printSection(w io.Writer, title string, lines []string) {
	if len(lines) > 0 {
		fmt.Fprintf(w, "\n%s\n  %s\n", title, strings.Join(lines, "\n  "))
	}
}

// printable quotes text that would break a line or steer a terminal.
func printable(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return strconv.Quote(text)
	}
	return text
}

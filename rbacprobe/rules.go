package rbacprobe

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/component-helpers/auth/rbac/validation"
)

// maxPermissions is some twenty times what the admin ClusterRole has.
const maxPermissions = 10_000

// Validate reports a rule that a ClusterRole could not have. Such a rule asks for nothing, and so
// would pass every check. It also refuses more than 10,000 combinations of verb, resource and name.
func Validate(rules []rbacv1.PolicyRule) error {
	count := 0.0 // a product of four lengths can overflow an int
	for i, rule := range rules {
		fault := ""
		switch {
		case len(rule.Verbs) == 0:
			fault = "has no verbs"
		case isURL(rule):
			if len(rule.APIGroups)+len(rule.Resources)+len(rule.ResourceNames) > 0 {
				fault = "has both nonResourceURLs and resources"
			}
		case len(rule.APIGroups) == 0:
			fault = `has no apiGroups (the core group is "")`
		case len(rule.Resources) == 0:
			fault = "has no resources"
		}
		if fault != "" {
			return fmt.Errorf("rule %d %s", i+1, fault)
		}
		count += float64(len(rule.Verbs)) * (float64(len(rule.NonResourceURLs)) +
			float64(len(rule.APIGroups))*float64(len(rule.Resources))*float64(max(1, len(rule.ResourceNames))))
	}
	if count > maxPermissions {
		return fmt.Errorf("the rules make %.0f combinations of verb, resource and name; the limit is %d", count, maxPermissions)
	}
	return nil
}

// Describe puts rules on one line, such as "list, watch on deployments.apps; create on pods/exec".
// A rule without verbs is described by its resources alone.
func Describe(rules []rbacv1.PolicyRule) string {
	var clauses []string
	for _, rule := range rules {
		targets := slices.Clone(rule.NonResourceURLs)
		for _, group := range rule.APIGroups {
			for _, resource := range rule.Resources {
				targets = append(targets, qualify(group, resource))
			}
		}
		clause := enumerate(targets)
		if len(rule.Verbs) > 0 {
			clause = enumerate(rule.Verbs) + " on " + clause
		}
		if len(rule.ResourceNames) > 0 {
			clause += " named " + enumerate(rule.ResourceNames)
		}
		clauses = append(clauses, clause)
	}
	return strings.Join(clauses, "; ")
}

// qualify writes a resource as kubectl does: deployments.apps/scale.
func qualify(group, resource string) string {
	if group == "" {
		return resource
	}
	if parent, subresource, ok := strings.Cut(resource, "/"); ok {
		return parent + "." + group + "/" + subresource
	}
	return resource + "." + group
}

// enumerate joins words, quoting those that would break the line or read as several.
func enumerate(words []string) string {
	words = slices.Clone(words)
	for i, word := range words {
		if quoted := strconv.Quote(word); word == "" || quoted != `"`+word+`"` || strings.ContainsAny(word, " ,;") {
			words[i] = quoted
		}
	}
	return strings.Join(words, ", ")
}

func isURL(rule rbacv1.PolicyRule) bool { return len(rule.NonResourceURLs) > 0 }

// permissions breaks rules down into sorted, distinct rules of one verb and one target.
func permissions(rules []rbacv1.PolicyRule) []rbacv1.PolicyRule {
	var all []rbacv1.PolicyRule
	for _, rule := range rules {
		all = append(all, validation.BreakdownRule(rule)...)
	}
	slices.SortFunc(all, compareRules)
	return slices.CompactFunc(all, func(a, b rbacv1.PolicyRule) bool { return compareRules(a, b) == 0 })
}

// Compact returns few rules that grant exactly what rules do, sorted by group and resource.
// The result does not depend on how the permissions were ordered, grouped or repeated.
func Compact(rules []rbacv1.PolicyRule) []rbacv1.PolicyRule {
	rules = merge(permissions(rules), func(r *rbacv1.PolicyRule) *[]string { return &r.Verbs })
	rules = merge(rules, func(r *rbacv1.PolicyRule) *[]string { return &r.ResourceNames })
	return merge(rules, func(r *rbacv1.PolicyRule) *[]string { return &r.Resources })
}

// merge joins the rules that differ only in one field, keeping their order.
func merge(rules []rbacv1.PolicyRule, field func(*rbacv1.PolicyRule) *[]string) []rbacv1.PolicyRule {
	var merged []rbacv1.PolicyRule
	index := map[string]int{}
	for _, rule := range rules {
		values := *field(&rule)
		*field(&rule) = nil
		// No resourceNames means every name, which a list of names must not absorb.
		key := fmt.Sprintf("%q %t", rule, len(values) == 0)
		i, ok := index[key]
		if !ok {
			i, index[key] = len(merged), len(merged)
			merged = append(merged, rule)
		}
		*field(&merged[i]) = append(*field(&merged[i]), values...)
	}
	return merged
}

func compareRules(a, b rbacv1.PolicyRule) int {
	return cmp.Or(
		slices.Compare(a.NonResourceURLs, b.NonResourceURLs),
		slices.Compare(a.APIGroups, b.APIGroups),
		slices.Compare(a.Resources, b.Resources),
		slices.Compare(a.ResourceNames, b.ResourceNames),
		slices.Compare(a.Verbs, b.Verbs),
	)
}

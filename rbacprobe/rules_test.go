package rbacprobe_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/component-helpers/auth/rbac/validation"

	"github.com/nsinformer/nsinformer/internal/dev/testbed"
	"github.com/nsinformer/nsinformer/rbacprobe"
)

type rules = []rbacv1.PolicyRule

var rule = testbed.Rule

func named(rule rbacv1.PolicyRule, names ...string) rbacv1.PolicyRule {
	rule.ResourceNames = names
	return rule
}

func getURL(path string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{Verbs: []string{"get"}, NonResourceURLs: []string{path}}
}

func TestDescribe(t *testing.T) {
	for want, given := range map[string]rules{
		"": nil,
		"list, watch on deployments.apps; create on pods/exec": {rule("apps", "deployments", "list,watch"), rule("", "pods/exec", "create")},
		"get on deployments.apps/scale, *.apps":                {rule("apps", "deployments/scale,*", "get")},
		`get on secrets named a, "b\nc", "d; e"`:               {named(rule("", "secrets", "get"), "a", "b\nc", "d; e")},
		"get on /metrics":                                      {getURL("/metrics")},
		"pods":                                                 {{APIGroups: []string{""}, Resources: []string{"pods"}}},
	} {
		assert.Equal(t, want, rbacprobe.Describe(given))
	}
}

func TestValidate(t *testing.T) {
	many := slices.Repeat([]string{"x"}, 100_000)
	for want, given := range map[string]rbacv1.PolicyRule{
		"rule 2 has no verbs":     {APIGroups: []string{""}, Resources: []string{"pods"}},
		"rule 2 has no apiGroups": {Verbs: []string{"get"}, Resources: []string{"pods"}},
		"rule 2 has no resources": {Verbs: []string{"get"}, APIGroups: []string{""}},
		"rule 2 has both":         named(getURL("/metrics"), "a"),
		"the limit is 10000":      {Verbs: many, APIGroups: many, Resources: many, ResourceNames: many},
	} {
		assert.ErrorContains(t, rbacprobe.Validate(rules{getURL("/healthz"), given}), want)
	}
}

func TestCompactKeepsTheMeaningAndForgetsTheOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	some := func(least int, words ...string) []string {
		random.Shuffle(len(words), func(i, j int) { words[i], words[j] = words[j], words[i] })
		return words[:least+random.IntN(len(words)+1-least)]
	}
	for range 300 {
		given := rules{getURL("/a")}
		for range 1 + random.IntN(4) {
			given = append(given, rbacv1.PolicyRule{
				Verbs: some(1, "get", "list", "patch"), APIGroups: some(1, "", "apps"),
				Resources: some(1, "pods", "pods/log", "jobs"), ResourceNames: some(0, "a", "b"),
			})
		}
		compact := rbacprobe.Compact(given)
		_, lost := validation.Covers(compact, given)
		_, gained := validation.Covers(given, compact)
		require.Empty(t, lost)
		require.Empty(t, gained)
		slices.Reverse(given)
		require.Equal(t, compact, rbacprobe.Compact(append(given, compact...)))
	}
}

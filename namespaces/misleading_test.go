package namespaces_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"
	yamlv3 "sigs.k8s.io/yaml/goyaml.v3"

	"github.com/nsinformer/nsinformer/namespaces"
)

func TestCaretNegatesAClass(t *testing.T) {
	for _, text := range []string{"team-[^a]", "team-[^a-a]", "team-{[^a],x}", "*,!team-[^b]", "[^x]eam-[^a]"} {
		assert.False(t, parse(t, text).Match("team-a"), text)
		assert.True(t, parse(t, text).Match("team-b"), text)
	}
}

// Each of these would select more than it seems to, or the opposite.
func TestMisleadingSpellingsAreRefused(t *testing.T) {
	for text, message := range map[string]string{
		"* team-a\n* team-b":   "bullet",
		"a\n  *\tteam-b":       "bullet",
		"* 'team-a'":           "bullet",
		"'* team-a'":           "bullet",
		"team *":               "every namespace",
		"* except kube-system": "every namespace",
		"[a, * b]":             "every namespace",
		"**team**":             "Markdown",
		"a\n***\nb":            "Markdown",
		"team-* except team-b": `write "!team-b"`,
		"not kube-system":      `write "!kube-system"`,
		"all but kube-system":  `write "!kube-system"`,
		"*,#!a,!b":             "hides an exclusion",
		`*,!ci-\d*`:            "backslash",
		`a\nb`:                 "backslash",
		`ci-[!\d]`:             "backslash",
		"ci-[!:digit:]":        "[0-9]",
		"ci-[!ab-d]":           "one range",
		"*,!ci-[10-20]":        "one range",
		"team-[a,!b]":          "only at the start",
		"team-[!^a]":           "only at the start",
		"*,!team-[dev,prod]":   "{a,b}",
		"*,!team-[dev|prod]":   "{a,b}",
		"/^team-[!a]$/":        "[^",
		"/team-a|team-b|/":     "every namespace",
		"/^(|team-a)/":         "every namespace",
		"/[0-9]*/":             "every namespace",
	} {
		_, err := namespaces.Parse(text)
		assert.ErrorContains(t, err, message, "%q", text)
	}
}

func TestTheirHonestNeighboursStillParse(t *testing.T) {
	for _, text := range []string{
		"* !kube-system", "!a *", "argocd, *", "*\nargocd", "[* argocd]", "* # all", "team-**", "**", "*prod*",
		"not,except", "a not", "not\na", "[not a]", "a,# b, c", "* # not a,!b", `team\-a`,
		"team-[a,b]", "team-[a|b]", "[Tt]eam", "a[-b]c", "a[bc-]d", "a[!-]b",
		"/.*/", "/^/", "/^[a-z0-9-]*/", "/^(?!kube-)/", "/^(a|)$/", "/^team-*/",
	} {
		parse(t, text)
	}
}

func TestPatternFieldTakesAList(t *testing.T) {
	type config struct{ Allow namespaces.Pattern }
	decoders := map[string]func([]byte, any) error{
		"sigs.k8s.io/yaml": func(text []byte, into any) error { return yaml.Unmarshal(text, into) },
		"yaml.v3":          yamlv3.Unmarshal,
	}
	for name, decode := range decoders {
		for text, want := range map[string]string{
			"allow:\n- team-*\n- '!team-b'\n- /^a{1,2}$/\n- '007'": "team-*,!team-b,/^a{1,2}$/,007",
			"allow: [a, 'b, c']": "a,b,c",
			"allow: a b":         "a,b",
			"allow: []":          "[]",
			"allow:":             "",
		} {
			var c config
			require.NoError(t, decode([]byte(text), &c), "%s: %q", name, text)
			assert.Equal(t, want, c.Allow.String(), name)
		}
		for _, text := range []string{"allow:\n- team-*\n- !team-b\n", "allow:\n- team-*\n-\n"} {
			assert.ErrorContains(t, decode([]byte(text), new(config)), "in quotes", "%s: %q", name, text)
		}
		assert.Error(t, decode([]byte("allow: {a: b}"), new(config)), name)
	}

	var c config
	require.NoError(t, json.Unmarshal([]byte(`{"Allow": ["a", "b-*"]}`), &c))
	for _, value := range []string{`["c", 7]`, `[false]`, `7`, `[["c"]]`} {
		assert.ErrorContains(t, json.Unmarshal([]byte(`{"Allow": `+value+`}`), &c), "in quotes", value)
	}
	assert.Equal(t, "a,b-*", c.Allow.String(), "an error changes nothing")
}

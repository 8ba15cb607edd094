package main

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/nsinformer/nsinformer/rbacprobe/internal/install"
)

const (
	rbacV1  = "apiVersion: rbac.authorization.k8s.io/v1\n"
	getPods = `{apiGroups: [""], resources: [pods], verbs: [get]}`
)

func roleYAML(kind, name string, rules ...string) string {
	return fmt.Sprintf("---\n%skind: %s\nmetadata: {name: %s}\nrules: [%s]\n", rbacV1, kind, name, strings.Join(rules, ", "))
}

func bindingYAML(kind, roleKind, role, account string) string {
	return fmt.Sprintf("---\n%skind: %s\nmetadata: {name: %[4]s-%[5]s}\nroleRef: {kind: %[3]s, name: %[4]s}\nsubjects: [{kind: ServiceAccount, namespace: ops, name: %[5]s}]\n", rbacV1, kind, roleKind, role, account)
}

func TestEveryFormOfAFileReadsAlike(t *testing.T) {
	install := readFile(t, "testdata/install.yaml")
	want := execute(t.Context(), install, "manifests", "-f", "-")
	require.Zero(t, want.code, want.err)
	var objects []string
	for _, object := range decode(t, install) {
		text, err := json.MarshalIndent(object, "", "\t")
		require.NoError(t, err)
		objects = append(objects, string(text))
	}
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(install)
	require.NoError(t, err)
	list := `{"apiVersion": "v1", "kind": "List", "items": [` + strings.Join(objects, ",") + "]}"

	for form, text := range map[string]string{
		"CRLF":            strings.ReplaceAll(install, "\n", "\r\n"),
		"CR":              strings.ReplaceAll(install, "\n", "\r"),
		"UTF-8 BOM":       "\ufeff" + install,
		"UTF-16":          utf16,
		"empty documents": "---\n" + strings.ReplaceAll(install, "---\n", "--- # next\n# nothing\n---\n\n---\n") + "---",
		"twice":           install + "---\n" + install,
		"JSON stream":     strings.Join(objects, "\n"),
		"JSON documents":  strings.Join(objects, "\n---\n"),
		"JSON List":       list,
		"YAML List":       "apiVersion: v1\nkind: List\nitems:\n- " + strings.NewReplacer("\n", "", "\t", " ").Replace(list),
	} {
		assert.Equal(t, want, execute(t.Context(), "", "manifests", "-f", writeFile(t, "install", text)), form)
	}
	first, second, _ := strings.Cut(install, "---\n")
	assert.Equal(t, want, execute(t.Context(), first, "manifests", "-f", writeFile(t, "second", second), "-f", "-"), "two files")
}

func TestATypedListImpliesItsKind(t *testing.T) {
	r := execute(t.Context(), rbacV1+"kind: RoleList\nitems: [{metadata: {name: a, namespace: b}}]", "convert", "--namespaces=t")
	assert.Equal(t, []string{"Role b/a: "}, summarize(t, r))
}

func TestBadFilesNameFileAndCause(t *testing.T) {
	good := roleYAML("Role", "a", getPods)
	for _, test := range []struct{ text, cause string }{
		{"", "no ClusterRole or Role found"},
		{"team-a\nteam-b\n", "document 1: not a Kubernetes object"},
		{good + "---\nrules: []", "document 2: not a Kubernetes object"},
		{good + "---\nkind: [", "document 2: error converting YAML to JSON"},
		{`{"kind": "Role",`, "document 1: "},
		{"\x1f\x8b\x08\x00", "control characters"},
		{good + strings.TrimPrefix(roleYAML("Role", "b", getPods), "---"), `key "apiVersion" already set`},
		{roleYAML("Role", "a", `{apiGroups: [""], resources: [secrets], resourceName: [a], verbs: [get]}`), `Role "a": unknown field "rules[0].resourceName"`},
		{roleYAML("Role", "a", `{apiGroups: [""], resources: [pods], verbs: get}`), "rules.verbs of type []string"},
		{roleYAML("Role", "a", `{resources: [pods], verbs: [get]}`), `Role "a": rule 1 has no apiGroups`},
		{roleYAML("Role", `""`, getPods), "has no metadata.name"},
		{roleYAML("Clusterrole", "a", getPods), `has no kind "Clusterrole"`},
		{good + roleYAML("Role", "a"), "defined twice"},
		{good + roleYAML("Role", "b", getPods), `among Role "ops/a", Role "ops/b"`},
		{roleYAML("Role", "a"), `no rules for a tenant's objects in Role "ops/a"`},
		{roleYAML("ClusterRole", "a") + "aggregationRule: {clusterRoleSelectors: [{matchExpressions: [{key: a, operator: Is}]}]}", "not a valid label selector operator"},
		{good + bindingYAML("ClusterRoleBinding", "Role", "a", "x"), `cannot refer to a role of kind "Role"`},
		{good + strings.Replace(bindingYAML("RoleBinding", "Role", "a", "x"), "ServiceAccount", "Serviceaccount", 1), "subject 1 needs a name, and the kind"},
		{good + bindingYAML("RoleBinding", "Role", "a", "x") + bindingYAML("RoleBinding", "ClusterRole", "a", "x"), "different roles or subjects"},
		{"{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, spec: {scope: cluster}}", `not "cluster"`},
		{strings.Repeat(`{"apiVersion": "v1", "kind": "List", "items": [`, 9) + strings.Repeat("]}", 9), "nested more than 8 deep"},
	} {
		file := writeFile(t, "bad.yaml", test.text)
		r := execute(t.Context(), "", "manifests", "-f", file, "--serviceaccount", "ops:a")
		assert.Equal(t, exitFailure, r.code, test.cause)
		assert.Contains(t, r.err, file+": ")
		assert.Contains(t, r.err, test.cause)
		assert.Empty(t, r.out)
	}
	assert.Contains(t, execute(t.Context(), "", "manifests", "-f", "absent.yaml").err, "absent.yaml: no such file")
	assert.Contains(t, execute(t.Context(), "", "manifests", "-f", "testdata").err, "is a directory")
	_, err := install.Read([]string{"-"}, endless{}, install.Options{})
	assert.ErrorContains(t, err, "standard input: larger than the limit of 64 MiB")
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { clear(p); return len(p), nil }

func TestErrorsDoNotQuoteSecrets(t *testing.T) {
	secret := rand.Text()
	r := execute(t.Context(), "apiVersion: v1\nstringData: {token: "+secret+"}", "manifests", "-f", "-")
	assert.Equal(t, exitFailure, r.code)
	assert.NotContains(t, r.err, secret)
}

package main

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/nsinformer/nsinformer/internal/dev/testbed"
	"github.com/nsinformer/nsinformer/rbacprobe"
)

// summarize returns a line for each generated object.
func summarize(t *testing.T, r result) (lines []string) {
	require.Zero(t, r.code, r.err)
	for _, object := range decode(t, r.out) {
		var content struct {
			Rules    []rbacv1.PolicyRule `json:"rules"`
			RoleRef  rbacv1.RoleRef      `json:"roleRef"`
			Subjects []rbacv1.Subject    `json:"subjects"`
		}
		require.NoError(t, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &content))
		line := object.GetKind() + " " + object.GetNamespace() + "/" + object.GetName() + ": " + rbacprobe.Describe(content.Rules)
		for _, s := range content.Subjects {
			line += content.RoleRef.Name + " to " + s.Namespace + "/" + s.Name
		}
		lines = append(lines, line)
	}
	return lines
}

func TestManifestsNeedNoCluster(t *testing.T) {
	want := readFile(t, "testdata/manifests.yaml")
	for _, selection := range []string{"--namespaces=team-a,team-b", "--namespaces=team-b,team-{a,b}", "--namespaces-file=" + writeFile(t, "names", "team-b\r\nteam-a\r\n")} {
		r := execute(t.Context(), "", "manifests", "-f", "testdata/install.yaml", selection)
		assert.Equal(t, want, r.out)
		assert.Contains(t, r.err, "no RoleBinding can grant them")
	}
}

func TestManifestsReproduceThemselves(t *testing.T) {
	for _, format := range []string{"yaml", "json"} {
		args := []string{"manifests", "--namespaces=a", "--name=custom", "--cluster-scoped", "-f", "testdata/install.yaml"}
		again := execute(t.Context(), execute(t.Context(), "", append(args, "-o", format)...).out, "manifests", "--namespaces=a", "--cluster-scoped", "-f", "-")
		assert.Equal(t, summarize(t, execute(t.Context(), "", args...)), summarize(t, again))
	}
}

func TestWhichRulesGoWhere(t *testing.T) {
	const (
		getSecrets = `{apiGroups: [""], resources: [secrets], verbs: [get]}`
		getLeases  = `{apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get]}`
		bound      = "RoleBinding t/a-namespaced: a-namespaced to ops/x"
	)
	wide := roleYAML("ClusterRole", "a", getPods) + bindingYAML("ClusterRoleBinding", "ClusterRole", "a", "x")
	other := roleYAML("ClusterRole", "b", getSecrets) + bindingYAML("ClusterRoleBinding", "ClusterRole", "b", "z")
	pods := []string{"ClusterRole /a-namespaced: get on pods", bound}
	for name, test := range map[string]struct {
		file, flags, note string
		want              []string
	}{
		"a leader-election Role stays": {
			file: wide + roleYAML("Role", "b", getSecrets) + bindingYAML("RoleBinding", "Role", "b", "x"),
			want: pods, note: `Role "b" is bound more narrowly`,
		},
		"a namespaced install": {file: roleYAML("Role", "a", getPods) + bindingYAML("RoleBinding", "Role", "a", "x"), want: pods},
		"an undefined role":    {file: wide + bindingYAML("ClusterRoleBinding", "ClusterRole", "view", "x"), want: pods, note: `"view" is bound to the controller but not defined`},
		"chosen by subject":    {file: wide + other, flags: "--serviceaccount ops:x", want: pods},
		"chosen by role":       {file: wide + other, flags: "--clusterrole a", want: pods},
		"several roles": {
			file: wide + strings.Replace(other, "name: z", "name: x", 1),
			want: []string{"ClusterRole /a-namespaced: get on pods, secrets", bound},
		},
		"another subject": {file: wide, flags: "--subject-user ann", want: []string{pods[0], "RoleBinding t/a-namespaced: a-namespaced to /ann"}},
		"Leases are added in the given home": {
			file: wide, flags: "--lease-role -n home", note: "The rules have no Leases",
			want: append(pods, "Role home/a-namespaced-leases: create, get, update on leases.coordination.k8s.io", "RoleBinding home/a-namespaced-leases: a-namespaced-leases to ops/x"),
		},
		"Leases as any resource": {
			file: roleYAML("Role", "a", getLeases), flags: "--serviceaccount ops:x",
			want: []string{"ClusterRole /a-namespaced: get on leases.coordination.k8s.io", bound},
		},
		"wildcards are never granted cluster-wide": {
			file:  roleYAML("Role", "a", `{apiGroups: ["", apps], resources: ["*"], verbs: [get]}`, `{apiGroups: [""], resources: [nodes/proxy], verbs: [get]}`),
			flags: "--serviceaccount ops:x --cluster-scoped", note: "does not grant: get on *.\n",
			want: []string{
				"ClusterRole /a-namespaced: get on *; get on *.apps", bound,
				"ClusterRole /a-namespaced-cluster-scoped: get on nodes/proxy", "ClusterRoleBinding /a-namespaced-cluster-scoped: a-namespaced-cluster-scoped to ops/x",
			},
		},
		"a mistyped verb": {
			file: roleYAML("Role", "a", `{apiGroups: [""], resources: [pods], verbs: ["get, list"]}`), flags: "--serviceaccount ops:x",
			want: []string{`ClusterRole /a-namespaced: "get, list" on pods`, bound}, note: "looks mistyped",
		},
	} {
		r := execute(t.Context(), test.file, strings.Fields("manifests -f - --namespaces t --lease-role=false "+test.flags)...)
		assert.Equal(t, test.want, summarize(t, r), name)
		assert.Contains(t, r.err, test.note, name)
	}
	assert.Contains(t, execute(t.Context(), wide+other, "manifests", "-f", "-").err, "--serviceaccount=ops:x\n  --serviceaccount=ops:z")
}

func TestTextStaysTextInManifests(t *testing.T) {
	const text = `"x\n---\nkind: Secret\u2028# y"`
	file := roleYAML("ClusterRole", text, getPods, `{apiGroups: [""], resources: [nodes], resourceNames: [`+text+`], verbs: [`+text+`]}`)
	name := "x\n---\nkind: Secret\u2028# y"
	r := execute(t.Context(), file, "manifests", "-f", "-", "--namespaces=123,no", "--subject-user", name)
	assert.Equal(t, []string{
		"ClusterRole /" + name + "-namespaced: get on pods",
		"RoleBinding 123/" + name + "-namespaced: " + name + "-namespaced to /" + name,
		"RoleBinding no/" + name + "-namespaced: " + name + "-namespaced to /" + name,
	}, summarize(t, r))
}

func TestManifestsFromTheCluster(t *testing.T) {
	s := newSite(t)
	tenant := s.namespace()
	require.NoError(t, s.plane.CreateRole(t.Context(), s.name, testbed.Rule("", "pods,nodes", "get")))
	r := s.run("manifests", "--clusterrole", s.name, "--subject-user=https://id/ann", "--namespaces", s.name+"-*,!"+s.home)
	assert.Equal(t, []string{"RoleBinding " + tenant + "/" + s.name + "-https---id-ann: " + s.name + " to /https://id/ann"}, summarize(t, r))
	assert.Contains(t, r.err, "get on nodes")

	r = s.run("manifests", "--role=extension-apiserver-authentication-reader", "-n=kube-system", "--subject-user=ann", "--name=n", "--lease-role=false", "-A")
	assert.Equal(t, []string{"ClusterRole /n: get, list, watch on configmaps named extension-apiserver-authentication", "ClusterRoleBinding /n: n to /ann"}, summarize(t, r))
}

func TestBuiltinKindsMatchTheServer(t *testing.T) {
	_, lists, err := testbed.Shared(t).Admin.Discovery().ServerGroupsAndResources()
	require.NoError(t, err)
	require.NotEmpty(t, lists)
	kinds := builtinKinds()
	for _, list := range lists {
		group, _, _ := strings.Cut(strings.TrimPrefix(list.GroupVersion, "v1"), "/")
		if group == "example.com" {
			continue // another test's
		}
		for _, resource := range list.APIResources {
			parent, _, _ := strings.Cut(resource.Name, "/")
			assert.Equal(t, !resource.Namespaced, slices.Contains(kinds[group], parent), "%s in %s", resource.Name, list.GroupVersion)
		}
	}
}

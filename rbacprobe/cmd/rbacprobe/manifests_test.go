package main

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nsinformer/nsinformer/internal/dev/testbed"
	"github.com/nsinformer/nsinformer/rbacprobe"
	"github.com/nsinformer/nsinformer/rbacprobe/internal/scopes"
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
		line += content.RoleRef.Name
		for _, s := range content.Subjects {
			line += " to " + s.Namespace + "/" + s.Name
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

func TestABindingAtHomeReproducesItself(t *testing.T) {
	args := []string{"manifests", "--namespaces=t", "-f", "-"}
	first := execute(t.Context(), bindingYAML("ClusterRoleBinding", "ClusterRole", "view", "x"), args...)
	require.Contains(t, first.out, "-at-home")
	assert.Equal(t, summarize(t, first), summarize(t, execute(t.Context(), first.out, args...)))
}

const (
	getSecrets = `{apiGroups: [""], resources: [secrets], verbs: [get]}`
	getNodes   = `{apiGroups: [""], resources: [nodes], verbs: [get]}`
	getLeases  = `{apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get]}`
)

// clusterGrant returns a ClusterRole and a ClusterRoleBinding to a service account in "ops".
func clusterGrant(role, account string, rules ...string) string {
	return roleYAML("ClusterRole", role, rules...) + bindingYAML("ClusterRoleBinding", "ClusterRole", role, account)
}

// localGrantYAML returns a role and a RoleBinding in a namespace, to the service account ops:x.
func localGrantYAML(namespace, kind, role string, rules ...string) string {
	text := roleYAML(kind, role, rules...) + bindingYAML("RoleBinding", kind, role, "x")
	return strings.ReplaceAll(text, "metadata: {", "metadata: {namespace: "+namespace+", ")
}

var nameHash = regexp.MustCompile(`-[0-9a-f]{8}\b`)

// unhashed leaves the hashes out of generated names.
func unhashed(lines []string) []string {
	for i, line := range lines {
		lines[i] = nameHash.ReplaceAllString(line, "")
	}
	return lines
}

func TestWhichRulesGoWhere(t *testing.T) {
	const bound = "RoleBinding t/a-x-namespaced: a-x-namespaced to ops/x"
	wide, other := clusterGrant("a", "x", getPods), clusterGrant("b", "z", getPods)
	pods := []string{"ClusterRole /a-x-namespaced: get on pods", bound}
	grant := func(namespace, part, rules string) []string {
		kind, name := "Role ", namespace+"/a-x-namespaced-"+part
		if namespace == "" {
			kind = "ClusterRole "
		}
		return []string{kind + name + ": " + rules, strings.TrimSpace(kind) + "Binding " + name + ": a-x-namespaced-" + part + " to ops/x"}
	}
	virtual := clusterGrant("a", "x", getPods, `{apiGroups: [example.com], resources: [inspectors], verbs: [approve]}`)
	for name, test := range map[string]struct {
		file, flags, note string
		want              []string
	}{
		"a Role at home stays": {file: wide + localGrantYAML("ops", "Role", "b", getSecrets), want: pods, note: `RoleBinding "ops/b-x" is not for tenants`},
		"so do Leases elsewhere, and anything in kube-system": {
			file: wide + localGrantYAML("locks", "Role", "b", getLeases) + localGrantYAML("kube-system", "Role", "c", getSecrets), want: pods, note: `"locks/b-x" is not for tenants`,
		},
		"a Role at home, by name": {file: localGrantYAML("ops", "Role", "a", getPods), flags: "--role a", want: pods},
		"a ClusterRole that is bound in a tenant": {
			file: clusterGrant("a", "x", getNodes) + localGrantYAML("other", "ClusterRole", "b", getPods), want: pods, note: "get on nodes",
		},
		"a Role that several tenants have": {
			file: localGrantYAML("u", "Role", "a", getPods) + localGrantYAML("v", "Role", "a", getPods) + localGrantYAML("ops", "Role", "b", getSecrets), want: pods,
		},
		"a RoleBinding never granted nodes": {
			file: localGrantYAML("u", "ClusterRole", "a", getPods, getNodes), flags: "--cluster-scoped", want: pods, note: "which does not grant them: get on nodes",
		},
		"an undefined role is bound as it is": {
			file: wide + bindingYAML("ClusterRoleBinding", "ClusterRole", "view", "x"),
			want: append(pods, "RoleBinding t/view-x: view to ops/x", "RoleBinding ops/view-x-at-home: view to ops/x"), note: `all the rules of ClusterRole "view"`,
		},
		"so is an aggregated role, of which nothing is copied": {
			file: aggregatedYAML + bindingYAML("ClusterRoleBinding", "ClusterRole", "a", "x") + roleYAML("ClusterRole", "part, labels: {to: a}", getSecrets, getLeases),
			want: []string{"RoleBinding t/a-x: a to ops/x", "RoleBinding ops/a-x-at-home: a to ops/x"},
		},
		"the cluster-scoped rules of its parts are known": {
			file: aggregatedYAML + bindingYAML("ClusterRoleBinding", "ClusterRole", "a", "x") + roleYAML("ClusterRole", "part, labels: {to: a}", getNodes) +
				roleYAML("ClusterRole", "unrelated", `{nonResourceURLs: [/metrics], verbs: [get]}`),
			want: []string{"RoleBinding t/a-x: a to ops/x", "RoleBinding ops/a-x-at-home: a to ops/x"}, note: "keeps them): get on nodes.",
		},
		"a visitor to the controller's home stays there": {
			file: wide + strings.Replace(localGrantYAML("ops", "ClusterRole", "b", getSecrets), "ops, name: x", "monitoring, name: prometheus", 1),
			want: pods, note: `RoleBinding "ops/b-x" is not for tenants`,
		},
		"every subject":     {file: wide + other, want: append(pods, "ClusterRole /b-z-namespaced: get on pods", "RoleBinding t/b-z-namespaced: b-z-namespaced to ops/z")},
		"chosen by subject": {file: wide + other, flags: "--serviceaccount ops:x", want: pods},
		"chosen by role":    {file: wide + other, flags: "--clusterrole a", want: pods},
		"another subject": {
			file: wide, flags: "--subject-user ann", note: "takes the place of",
			want: []string{"ClusterRole /a-ann-namespaced: get on pods", "RoleBinding t/a-ann-namespaced: a-ann-namespaced to /ann"},
		},
		"Leases and settings at home": {
			file: wide + clusterGrant("b", "x", getSecrets, getLeases),
			want: slices.Concat([]string{"ClusterRole /a-x-namespaced: get on pods, secrets", bound}, grant("ops", "leases", "get on leases.coordination.k8s.io"), grant("ops", "home", "get on secrets")),
		},
		"Leases are added to a role alone": {
			file: roleYAML("ClusterRole", "a", getPods), flags: "--serviceaccount ops:x -n home", note: "The rules have no Leases",
			want: append(pods, grant("home", "leases", "create, get, update on leases.coordination.k8s.io")...),
		},
		"Leases as any resource": {
			file: roleYAML("Role", "a", getLeases), flags: "--serviceaccount ops:x --lease-role=false",
			want: []string{"ClusterRole /a-x-namespaced: get on leases.coordination.k8s.io", bound},
		},
		"sharing": {file: wide, flags: "--share-leases locks", want: append(pods, grant("locks", "share", "create, delete, get, list, update, watch on leases.coordination.k8s.io")...)},
		"the hold": {
			file: wide, flags: "--hold --name n",
			want: []string{"ClusterRole /n: get on namespaces, pods; get, list, patch, watch on rolebindings.rbac.authorization.k8s.io named n", "RoleBinding t/n: n to ops/x"},
		},
		"wildcards are spelt out cluster-wide": {
			file: clusterGrant("a", "x", `{apiGroups: [metrics.k8s.io], resources: ["*"], verbs: [get]}`), flags: "--cluster-scoped", note: "wildcards match: get on *.metrics.k8s.io",
			want: append([]string{"ClusterRole /a-x-namespaced: get on *.metrics.k8s.io", bound}, grant("", "cluster-scoped", "get on nodes.metrics.k8s.io")...),
		},
		"a RoleBinding can grant bind": {
			file: clusterGrant("a", "x", getPods, `{apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], resourceNames: [w], verbs: [bind]}`), flags: "--cluster-scoped",
			want: []string{"ClusterRole /a-x-namespaced: get on pods; bind on clusterroles.rbac.authorization.k8s.io named w", bound},
		},
		"an unknown scope": {
			file: virtual, flags: "--cluster-scoped", note: "of unknown scope",
			want: []string{"ClusterRole /a-x-namespaced: get on pods; approve on inspectors.example.com", bound},
		},
		"a placed resource": {
			file: virtual, flags: "--cluster-scoped --resource-scope inspectors.example.com=Cluster",
			want: append(pods, grant("", "cluster-scoped", "approve on inspectors.example.com")...),
		},
		"a merge key": {
			file: bindingYAML("ClusterRoleBinding", "ClusterRole", "a", "x") + "---\n" + rbacV1 + "kind: ClusterRole\nmetadata: {name: a}\nrules:\n- &r " + getPods + "\n- <<: *r\n  resources: [events]\n",
			want: []string{"ClusterRole /a-x-namespaced: get on events, pods", bound},
		},
		"an OLM bundle": {
			file: bundleYAML + roleYAML("ClusterRole", "metrics", `{nonResourceURLs: [/metrics], verbs: [get]}`), flags: "-n ops", note: `ClusterRole "metrics"`,
			want: []string{"ClusterRole /x-bundle-namespaced: get on pods", "RoleBinding t/x-bundle-namespaced: x-bundle-namespaced to ops/x"},
		},
		"OpenShift's kinds": {file: openShiftYAML, want: pods},
		"a group":           {file: wide + strings.Replace(bindingYAML("ClusterRoleBinding", "ClusterRole", "a", "g"), "ServiceAccount", "Group", 1), want: pods, note: `The group "g"`},
		"a mistyped verb": {
			file: clusterGrant("a", "x", `{apiGroups: [""], resources: [pods], verbs: ["get, list"]}`),
			want: []string{`ClusterRole /a-x-namespaced: "get, list" on pods`, bound}, note: "looks mistyped",
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := execute(t.Context(), test.file, strings.Fields("manifests -f - --namespaces t "+test.flags)...)
			assert.Equal(t, test.want, unhashed(summarize(t, r)))
			assert.Contains(t, r.err, test.note)
		})
	}
}

const (
	aggregatedYAML = rbacV1 + "kind: ClusterRole\nmetadata: {name: a}\naggregationRule: {clusterRoleSelectors: [{matchLabels: {to: a}}]}\n"
	bundleYAML     = `{apiVersion: operators.coreos.com/v1alpha1, kind: ClusterServiceVersion, metadata: {name: x.v1, namespace: placeholder},
  spec: {install: {spec: {permissions: [{serviceAccountName: x, rules: [` + getPods + `]}]}}}}
`
	openShiftYAML = `{apiVersion: authorization.openshift.io/v1, kind: ClusterRole, metadata: {name: a}, rules: [{resources: [pods], verbs: [get], attributeRestrictions: null}]}
---
{apiVersion: authorization.openshift.io/v1, kind: ClusterRoleBinding, metadata: {name: a}, roleRef: {name: a}, subjects: [{kind: ServiceAccount, namespace: ops, name: x}]}
`
)

func TestAnUnclearChoiceIsRefusedWithItsCandidates(t *testing.T) {
	wide := clusterGrant("a", "x", getPods)
	two := wide + clusterGrant("b", "z", getPods)
	for _, test := range []struct{ file, flags, want string }{
		{localGrantYAML("ops", "Role", "a", getSecrets), "", "bound only at home. Name each that it needs in a tenant, among:\n  --role=a"},
		{clusterGrant("a", "x", getNodes) + localGrantYAML("ops", "ClusterRole", "b", getPods), "", "--clusterrole=b"},
		{localGrantYAML("u", "Role", "a", getSecrets), "", "--role=a"},
		{localGrantYAML("u", "ClusterRole", "a", getPods) + localGrantYAML("v", "ClusterRole", "b", getSecrets), "", "--clusterrole=b"},
		{wide + localGrantYAML("u", "ClusterRole", "b", getSecrets), "", "it is not clear which roles"},
		{localGrantYAML("u", "Role", "a", getPods) + localGrantYAML("v", "Role", "a", getSecrets), "--role a", "choose one with --namespace"},
		{two, "--name n", "--serviceaccount=ops:x\n  --serviceaccount=ops:z"},
		{
			wide + bindingYAML("ClusterRoleBinding", "ClusterRole", "a", "z") + roleYAML("ClusterRole", "extra", getSecrets), "--clusterrole a --clusterrole extra",
			"whom ClusterRole \"extra\" is for; choose one of:\n  --serviceaccount=ops:x\n  --serviceaccount=ops:z",
		},
		{two, "--hold", "--serviceaccount=ops:x\n  --serviceaccount=ops:z"},
		{two, "--serviceaccount ops:y", `nothing is bound to "system:serviceaccount:ops:y"`},
		{wide + bindingYAML("ClusterRoleBinding", "ClusterRole", "view", "x"), "--hold", "in one RoleBinding"},
		{wide, "--resource-scope pods=cluster", "contradicts"},
		{wide, "--resource-scope cakes.example.com", "is neither"},
	} {
		r := execute(t.Context(), test.file, strings.Fields("manifests -f - --namespaces t "+test.flags)...)
		assert.Equal(t, exitFailure, r.code, test.want)
		assert.Contains(t, r.err, test.want)
		assert.Empty(t, r.out)
	}
}

func TestTwoSubjectsNeverShareAName(t *testing.T) {
	names := sets.New[string]()
	generated := execute(t.Context(), clusterGrant("a", "x", getPods, getLeases), "manifests", "-f", "-", "--namespaces=t").out
	for _, file := range []string{clusterGrant("a", "x", getPods, getLeases), generated} {
		clear(names)
		for _, who := range []string{"--serviceaccount=ops:x", "--serviceaccount=a-b:c", "--serviceaccount=a:b-c", "--serviceaccount=b:c", "--subject-user=c", "--subject-user=a:b-c"} {
			own := sets.New[string]()
			for _, object := range decode(t, execute(t.Context(), file, "manifests", "-f", "-", "--namespaces=t", who).out) {
				own.Insert(object.GetName())
			}
			require.NotEmpty(t, own, who)
			assert.Empty(t, names.Intersection(own), who)
			names = names.Union(own)
		}
	}
}

func TestTextStaysTextInManifests(t *testing.T) {
	const text = `"x\n---\nkind: Secret\u2028# y"`
	file := roleYAML("ClusterRole", text, getPods, `{apiGroups: [""], resources: [nodes], resourceNames: [`+text+`], verbs: [`+text+`]}`)
	name := "x\n---\nkind: Secret\u2028# y"
	r := execute(t.Context(), file, "manifests", "-f", "-", "--namespaces=123,no", "--subject-user", name, "--name", name+"-namespaced")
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
	assert.Equal(t, []string{"RoleBinding " + tenant + "/" + s.name + "-https---id-ann: " + s.name + " to /https://id/ann"}, unhashed(summarize(t, r)))
	assert.Contains(t, r.err, "get on nodes")

	r = s.run("manifests", "--role=extension-apiserver-authentication-reader", "-n=kube-system", "--subject-user=ann", "--name=n", "--lease-role=false", "-A")
	assert.Equal(t, []string{"ClusterRole /n: get, list, watch on configmaps named extension-apiserver-authentication", "ClusterRoleBinding /n: n to /ann"}, summarize(t, r))
}

func TestBuiltinKindsMatchTheServer(t *testing.T) {
	_, lists, err := testbed.Shared(t).Admin.Discovery().ServerGroupsAndResources()
	require.NoError(t, err)
	require.NotEmpty(t, lists)
	table := scopes.Builtin()
	for _, list := range lists {
		group, _, _ := strings.Cut(strings.TrimPrefix(list.GroupVersion, "v1"), "/")
		if group == "example.com" {
			continue // another test's
		}
		for _, resource := range list.APIResources {
			want := map[bool]scopes.Scope{true: scopes.Namespaced, false: scopes.Cluster}[resource.Namespaced]
			assert.Equal(t, want, table.Of(group, resource.Name), "%s in %s", resource.Name, list.GroupVersion)
			if !resource.Namespaced && !strings.HasPrefix(resource.Name, "namespaces") {
				matched := table.Split([]rbacv1.PolicyRule{testbed.Rule(group, "*", "get")}, scopes.Usage{}).Matched
				assert.Contains(t, matched, testbed.Rule(group, resource.Name, "get"))
			}
		}
	}
}

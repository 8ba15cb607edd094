package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"
)

func TestConvertRewritesBindings(t *testing.T) {
	wide := clusterGrant("a", "x", getPods)
	const role, atHome, inTenant = "ClusterRole /a: get on pods", "RoleBinding ops/a-x: a to ops/x", "RoleBinding t/a-x: a to ops/x"
	for name, test := range map[string]struct {
		file, flags, note string
		want              []string
	}{
		"one binding":         {file: wide, want: []string{role, atHome, inTenant}, note: "kubectl delete clusterrolebinding --ignore-not-found -- a-x"},
		"given twice":         {file: wide + wide, want: []string{role, atHome, inTenant, role}},
		"home is also tenant": {file: wide, flags: "--namespaces ops", want: []string{role, atHome, inTenant}},
		"each subject has its own home": {
			file: strings.Replace(wide, "name: x}]", "name: x}, {kind: ServiceAccount, namespace: dev, name: z}, {kind: Group, name: g}]", 1),
			want: []string{role, "RoleBinding dev/a-x: a to dev/z", atHome, inTenant + " to dev/z to /g"},
		},
		"a name is taken at home": {
			file: wide + roleYAML("Role", "a", getSecrets) + bindingYAML("RoleBinding", "Role", "a", "x"), note: `is called "a-x-converted"`,
			want: []string{role, "RoleBinding ops/a-x-converted: a to ops/x", inTenant, "Role /a: get on secrets", "RoleBinding /a-x: a to ops/x"},
		},
		"--namespace is written in": {
			file: wide + "---\n{apiVersion: v1, kind: ServiceAccount, metadata: {name: x}}\n---\n{apiVersion: v1, kind: Namespace, metadata: {name: ops}}", flags: "-n ops",
			want: []string{role, atHome, inTenant, "ServiceAccount ops/x: ", "Namespace /ops: "},
		},
		"cluster-scoped rules are listed": {
			file: clusterGrant("a", "x", getNodes), note: "(--cluster-scoped keeps them): get on nodes.",
			want: []string{"ClusterRole /a: get on nodes", atHome, inTenant},
		},
		"or kept, also for a role of Kubernetes": {
			file: bindingYAML("ClusterRoleBinding", "ClusterRole", "system:auth-delegator", "x"), flags: "--cluster-scoped",
			want: []string{
				"RoleBinding ops/system:auth-delegator-x: system:auth-delegator to ops/x", "RoleBinding t/system:auth-delegator-x: system:auth-delegator to ops/x",
				"ClusterRole /system:auth-delegator-x-cluster-scoped: create on tokenreviews.authentication.k8s.io; create on subjectaccessreviews.authorization.k8s.io",
				"ClusterRoleBinding /system:auth-delegator-x-cluster-scoped: system:auth-delegator-x-cluster-scoped to ops/x",
			},
		},
		"an undefined role": {file: bindingYAML("ClusterRoleBinding", "ClusterRole", "a", "x"), want: []string{atHome, inTenant}, note: `ClusterRole "a" is not in the input`},
		"a Role at home stays": {
			file: localGrantYAML("ops", "Role", "a", getPods), note: "has no right in the tenants, before or after",
			want: []string{"Role ops/a: get on pods", atHome},
		},
		"unless it is named": {
			file: localGrantYAML("ops", "Role", "a", getPods), flags: "--role a",
			want: []string{"Role ops/a: get on pods", atHome, "Role t/a: get on pods", inTenant},
		},
		"naming it renames no other binding, whose role could not change": {
			file: localGrantYAML("ops", "Role", "a", getSecrets) + wide, flags: "--role a",
			want: []string{
				"Role ops/a: get on secrets", atHome, "Role t/a: get on secrets", "RoleBinding t/a-x-converted: a to ops/x",
				role, "RoleBinding ops/a-x-converted: a to ops/x", inTenant,
			},
		},
		"a RoleBinding elsewhere stays": {file: localGrantYAML("u", "ClusterRole", "a", getPods), want: []string{"ClusterRole u/a: get on pods", "RoleBinding u/a-x: a to ops/x"}, note: `"u/a-x" stays`},
		"the hold": {
			file: wide, flags: "--hold", note: `HoldBinding is "a-x"`,
			want: []string{role + "; get on namespaces; get, list, watch, patch on rolebindings.rbac.authorization.k8s.io named a-x", atHome, inTenant},
		},
		"sharing": {
			file: wide, flags: "--share-leases ops",
			want: []string{role, atHome, inTenant, "Role ops/a-x-share: create, delete, get, list, update, watch on leases.coordination.k8s.io", "RoleBinding ops/a-x-share: a-x-share to ops/x"},
		},
		"OpenShift's kinds": {file: openShiftYAML, want: []string{"ClusterRole /a: get on ", "RoleBinding ops/a: a to ops/x", "RoleBinding t/a: a to ops/x"}},
		"a template": {
			file: "{apiVersion: template.openshift.io/v1, kind: Template, metadata: {name: a}, objects: [{kind: ClusterRoleBinding}]}",
			want: []string{"Template /a: "}, note: `Template "a" has a binding nested in it`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := execute(t.Context(), test.file, strings.Fields("convert --namespaces t "+test.flags)...)
			assert.Equal(t, test.want, unhashed(summarize(t, r)))
			assert.Contains(t, r.err, test.note)
		})
	}
}

func TestConvertRefuses(t *testing.T) {
	wide := clusterGrant("a", "x", getPods)
	for _, test := range []struct{ file, flags, want string }{
		{bundleYAML, "", `ClusterServiceVersion "x.v1"`},
		{strings.Replace(wide, "namespace: ops, ", "", 1), "", `service account "x" has no namespace`},
		{wide + clusterGrant("b", "z", getPods), "--share-leases ops", "--serviceaccount=ops:x\n  --serviceaccount=ops:z"},
		{wide + clusterGrant("b", "x", getSecrets), "--hold", "several bindings"},
		{wide + bindingYAML("ClusterRoleBinding", "ClusterRole", "a", "z"), "--hold --serviceaccount ops:x", "would gain the hold's rules"},
		{strings.Replace(wide, "{name: a}", `{name: a, labels: {rbac.authorization.k8s.io/aggregate-to-edit: "true"}}`, 1), "--hold", "part of an aggregated role"},
		{aggregatedYAML + strings.Replace(clusterGrant("b", "x", getPods), "{name: b}", "{name: b, labels: {to: a}}", 1), "--hold", "part of an aggregated role"},
		{bindingYAML("ClusterRoleBinding", "ClusterRole", "view", "x"), "--hold", "cannot be given these"},
		{wide + roleYAML("ClusterRole", "b", getPods), "--clusterrole b", "no binding grants"},
	} {
		r := execute(t.Context(), test.file, strings.Fields("convert --namespaces t "+test.flags)...)
		assert.Equal(t, result{code: exitFailure, err: r.err}, r)
		assert.Contains(t, r.err, test.want)
	}
}

func TestConvertPassesOtherObjectsThrough(t *testing.T) {
	const others = `---
# Source: a chart
apiVersion: v1
kind: ConfigMap
metadata: {name: a, namespace: ops}
data:
  mode: "0440"
  script: |+
    ---
    kept

---
apiVersion: example.com/v1
kind: AllowList
metadata: {name: b, namespace: ops}
spec: {big: 9007199254740993, octal: 0644, flag: yes, ratio: 0.1, when: "2001-01-01"}
`
	wide := clusterGrant("a", "x", getPods)
	assert.True(t, strings.HasSuffix(execute(t.Context(), wide+others, "convert", "--namespaces=t").out, others))
	asJSON := execute(t.Context(), wide+others, "convert", "--namespaces=t", "-o=json").out
	assert.Contains(t, asJSON, "9007199254740993")
	again := execute(t.Context(), asJSON, "convert", "--namespaces=t").out
	assert.Contains(t, again, "big: 9007199254740993")
	assert.Equal(t, decode(t, others), decode(t, again)[3:])
}

func TestConvertingTwiceChangesNothing(t *testing.T) {
	args := []string{"convert", "--namespaces=a,b", "--cluster-scoped"}
	once := execute(t.Context(), readFile(t, "testdata/install.yaml"), args...).out
	require.Contains(t, once, "kind: ClusterRoleBinding")
	assert.Equal(t, decode(t, once), decode(t, execute(t.Context(), once, args...).out))
}

func TestConvertWarnsOfRulesThatLeadBackToEverything(t *testing.T) {
	admin := bindingYAML("ClusterRoleBinding", "ClusterRole", "cluster-admin", "x")
	assert.Contains(t, execute(t.Context(), admin, "convert", "--namespaces=t", "--cluster-scoped").err, "can still give itself rights in any namespace")
}

func TestAsAKustomizeFunction(t *testing.T) {
	input := `apiVersion: config.kubernetes.io/v1
kind: ResourceList
functionConfig: {apiVersion: v1, kind: ConfigMap, metadata: {name: rbacprobe}, data: {namespaces: "t,u"}}
items:
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRoleBinding
  metadata: {name: a, labels: {app: a}, annotations: {helm.sh/hook: pre-install, internal.config.kubernetes.io/id: "1", config.k8s.io/id: "1"}}
  roleRef: {kind: ClusterRole, name: a}
  subjects: [{kind: User, name: ann}]
`
	r := execute(t.Context(), input)
	require.Zero(t, r.code, r.err)
	var output struct {
		Kind  string
		Items []struct{ Metadata map[string]any }
	}
	require.NoError(t, yaml.Unmarshal([]byte(r.out), &output))
	assert.Equal(t, "ResourceList", output.Kind)
	require.Len(t, output.Items, 2)
	assert.Equal(t, map[string]any{
		"namespace": "u", "name": "a", "labels": map[string]any{"app": "a"}, "annotations": map[string]any{"helm.sh/hook": "pre-install"},
	}, output.Items[1].Metadata)

	assert.Contains(t, execute(t.Context(), strings.Replace(input, "namespaces:", "kubeconfig:", 1)).err, `has the key "kubeconfig"`)
	assert.Contains(t, execute(t.Context(), clusterGrant("a", "x", getPods)).err, "name a command")
	assert.Contains(t, execute(t.Context(), "").out, "Usage:")
}

package main

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/nsinformer/nsinformer/internal/dev/testbed"
	"github.com/nsinformer/nsinformer/rbacprobe"
	"github.com/nsinformer/nsinformer/rbacprobe/internal/scopes"
)

// squeeze makes a table independent of the widths of its columns.
func squeeze(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = strings.Join(strings.Fields(line), " ")
	}
	return strings.Join(lines, "\n")
}

// followFixes has a real shell split each printed fix, and runs it.
func (s *site) followFixes(r result) {
	for line := range strings.Lines(r.out) {
		if strings.Contains(line, "| kubectl apply") {
			words, err := exec.Command("sh", "-c", `rbacprobe() { printf '%s\0' "$@"; }; kubectl() { cat; }; `+line).Output()
			require.NoError(s.t, err)
			s.apply(execute(s.t.Context(), "", strings.Split(strings.TrimSuffix(string(words), "\x00"), "\x00")...))
		}
	}
}

func TestManifestsMakeCheckPass(t *testing.T) {
	s := newSite(t)
	a, b := s.namespace(), s.namespace()
	input := []string{"-f", s.file, "--namespaces", a + "," + b}
	check := append([]string{"check"}, input...)
	s.await(exitWrong, check...)

	s.apply(s.run(append([]string{"manifests"}, input...)...))
	out := squeeze(s.await(0, check...).out)
	assert.Contains(t, out, "Subject: "+s.subject())
	assert.Contains(t, out, a+" (all 5) allowed -\n")
	assert.Contains(t, out, s.home+" leases.coordination.k8s.io allowed -\n")
	assert.Contains(t, out, "only with --cluster-scoped:\nget, list, watch on namespaces, nodes\n")
	assert.Contains(t, out, "Held cluster-wide:\nnothing")

	r := s.await(exitWrong, append(check, "--cluster-scoped")...)
	s.followFixes(r)
	assert.Contains(t, squeeze(s.await(0, append(check, "--cluster-scoped")...).out), "Held cluster-wide:\nget, list, watch on namespaces, nodes\n")
}

func TestCheckSaysWhatIsMissingAndItsFixesWork(t *testing.T) {
	s := newSite(t)
	partial, unbound := s.namespace(), s.namespace()
	require.NoError(t, s.plane.CreateRole(t.Context(), s.name, testbed.Rule("", "configmaps", "get"), testbed.Rule("", "namespaces,secrets", "*"), testbed.Rule("apps", "deployments", "*")))
	require.NoError(t, s.plane.Bind(t.Context(), partial, s.name, s.subject()))
	check := []string{"check", "-f", s.file, "--namespaces", partial + "," + unbound}
	var r result
	testbed.Eventually(t, func(c *assert.CollectT) {
		r = s.run(check...)
		assert.Contains(c, squeeze(r.out), partial+" configmaps denied list,watch\n"+partial+" deployments.apps/scale denied update\n")
	})
	assert.Equal(t, exitWrong, r.code)
	assert.Contains(t, squeeze(r.out), unbound+" (all 5) denied (everything)\n")
	assert.Contains(t, squeeze(s.run(append(check, "-o", "wide")...).out), partial+" deployments.apps allowed -\n")
	s.followFixes(r)
	s.await(0, check...)

	assert.Contains(t, s.run("check", "-f", s.file, "--namespaces=absent").out, "# absent: the namespace does not exist\n  kubectl create --kubeconfig="+s.kubeconfig+" namespace absent && rbacprobe")
	assert.Contains(t, s.run("check", "-f", s.file, "--namespace-selector=no=match").err, "no namespace has matched")
	assert.Contains(t, s.run("check", "-f", s.file, "--namespaces=[]").err, "no namespace is selected")
}

func TestCheckAsJSON(t *testing.T) {
	s := newSite(t)
	user := testbed.NewUser(t, s.plane, testbed.Rule("", "pods", "list"))
	user.GrantRules("", testbed.Rule("", "secrets", "get"))
	bound, unbound := user.Bound(), user.Unbound()
	// The user may neither read the role nor list namespaces.
	r := s.run("check", "--clusterrole", user.Name, "--as", user.Name, "--namespaces=/^("+bound+"|"+unbound+")$/", "-o=json")
	assert.Equal(t, exitWrong, r.code, r.err)
	var got map[string]json.RawMessage
	require.NoError(t, json.Unmarshal([]byte(r.out), &got))
	assert.JSONEq(t, `"`+user.Name+`"`, string(got["subject"]))
	assert.JSONEq(t, `{"complete": true, "rules": [{"apiGroups": [""], "resources": ["secrets"], "verbs": ["get"]}],
		"namespaced": [{"apiGroups": [""], "resources": ["secrets"], "verbs": ["get"]}]}`, string(got["clusterWide"]))
	var findings []struct {
		Namespace, Verdict, Fix string
		Missing                 []rbacv1.PolicyRule
	}
	require.NoError(t, json.Unmarshal(got["namespaces"], &findings))
	summary := map[string]string{}
	for _, f := range findings {
		summary[f.Namespace] = f.Verdict + " " + rbacprobe.Describe(f.Missing)
		s.followFixes(result{out: f.Fix})
	}
	assert.Equal(t, map[string]string{bound: "allowed ", unbound: "denied list on pods"}, summary)
	s.await(0, "check", "--clusterrole", user.Name, "--as", user.Name, "--namespaces", unbound)
	s.await(exitWrong, "check", "--clusterrole", user.Name, "--as", user.Name, "--all-namespaces")
}

func TestCheckImpersonatesOnlyOthers(t *testing.T) {
	s := newSite(t)
	tenant := s.namespace()
	s.apply(s.run("manifests", "-f", s.file, "--namespaces", tenant))
	assert.Contains(t, s.run("check", "-f", s.file, "--namespaces", tenant, "--as=ann", "--subject-user=bob").err, "give one subject")
	s.login(s.subject())
	s.await(0, "check", "-f", s.file, "--namespaces", tenant)
	s.login("ann")
	assert.Contains(t, s.await(exitFailure, "check", "-f", s.file, "--namespaces", tenant).err, "cannot impersonate")
	assert.Contains(t, s.await(exitWrong, "check", "-f", s.file, "--clusterrole", s.name+"-viewer", "--namespaces", tenant).out, "Subject: ann")
}

func TestCheckDiscoversClusterScopedKinds(t *testing.T) {
	s := newSite(t)
	s.apply(result{out: `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: docks.example.com}, spec: {
		group: example.com, scope: Cluster, names: {kind: Dock, plural: docks},
		versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`})
	input := []string{"-f", writeFile(t, "role", roleYAML("Role", s.name, getPods, "{apiGroups: [example.com], resources: [docks], verbs: [get]}")), "--namespaces", s.home, "--subject-user=ann"}
	s.apply(s.run(append([]string{"manifests"}, input...)...))
	testbed.Eventually(t, func(c *assert.CollectT) {
		r := s.run(append([]string{"check"}, input...)...)
		assert.Zero(c, r.code)
		assert.Contains(c, r.out, "only with --cluster-scoped:\n  get on docks.example.com")
		assert.Contains(c, r.err, "with another -f: get on docks.example.com")
	})
}

func TestWhatARoleBindingGrantsOnNamespaces(t *testing.T) {
	user := testbed.NewUser(t, testbed.Shared(t), testbed.Rule("", "namespaces,nodes", "*"))
	namespace, client := user.Bound(), kubernetes.NewForConfigOrDie(user.Config()).CoreV1()
	_, getOwn := client.Namespaces().Get(t.Context(), namespace, metav1.GetOptions{})
	_, list := client.Namespaces().List(t.Context(), metav1.ListOptions{})
	_, getNode := client.Nodes().Get(t.Context(), namespace, metav1.GetOptions{})
	beyondRoleBinding := func(rule rbacv1.PolicyRule) bool {
		return len(scopes.Builtin().Split([]rbacv1.PolicyRule{rule}, scopes.Usage{}).Namespaced) == 0
	}
	assert.NoError(t, getOwn)
	assert.False(t, beyondRoleBinding(testbed.Rule("", "namespaces", "get")))
	assert.True(t, apierrors.IsForbidden(list) && beyondRoleBinding(testbed.Rule("", "namespaces", "list")))
	assert.True(t, apierrors.IsForbidden(getNode) && beyondRoleBinding(testbed.Rule("", "nodes", "get")))
}

func TestClusterWideWithoutARulesReview(t *testing.T) {
	user := testbed.NewUser(t, testbed.Shared(t), testbed.Rule("", "pods", "list"))
	user.GrantRules("", testbed.Rule("", "secrets", "get"))
	config := user.Config()
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return testbed.RoundTripper(func(r *http.Request) (*http.Response, error) {
			if strings.HasSuffix(r.URL.Path, "selfsubjectrulesreviews") {
				return nil, io.ErrClosedPipe
			}
			return next.RoundTrip(r)
		})
	})
	access := reviewClusterWide(t.Context(), kubernetes.NewForConfigOrDie(config), []rbacv1.PolicyRule{testbed.Rule("", "pods,secrets", "get,*")}, scopes.Builtin())
	assert.False(t, access.Complete)
	assert.Equal(t, "get on secrets", rbacprobe.Describe(access.Rules))
}

func TestUnknownIsNeitherSuccessNorDenial(t *testing.T) {
	r := &report{Namespaces: []*finding{{Verdict: rbacprobe.Allowed}, {Namespace: "a", Reason: "no\nanswer"}}}
	assert.Equal(t, exitUnknown, exitCodeOf(r))
	var out bytes.Buffer
	require.NoError(t, r.printTable(&out, false))
	assert.Contains(t, out.String(), `# a: "no\nanswer"`)
	r.Leases = &finding{Verdict: rbacprobe.Denied}
	assert.Equal(t, exitWrong, exitCodeOf(r))
}

func TestProgressShowsOnlyOnLongRuns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out bytes.Buffer
		newProgress(&out, 3).close()
		assert.Empty(t, out.String())
		p := newProgress(&out, 3)
		p.step()
		time.Sleep(6 * time.Second) // on the fake clock
		p.close()
		assert.Equal(t, "Made 1 of 3 checks\n", out.String())
	})
}

func TestCheckCoversHome(t *testing.T) {
	s := newSite(t)
	tenant := s.namespace()
	local := localGrantYAML(s.home, "Role", "certs", `{apiGroups: [""], resources: [services], verbs: [get]}`)
	local = strings.ReplaceAll(local, "ops, name: x", s.home+", name: "+s.name)
	check := []string{"check", "-f", s.file, "-f", writeFile(t, "local", local), "--namespaces", tenant}
	s.apply(s.run("manifests", "-f", s.file, "--namespaces", tenant))
	require.NoError(t, s.plane.Unbind(t.Context(), s.home, subject(s.subject()).nameFor(s.name)+"-namespaced-home"))

	var r result
	testbed.Eventually(t, func(c *assert.CollectT) {
		r = s.run(check...)
		assert.Contains(c, squeeze(r.out), tenant+" (all 5) allowed -\n"+s.home+" leases.coordination.k8s.io allowed -\n"+s.home+" (all 2) denied (everything)\n"+s.home+" services denied get\n")
	})
	assert.Equal(t, exitWrong, r.code)
	assert.Contains(t, r.out, "apply the install's RoleBinding")
	s.followFixes(r)
	s.apply(result{out: local})
	s.await(0, check...)
}

func TestCheckOfNoRulesIsAnError(t *testing.T) {
	s := newSite(t)
	for file, want := range map[string]string{
		clusterGrant("a", "x", getNodes):                                            "no rules for a tenant's objects",
		clusterGrant("a", "x", getLeases):                                           "no rules for a tenant's objects",
		aggregatedYAML + bindingYAML("ClusterRoleBinding", "ClusterRole", "a", "x"): `ClusterRole "a"`,
		bindingYAML("ClusterRoleBinding", "ClusterRole", "absent", "x"):             `reading ClusterRole "absent"`,
		localGrantYAML("ops", "Role", "a", getPods):                                 "--role=a",
	} {
		r := s.run("check", "-f", writeFile(t, "install", file), "--namespaces", s.home)
		assert.Equal(t, exitFailure, r.code, file)
		assert.Contains(t, r.err, want)
	}
}

func TestCheckReadsRolesThatTheFilesOnlyBind(t *testing.T) {
	s := newSite(t)
	require.NoError(t, s.plane.CreateRole(t.Context(), s.name, testbed.Rule("", "pods,secrets", "get")))
	file := writeFile(t, "install", strings.ReplaceAll(bindingYAML("ClusterRoleBinding", "ClusterRole", s.name, "x"), "ops", s.home))
	check := []string{"check", "-f", file, "--namespaces", s.namespace()}
	r := s.run(check...)
	assert.Contains(t, squeeze(r.out), "(all 2) denied (everything)\n"+s.home+" secrets denied get")
	s.followFixes(r)
	s.await(0, check...)
}

func TestCheckForCIFailsUntilTheClusterRoleBindingIsGone(t *testing.T) {
	s := newSite(t)
	input := []string{"-f", s.file, "--namespaces", s.namespace(), "--cluster-scoped"}
	s.apply(result{out: withoutDefinition(readFile(t, s.file))})
	s.apply(result{out: withoutDefinition(s.run(append([]string{"convert"}, input...)...).out)})
	s.await(0, append([]string{"check"}, input...)...)
	strict := append([]string{"check", "--fail-on-cluster-wide"}, input...)
	assert.Contains(t, s.await(exitWrong, strict...).out, "that grant them:\n  get, list, watch on configmaps\n")
	require.NoError(t, s.plane.Admin.RbacV1().ClusterRoleBindings().Delete(t.Context(), s.name, metav1.DeleteOptions{}))
	s.await(0, strict...)
}

func TestCheckCannotVouchForAVirtualResource(t *testing.T) {
	for _, verb := range []string{"approve", "*"} {
		t.Run(verb, func(t *testing.T) { checkVirtualResource(t, verb) })
	}
}

func checkVirtualResource(t *testing.T, verb string) {
	s := newSite(t)
	text := clusterGrant(s.name, "x", `{apiGroups: [example.com], resources: [inspectors], verbs: ["`+verb+`"]}`, `{apiGroups: [example.com], resources: [unserved], verbs: [list]}`)
	input := []string{"-f", writeFile(t, "install", strings.ReplaceAll(text, "ops", s.home)), "--namespaces", s.namespace(), "--cluster-scoped"}
	check := append([]string{"check"}, input...)
	s.apply(s.run(append([]string{"convert"}, input...)...))
	r := s.await(exitUnknown, check...)
	assert.Contains(t, squeeze(r.out), "(cluster) inspectors.example.com unknown")
	assert.Contains(t, r.err, "inspectors.example.com, unserved.example.com")
	s.await(0, append(check, "--resource-scope=inspectors.example.com=namespaced")...)
	placed := append(slices.Clone(check), "--resource-scope=inspectors.example.com=cluster")
	s.followFixes(s.await(exitWrong, placed...))
	s.await(0, placed...)
}

func TestAFixGivesNoSubjectTheRoleOfAnother(t *testing.T) {
	s := newSite(t)
	file := writeFile(t, "two", strings.ReplaceAll(clusterGrant("a", "mixer", getPods)+clusterGrant("b", "oven", getSecrets), "ops", s.home))
	input := []string{"-f", file, "--clusterrole=a", "--clusterrole=b", "--namespaces", s.namespace()}
	mixer, oven := file+" --clusterrole=a --serviceaccount="+s.home+":mixer ", file+" --clusterrole=b --serviceaccount="+s.home+":oven "
	assert.Contains(t, s.run(append([]string{"bind"}, input...)...).err, mixer)
	r := s.run(append([]string{"check"}, input...)...)
	assert.Contains(t, r.out, mixer)
	assert.Contains(t, r.out, oven)
	s.followFixes(r)
	s.await(0, append([]string{"check"}, input...)...)
}

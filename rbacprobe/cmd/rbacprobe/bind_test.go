package main

import (
	"context"
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nsinformer/nsinformer/internal/dev/testbed"
	"github.com/nsinformer/nsinformer/rbacprobe"
)

func TestBind(t *testing.T) {
	s := newSite(t)
	a, b := s.namespace(), s.namespace()
	bind := func(args ...string) result {
		return withoutNotes(s.run(append([]string{"bind", "-f", s.file}, args...)...))
	}
	name := subject(s.subject()).nameFor(s.name) + "-namespaced"
	line := func(namespace, action string) string {
		return fmt.Sprintf("%s: rolebinding/%s %s\n", namespace, name, action)
	}
	r := bind("--namespaces", a)
	require.Equal(t, exitFailure, r.code)
	s.followFixes(result{out: r.err})

	assert.Equal(t, result{out: line(a, "created (server dry run)")}, bind("--namespaces", a, "--dry-run"))
	assert.Equal(t, result{out: line(a, "created")}, bind("--namespaces", a))
	s.await(0, "check", "-f", s.file, "--namespaces", a)

	for _, mistake := range [][]string{
		{"--namespaces-file", writeFile(t, "names", "")},
		{"--namespaces-file", writeFile(t, "names", "mistyped-*")},
		{"--namespaces-file", writeFile(t, "names", a), "--namespaces", "mistyped-*"},
		{"--namespaces", a, "-l", "mistyped"},
		{"-l", "mistyped"},
		{"--namespaces", "mistyped"},
	} {
		r = bind(mistake...)
		assert.Equal(t, exitFailure, r.code, mistake)
		assert.Contains(t, r.err, "pruning nothing", mistake)
		assert.Empty(t, r.out, mistake)
	}
	assert.Equal(t, result{out: line(a, "pruned (server dry run)")}, bind("--namespaces-file", writeFile(t, "names", "[]"), "-l", "tenant", "--dry-run"))
	assert.Equal(t, result{out: line(b, "created")}, bind("--namespaces", b, "--serviceaccount=ops:another", "--name", name), "it is not ours to prune")
	assert.Equal(t, exitFailure, bind("--namespaces", a+","+b).code)
	assert.Equal(t, result{out: line(a, "pruned")}, s.run("bind", "--clusterrole", name, "--serviceaccount", s.subject(), "--namespaces=[]"))
}

func TestBindWatchFollowsLabels(t *testing.T) {
	s := newSite(t)
	s.apply(s.run("manifests", "-f", s.file))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	done := make(chan result, 1)
	go func() {
		done <- execute(ctx, "", "bind", "--watch", "-f", s.file, "-l", s.name, "--kubeconfig", s.kubeconfig)
	}()
	tenant := s.namespace()
	for _, step := range []struct {
		label string
		code  exitCode
	}{{`"yes"`, 0}, {"null", exitWrong}} {
		patch := fmt.Appendf(nil, `{"metadata": {"labels": {%q: %s}}}`, s.name, step.label)
		_, err := s.plane.Admin.CoreV1().Namespaces().Patch(ctx, tenant, types.MergePatchType, patch, metav1.PatchOptions{})
		require.NoError(t, err)
		s.await(step.code, "check", "-f", s.file, "--namespaces", tenant)
	}
	cancel()
	r := <-done
	assert.Zero(t, r.code, r.err)
	assert.Contains(t, r.out, "created")
}

// Bindings made by an earlier release must stay ours.
func TestTheOwnerLabelIsAStoredFormat(t *testing.T) {
	s := newSite(t)
	require.Zero(t, s.run("bind", "--clusterrole=system:aggregate-to-view", "--serviceaccount=ops:shipper", "--namespaces", s.home).code)
	binding, err := s.plane.Admin.RbacV1().RoleBindings(s.home).Get(t.Context(), "system:aggregate-to-view-shipper-de376225", metav1.GetOptions{})
	require.NoError(t, err)
	assert.Equal(t, "rbacprobe-de376225bf247fed", binding.Labels[rbacprobe.OwnerLabel])
}

func withoutNotes(r result) result {
	r.err = regexp.MustCompile(`(?m)^note: .*\n`).ReplaceAllString(r.err, "")
	return r
}

func TestBindPrunesWhatTheFirstReleaseMade(t *testing.T) {
	for _, fromFile := range []bool{true, false} {
		s := newSite(t)
		former, input := s.name+"-namespaced", []string{"-f", s.file}
		s.apply(s.run("manifests", "-f", s.file))
		if !fromFile {
			former, input = s.name+"-"+s.home+"-"+s.name, []string{"--clusterrole", s.name, "--serviceaccount", s.subject()}
			require.NoError(t, s.plane.CreateRole(t.Context(), s.name, testbed.Rule("", "pods", "get")))
		}
		staying, leaving := s.namespace(), s.namespace()
		for _, namespace := range []string{staying, leaving} {
			meta := metav1.ObjectMeta{Namespace: namespace, Name: former, Labels: map[string]string{rbacprobe.OwnerLabel: subject(s.subject()).owner()}}
			binding := newBinding(meta, "ClusterRole", former, rbacv1.Subject{Kind: "ServiceAccount", Namespace: s.home, Name: s.name})
			_, err := s.plane.Admin.RbacV1().RoleBindings(namespace).Create(t.Context(), &binding, metav1.CreateOptions{})
			require.NoError(t, err)
		}
		r := s.run(append([]string{"bind", "--namespaces", staying}, input...)...)
		assert.Zero(t, r.code, r.err)
		assert.Contains(t, r.out, leaving+": rolebinding/"+former+" pruned")
		assert.Regexp(t, staying+`: \S+ created\n`+staying+": rolebinding/"+former+" pruned", r.out)
	}
}

func TestBindReportsWhatItWillNotPrune(t *testing.T) {
	s := newSite(t)
	selected, fixed, renamed, converted, unrelated := s.namespace(), s.namespace(), s.namespace(), s.namespace(), s.namespace()
	s.followFixes(s.run("check", "-f", s.file, "--namespaces", fixed))
	s.apply(s.run("manifests", "-f", s.file, "--name", s.name+"-earlier"))
	require.Contains(t, s.run("bind", "-f", s.file, "--name", s.name+"-earlier", "--namespaces", renamed).out, "created")
	s.apply(result{out: withoutDefinition(s.run("convert", "-f", s.file, "--namespaces", converted).out)})
	require.NoError(t, s.plane.Bind(t.Context(), unrelated, "view", s.subject()))

	r := s.run("bind", "-f", s.file, "--namespaces", selected)
	assert.Equal(t, exitWrong, r.code)
	var reported []string
	for _, match := range regexp.MustCompile(`warning: (\S+) is not selected.*\n  kubectl delete .* -- (\S+)`).FindAllStringSubmatch(r.err, -1) {
		reported = append(reported, match[1])
		require.NoError(t, s.plane.Unbind(t.Context(), match[1], match[2]))
	}
	assert.ElementsMatch(t, []string{fixed, renamed, converted}, reported)
	assert.Zero(t, s.run("bind", "-f", s.file, "--namespaces", selected).code)
}

// withoutDefinition cuts the sample install's first object, a CustomResourceDefinition that is too short to apply.
func withoutDefinition(text string) string {
	return text[regexp.MustCompile(`---\napiVersion: v1\n`).FindStringIndex(text)[0]:]
}

func TestBindServesEverySubject(t *testing.T) {
	s := newSite(t)
	tenant := s.namespace()
	file := writeFile(t, "two", strings.ReplaceAll(clusterGrant(s.name, "mixer", getPods)+bindingYAML("ClusterRoleBinding", "ClusterRole", s.name, "oven"), "ops", s.home))
	for _, account := range []string{"mixer", "oven"} {
		s.apply(s.run("manifests", "-f", file, "--serviceaccount", s.home+":"+account))
	}
	r := s.run("bind", "-f", file, "--namespaces", tenant, "--publish-configmap", "list:key")
	require.Zero(t, r.code, r.err)
	assert.Equal(t, 2, strings.Count(s.await(0, "check", "-f", file, "--namespaces", tenant).out, "Subject: "))
	published, err := s.plane.Admin.CoreV1().ConfigMaps(s.home).Get(t.Context(), "list", metav1.GetOptions{})
	require.NoError(t, err)
	assert.Equal(t, map[string]string{"key": tenant + "\n"}, published.Data)

	r = s.run("bind", "-f", file, "--namespaces-configmap", s.home+"/list:key", "--publish-configmap", "list:key")
	assert.Contains(t, r.err, "it would overwrite the selection")
}

func TestBindLeavesLeasesAtHomeAsManifestsDoes(t *testing.T) {
	s := newSite(t)
	file := writeFile(t, "two", strings.ReplaceAll(clusterGrant("a", "mixer", getPods)+clusterGrant("b", "oven", getLeases), "ops", s.home))
	s.apply(s.run("manifests", "-f", file))
	bind := []string{"bind", "-f", file, "--namespaces", s.namespace()}
	r := s.run(bind...)
	assert.Zero(t, r.code, r.err)
	assert.Equal(t, 1, strings.Count(r.out, "created"))

	bind = append(bind, "--lease-role=false")
	s.followFixes(result{out: s.run(bind...).err})
	assert.Regexp(t, `rolebinding/b-oven-\S+ created`, s.run(bind...).out)
}

func TestBindPrunesAFormerNameThatCameFromARoleAtHome(t *testing.T) {
	s := newSite(t)
	staying, leaving := s.namespace(), s.namespace()
	file := writeFile(t, "install", strings.ReplaceAll(localGrantYAML("ops", "ClusterRole", "a", getSecrets)+localGrantYAML("u", "ClusterRole", "b", getPods), "ops", s.home))
	s.apply(s.run("manifests", "-f", file))
	account := serviceAccount(s.home, "x")
	meta := metav1.ObjectMeta{Namespace: leaving, Name: "a-namespaced", Labels: map[string]string{rbacprobe.OwnerLabel: account.owner()}}
	s.apply(result{out: toYAML(t, []any{newBinding(meta, "ClusterRole", meta.Name, account.rbac())})})

	r := s.run("bind", "-f", file, "--namespaces", staying, "--clusterrole=b")
	assert.Regexp(t, `^\S+ \S+ created\n$`, r.out, "it may be that of a run with --clusterrole=a")
	assert.Contains(t, s.run("bind", "-f", file, "--namespaces", staying).out, leaving+": rolebinding/a-namespaced pruned")
}

func TestTheNameOfAStrayStaysText(t *testing.T) {
	s := newSite(t)
	const name = "\x1b[2J'$(echo run)\\\n"
	require.NoError(t, s.plane.CreateRole(t.Context(), s.name, testbed.Rule("", "pods", "get")))
	s.apply(result{out: toYAML(t, []any{newBinding(metav1.ObjectMeta{Namespace: s.namespace(), Name: name}, "ClusterRole", s.name, subject(s.subject()).rbac())})})
	r := s.run("bind", "--clusterrole", s.name, "--serviceaccount", s.subject(), "--namespaces", s.namespace())
	assert.NotContains(t, r.err, "\x1b")
	word, err := exec.Command("bash", "-c", `kubectl() { printf %s "${@: -1}"; }; `+regexp.MustCompile(`kubectl delete .*`).FindString(r.err)).Output()
	require.NoError(t, err)
	assert.Equal(t, name, string(word))
}

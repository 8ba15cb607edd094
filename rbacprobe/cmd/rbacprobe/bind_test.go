package main

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nsinformer/nsinformer/rbacprobe"
)

func TestBind(t *testing.T) {
	s := newSite(t)
	a, b, gitOps := s.namespace(), s.namespace(), s.namespace()
	bind := func(args ...string) result { return s.run(append([]string{"bind", "-f", s.file}, args...)...) }
	line := func(namespace, action string) string {
		return fmt.Sprintf("%s: rolebinding/%s-namespaced %s\n", namespace, s.name, action)
	}
	r := bind("--namespaces", a)
	require.Equal(t, exitFailure, r.code)
	s.followFixes(result{out: r.err})
	s.apply(s.run("manifests", "-f", s.file, "--namespaces", gitOps))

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
	assert.Equal(t, result{out: line(b, "created")}, bind("--namespaces", b, "--serviceaccount=ops:another"), "it is not ours to prune")
	assert.Equal(t, exitFailure, bind("--namespaces", a+","+b).code)
	assert.Equal(t, result{out: line(a, "pruned")}, s.run("bind", "--clusterrole", s.name+"-namespaced", "--serviceaccount", s.subject(), "--namespaces=[]"))
	s.await(0, "check", "-f", s.file, "--namespaces", gitOps)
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
	}{{`"yes"`, 0}, {"null", exitDenied}} {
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
	binding, err := s.plane.Admin.RbacV1().RoleBindings(s.home).Get(t.Context(), "system:aggregate-to-view-ops-shipper", metav1.GetOptions{})
	require.NoError(t, err)
	assert.Equal(t, "rbacprobe-de376225bf247fed", binding.Labels[rbacprobe.OwnerLabel])
}

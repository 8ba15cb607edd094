package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nsinformer/nsinformer/internal/dev/controlplane"
)

func TestDemo(t *testing.T) {
	cache := useBundle(t)
	var out strings.Builder
	err := run(t.Context(), &out, false)
	t.Log(out.String())
	require.NoError(t, err)
	assert.Regexp(t, `(?is)at the cluster scope.*team-b: revision 2 is stable.*team-c: parked: .*team-c: the fix: [^\n]*RoleBinding.*team-c: revision 2 is stable`+
		`.*team-d: sleeping.*team-d: Rollout created.*team-d: active.*team-d: revision 1 is stable`+
		`.*team-b: parked.*team-a: revision 3 is stable.*team-b: untouched, still running 5 web:v2`, out.String())
	assert.NotContains(t, out.String(), "\x1b", "piped output is plain")
	assert.NoDirExists(t, filepath.Join(cache, "nsinformer"), "no program of the control plane is built")
}

// useBundle gives the test what a newcomer has: an envtest bundle and an empty cache folder, which it returns.
func useBundle(t *testing.T) (cache string) {
	bundle, cache := t.TempDir(), t.TempDir()
	for _, program := range []string{"etcd", "kube-apiserver"} {
		path, err := controlplane.Locate(t.Context(), program, os.Stderr)
		require.NoError(t, err)
		require.NoError(t, os.Symlink(path, filepath.Join(bundle, program)))
	}
	// Go's build cache must not move with the cache folder.
	goCache, err := exec.CommandContext(t.Context(), "go", "env", "GOCACHE").Output()
	require.NoError(t, err)
	t.Setenv("GOCACHE", strings.TrimSpace(string(goCache)))
	t.Setenv("XDG_CACHE_HOME", cache)
	t.Setenv("KUBEBUILDER_ASSETS", bundle)
	return cache
}

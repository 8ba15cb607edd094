package main

import (
	"bufio"
	"context"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nsinformer/nsinformer/internal/dev/controlplane"
	"github.com/nsinformer/nsinformer/internal/dev/testbed"
)

func TestTour(t *testing.T) {
	t.Parallel()
	var out strings.Builder
	require.NoError(t, run(t.Context(), &out, nil))
	assert.Regexp(t, `(?is)holds \[team-a/settings team-b/settings\]`+
		`.*team-c is parked: [^\n]*configmaps.*fix: .*RoleBinding.*holds \[team-a/settings team-b/settings\]`+
		`.*holds \[team-a/settings team-b/settings team-c/settings\]`+
		`.*holds \[team-b/settings team-c/settings\]`, out.String())
}

func TestKubeconfigNeedsOnlyReadRights(t *testing.T) {
	t.Parallel()
	plane := testbed.Own(t, controlplane.Options{})
	require.NoError(t, populate(t.Context(), plane))
	require.NoError(t, plane.Bind(t.Context(), "team-a", role, user))
	kubeconfig, err := plane.Kubeconfig(user)
	require.NoError(t, err)

	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	reader, writer := io.Pipe()
	go func() {
		writer.CloseWithError(run(ctx, writer, []string{"--kubeconfig", kubeconfig, "--namespaces", "team-a,team-b"}))
	}()
	var out string
	lines := bufio.NewScanner(reader)
	for lines.Scan() {
		if out += lines.Text() + "\n"; strings.Contains(out, "holds [team-a/settings]") && strings.Contains(out, "team-b is Parked") {
			cancel()
		}
	}
	require.NoError(t, lines.Err())
	assert.Contains(t, out, "holds [team-a/settings]")
	assert.Regexp(t, "team-b is Parked: .*configmaps", out)
}

func TestTheFlagsComeTogether(t *testing.T) {
	for _, args := range [][]string{{"--kubeconfig=file"}, {"--namespaces=team-a"}, {"stray"}} {
		assert.ErrorContains(t, run(t.Context(), io.Discard, args), "give both", args)
	}
}

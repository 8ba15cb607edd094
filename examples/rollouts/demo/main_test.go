package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestDemo(t *testing.T) {
	var out strings.Builder
	err := run(t.Context(), &out, false)
	t.Log(out.String())
	require.NoError(t, err)
	assert.Regexp(t, `(?is)at the cluster scope.*team-b: revision 2 is stable.*team-c: parked: .*team-c: the fix: [^\n]*replicasets.*team-c: revision 2 is stable`+
		`.*team-b: parked.*team-a: revision 3 is stable.*team-b: untouched, still running 5 web:v2`, out.String())
	assert.NotContains(t, out.String(), "\x1b", "piped output is plain")
}

package namespaces_test

import (
	"flag"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"github.com/nsinformer/nsinformer/namespaces"
)

// fromFlags reads a command line, on which VARIABLE=value sets the environment.
func fromFlags(t *testing.T, config *rest.Config, line string) (namespaces.Source, error) {
	for _, variable := range []string{"WATCH_NAMESPACE", "POD_NAMESPACE", "POD_NAME"} {
		t.Setenv(variable, "")
		require.NoError(t, os.Unsetenv(variable))
	}
	namespaces.SetServiceAccountFile(t, "account")
	var args []string
	for word := range strings.FieldsSeq(line) {
		if variable, value, _ := strings.Cut(word, "="); word[0] != '-' {
			t.Setenv(variable, value)
		} else {
			args = append(args, word)
		}
	}
	fs := flag.NewFlagSet("", flag.ContinueOnError)
	fs.SetOutput(io.Discard)
	flags := namespaces.AddFlags(fs)
	if err := fs.Parse(args); err != nil {
		return nil, err
	}
	return flags.Source(config)
}

func TestFlagsWithoutACluster(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "account", "mounted\n")
	write(t, "list", "a team-a team-b")
	for line, want := range map[string]string{
		"":                                      "mounted",
		"POD_NAMESPACE=own":                     "own",
		"POD_NAMESPACE=own WATCH_NAMESPACE=a,b": "a b",
		"WATCH_NAMESPACE=a --namespaces=t-{b,c},!*c --namespaces=d": "d t-b",
		"--namespaces=[]":                            "",
		"WATCH_NAMESPACE=a --namespaces-file=list":   "a team-a team-b",
		"--namespaces-file=list --namespaces=team-*": "team-a team-b",
	} {
		synctest.Test(t, func(t *testing.T) {
			source, err := fromFlags(t, nil, line)
			require.NoError(t, err, line)
			v := consume(t, source).after(time.Second)
			assert.True(t, v.answered, line)
			assert.Equal(t, want, strings.Join(v.names, " "), line)
		})
	}
	source, err := fromFlags(t, nil, "WATCH_NAMESPACE= --all-namespaces")
	require.NoError(t, err)
	assert.True(t, namespaces.IsAll(source))
}

func TestFlagMistakes(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, test := range [][2]string{
		{"", "set POD_NAMESPACE"},
		{"POD_NAMESPACE=Own", `"Own"`},
		{"POD_NAMESPACE=own WATCH_NAMESPACE=", "WATCH_NAMESPACE: it is set but empty"},
		{"WATCH_NAMESPACE=A", `WATCH_NAMESPACE: invalid namespace term "A"`},
		{"--namespaces=", "empty"},
		{"--namespace-selector=", "empty"},
		{"--namespaces-file=", "empty"},
		{"--namespace-selector=a=(", "namespace-selector"},
		{"--namespaces=*", "needs a cluster"},
		{"--namespace-selector=a", "needs a cluster"},
		{"--namespaces-configmap=a/b", "needs a cluster"},
		{"--namespaces-configmap=b", "own namespace is unknown"},
		{"--namespaces-file=a --namespaces-file=b", "already set"},
		{"--namespaces-file=a --namespaces-configmap=a/b", "not both"},
		{"--all-namespaces --namespaces=a", "cannot be combined"},
		{"--all-namespaces --namespace-shard-count=2", "cannot be combined"},
		{"--namespaces=a --namespace-shard-index=0", "needs --namespace-shard-count"},
		{"--namespaces=a --namespace-shard-count=2 POD_NAME=c-2", "index is 2"},
		{"--namespaces=a --namespace-shard-count=2 POD_NAME=c", "ordinal"},
	} {
		_, err := fromFlags(t, nil, test[0])
		assert.ErrorContains(t, err, test[1], test[0])
	}
}

func TestShardReadsOnlyItsOwnLabels(t *testing.T) {
	names := numbered("team", 20)
	list := filepath.Join(t.TempDir(), "list")
	write(t, list, strings.Join(names, "\n"))
	for _, candidates := range []string{"--namespaces=" + strings.Join(names, ","), "--namespaces-file=" + list} {
		synctest.Test(t, func(t *testing.T) {
			server := newFakeServer(allow)
			source, err := fromFlags(t, server.config(), candidates+" --namespace-selector=onboarded=yes --namespace-shard-count=3 POD_NAME=c-1")
			require.NoError(t, err)
			share := consume(t, namespaces.Shard(namespaces.Static(names...), 1, 3)).after(0).names
			require.NotEmpty(t, share)
			assert.Equal(t, share, consume(t, source).after(time.Second).names)
			assert.Equal(t, 2*len(share), server.count())
		})
	}
}

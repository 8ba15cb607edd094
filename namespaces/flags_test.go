package namespaces_test

import (
	"context"
	"flag"
	"io"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"github.com/nsinformer/nsinformer/internal/dev/testbed"
	"github.com/nsinformer/nsinformer/namespaces"
)

// fromFlags reads a command line, on which VARIABLE=value sets the environment.
func fromFlags(t *testing.T, config *rest.Config, line string, options ...namespaces.FlagOption) (namespaces.Source, error) {
	for _, variable := range []string{"WATCH_NAMESPACE", "POD_NAMESPACE"} {
		t.Setenv(variable, "")
		require.NoError(t, os.Unsetenv(variable))
	}
	namespaces.SetServiceAccountFile(t, "account")
	var args []string
	for word := range strings.FieldsSeq(line) {
		if variable, value, assigns := strings.Cut(word, "="); assigns && word[0] != '-' {
			t.Setenv(variable, value)
		} else {
			args = append(args, word)
		}
	}
	fs := flag.NewFlagSet("", flag.ContinueOnError)
	fs.SetOutput(io.Discard)
	flags := namespaces.AddFlags(fs, options...)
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
		{"--all-namespaces WATCH_NAMESPACE=a", `contradicts WATCH_NAMESPACE="a"`},
		{"--all-namespaces false", "--all-namespaces=false"},
		{"--all-namespaces=maybe", "neither true nor false"},
		{"--namespaces=a, !b", `"!b" belongs to no flag`},
		{"--empty-watch-namespace-means-all WATCH_NAMESPACE=,", "set but empty"},
		{"--empty-watch-namespace-means-all WATCH_NAMESPACE= --all-namespaces=false", "set but empty"},
		{"--empty-watch-namespace-means-all WATCH_NAMESPACE= --namespace-selector=a", "needs a cluster"},
		{"--all-namespaces --namespace-share-group=a/b", "cannot divide a cluster-wide watch"},
		{"--namespaces=a --namespace-share-group=b", "--namespace-share-group: the controller's own namespace is unknown"},
		{"--namespaces=a --namespace-share-group=", "empty"},
	} {
		_, err := fromFlags(t, nil, test[0])
		assert.ErrorContains(t, err, test[1], test[0])
	}
}

func TestStrayArgumentsUnderEachParser(t *testing.T) {
	program := os.Args
	t.Cleanup(func() { os.Args = program })
	parsers := map[string]func(*flag.FlagSet) error{
		"flag": func(fs *flag.FlagSet) error { return fs.Parse(os.Args[1:]) },
		"pflag": func(fs *flag.FlagSet) error {
			outer := pflag.NewFlagSet("", pflag.ContinueOnError)
			outer.AddGoFlagSet(fs)
			return outer.Parse(os.Args[1:])
		},
	}
	for line, want := range map[string]string{
		"--all-namespaces false":                 "--all-namespaces=false",
		"--namespaces a,b ,!b":                   `",!b" belongs to no flag`,
		"--namespace-selector env = prod":        `"=" belongs to no flag`,
		"--namespace-selector env= prod":         `"prod" belongs to no flag`,
		"--namespace-selector env in (prod)":     `"in" belongs to no flag`,
		"--namespaces a,b !b":                    `"!b" belongs to no flag`,
		"--namespaces=a, !b":                     `"!b" belongs to no flag`,
		"--namespaces a, b":                      `"b" belongs to no flag`,
		"--namespaces a --extra-namespaces=b, c": `"c" belongs to no flag`,
		"--namespaces a, --workers 0":            "",
		"--namespaces a,b --workers 0 run":       "",
		"--namespaces a run":                     "",
		"--all-namespaces --workers 0":           "",
		"--all-namespaces true":                  "",
	} {
		for name, parse := range parsers {
			os.Args = strings.Fields("controller " + line)
			fs := flag.NewFlagSet("", flag.ContinueOnError)
			fs.Int("workers", 1, "")
			flags := namespaces.AddFlags(fs, namespaces.WithoutWatchNamespace())
			require.NoError(t, parse(fs), "%s: %s", name, line)
			if _, err := flags.Source(nil); want == "" {
				assert.NoError(t, err, "%s: %s", name, line)
			} else {
				assert.ErrorContains(t, err, want, "%s: %s", name, line)
			}
		}
	}
}

func TestFlagOptions(t *testing.T) {
	t.Chdir(t.TempDir())
	const all = "the whole cluster"
	clusterWide, olm, argo := namespaces.WithDefault(namespaces.All()), namespaces.WithEmptyAsAll(), namespaces.WithOwnNamespace()
	for _, test := range []struct {
		option     namespaces.FlagOption
		line, want string
	}{
		{clusterWide, "", all},
		{clusterWide, "--extra-namespaces=a", all},
		{clusterWide, "WATCH_NAMESPACE=a", "a"},
		{clusterWide, "--namespaces=[]", ""},
		{clusterWide, "POD_NAMESPACE=own --all-namespaces=false", "own"},
		{clusterWide, "WATCH_NAMESPACE= --empty-watch-namespace-means-all", all},
		{namespaces.WithDefault(namespaces.Static("a")), "--extra-namespaces=b", "a b"},
		{olm, "WATCH_NAMESPACE=", all},
		{olm, "WATCH_NAMESPACE=a,b", "a b"},
		{olm, "WATCH_NAMESPACE= --namespaces=a", "a"},
		{olm, "POD_NAMESPACE=own", "own"},
		{argo, "POD_NAMESPACE=own --namespaces=a,!own", "a own"},
		{namespaces.WithoutWatchNamespace(), "WATCH_NAMESPACE=a --all-namespaces", all},
		{namespaces.WithoutWatchNamespace(), "WATCH_NAMESPACE=a POD_NAMESPACE=own", "own"},
		{argo, "--all-namespaces", all},
		{argo, "POD_NAMESPACE=own --namespaces=a --namespace-selector=onboarded=no --extra-namespaces=b", "b own"},
		{argo, "POD_NAMESPACE=own --namespaces=a --namespace-selector=onboarded=yes --extra-namespaces=b", "a b own"},
	} {
		synctest.Test(t, func(t *testing.T) {
			source, err := fromFlags(t, newFakeServer(allow).config(), test.line, test.option)
			require.NoError(t, err, test.line)
			if namespaces.IsAll(source) {
				assert.Equal(t, test.want, all, test.line)
				return
			}
			v := consume(t, source).after(time.Second)
			assert.True(t, v.answered, test.line)
			assert.Equal(t, test.want, strings.Join(v.names, " "), test.line)
		})
	}

	_, err := fromFlags(t, nil, "WATCH_NAMESPACE=", clusterWide)
	assert.ErrorContains(t, err, "set but empty")
	_, err = fromFlags(t, nil, "WATCH_NAMESPACE= --empty-watch-namespace-means-all=false", olm)
	assert.ErrorContains(t, err, "set but empty")
	_, err = fromFlags(t, nil, "--namespaces=a", argo)
	assert.ErrorContains(t, err, "own namespace is unknown")
	_, err = fromFlags(t, nil, "", namespaces.WithDefault(nil))
	assert.ErrorContains(t, err, "nil source")
}

func TestShareGroupFlag(t *testing.T) {
	user := testbed.NewUser(t, testbed.Shared(t), testbed.Rule("coordination.k8s.io", "leases", "get,list,watch,create,update,delete"))
	home := user.Bound()
	source, err := fromFlags(t, user.Config(), "POD_NAMESPACE="+home+" --namespaces=a --extra-namespaces=b --namespace-share-group=web")
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	var answer namespaces.Change
	source.Watch(ctx, func(change namespaces.Change) {
		if !change.Pending && ctx.Err() == nil {
			answer = change
			cancel()
		}
	})
	assert.ElementsMatch(t, []string{"a", "b"}, answer.Added)
	require.NotNil(t, answer.Share)
	assert.Equal(t, home+"/web", answer.Share.Group.String())
}

func TestFlagAfterAStrayArgumentIsAnError(t *testing.T) {
	fs := flag.NewFlagSet("controller", flag.ContinueOnError)
	fs.Bool("leader-elect", false, "")
	flags := namespaces.AddFlags(fs, namespaces.WithDefault(namespaces.All()))
	require.NoError(t, fs.Parse([]string{"--leader-elect", "true", "--namespaces", "team-a"}))
	_, err := flags.Source(nil)
	assert.ErrorContains(t, err, `--namespaces is ignored, as it follows the argument "true"`)
}

package main

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/client-go/dynamic"

	"github.com/nsinformer/nsinformer/internal/dev/controlplane"
	"github.com/nsinformer/nsinformer/internal/dev/testbed"
)

func TestMain(m *testing.M) {
	// No test may find the developer's cluster, or the one that it runs in.
	if err := errors.Join(os.Setenv("KUBECONFIG", os.DevNull), os.Unsetenv("KUBERNETES_SERVICE_HOST")); err != nil {
		panic(err)
	}
	testbed.Main(m)
}

type result struct {
	code     exitCode
	out, err string
}

func execute(ctx context.Context, stdin string, args ...string) result {
	var out, errOut bytes.Buffer
	code := run(ctx, args, genericiooptions.IOStreams{In: strings.NewReader(stdin), Out: &out, ErrOut: &errOut})
	return result{code, out.String(), errOut.String()}
}

func readFile(t *testing.T, name string) string {
	content, err := os.ReadFile(name)
	require.NoError(t, err)
	return string(content)
}

func writeFile(t *testing.T, name, content string) string {
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// A site is the sample install, under names of its own, and a real server.
type site struct {
	t          *testing.T
	plane      *controlplane.Plane
	kubeconfig string
	name, home string // of the role and service account, and of their namespace
	file       string
}

func newSite(t *testing.T) *site {
	s := &site{t: t, plane: testbed.Shared(t), name: testbed.Name("shipper")}
	s.home = s.namespace()
	s.file = writeFile(t, "it's $(an) install.yaml", strings.NewReplacer("shipper", s.name, "namespace: ops", "namespace: "+s.home).Replace(readFile(t, "testdata/install.yaml")))
	s.login("admin", "system:masters")
	return s
}

func (s *site) login(user string, groups ...string) {
	var err error
	s.kubeconfig, err = s.plane.Kubeconfig(user, groups...)
	require.NoError(s.t, err)
}

func (s *site) subject() string { return string(serviceAccount(s.home, s.name)) }

// namespace creates a namespace whose name starts with that of the site.
func (s *site) namespace() string {
	name := testbed.Name(s.name)
	require.NoError(s.t, s.plane.CreateNamespace(s.t.Context(), name))
	return name
}

func (s *site) run(args ...string) result {
	return execute(s.t.Context(), "", append(args, "--kubeconfig", s.kubeconfig)...)
}

// await runs a command until it ends with code, because the authorizer sees changes a moment late.
func (s *site) await(code exitCode, args ...string) (r result) {
	s.t.Helper()
	testbed.Eventually(s.t, func(c *assert.CollectT) {
		r = s.run(args...)
		assert.Equal(c, code, r.code, r)
	})
	return r
}

// apply does what "kubectl apply" does with a command's output.
func (s *site) apply(r result) {
	s.t.Helper()
	require.Zero(s.t, r.code, r.err)
	client := dynamic.NewForConfigOrDie(s.plane.AdminConfig())
	for _, object := range decode(s.t, r.out) {
		resource, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind())
		if strings.HasPrefix(object.GetKind(), "Cluster") {
			object.SetNamespace("")
		}
		_, err := client.Resource(resource).Namespace(object.GetNamespace()).Apply(s.t.Context(), object.GetName(), object, metav1.ApplyOptions{FieldManager: "test"})
		require.NoError(s.t, err)
	}
}

func decode(t *testing.T, text string) (objects []*unstructured.Unstructured) {
	for decoder := utilyaml.NewYAMLToJSONDecoder(strings.NewReader(text)); ; {
		var object map[string]any
		err := decoder.Decode(&object)
		if errors.Is(err, io.EOF) {
			return objects
		}
		require.NoError(t, err)
		if object != nil {
			objects = append(objects, &unstructured.Unstructured{Object: object})
		}
	}
}

func TestMistakesInFlags(t *testing.T) {
	const file = "-f testdata/install.yaml "
	t.Setenv("WATCH_NAMESPACE", "team-a")
	for args, want := range map[string]string{
		"chek":                                                            "Did you mean this?",
		"manifests":                                                       "[filename clusterrole role] is required",
		"manifests --clusterrole=":                                        "needs a name",
		"manifests " + file + "team-a":                                    `unknown command "team-a"`,
		"manifests " + file + "-o table":                                  "must be one of yaml, json",
		"manifests " + file + "-n team-*":                                 "--namespaces selects",
		"manifests " + file + "--name a/b":                                `invalid name "a/b"`,
		"manifests " + file + "--role x":                                  `no Role "x"; there is ClusterRole "shipper", ClusterRole "shipper-viewer"`,
		"manifests " + file + "--namespaces=":                             "--namespaces",
		"manifests " + file + "--serviceaccount shipper":                  "want NAMESPACE:NAME",
		"manifests " + file + "--clusterrole shipper-viewer":              "name the controller with --serviceaccount",
		"manifests " + file + "--namespaces-file testdata/absent":         "testdata/absent",
		"manifests " + file + "--namespace-share-group g":                 "unknown flag",
		"manifests " + file + "--share-leases ops/group":                  "takes the namespace of the group",
		"convert " + file:                                                 "select namespaces with",
		"convert " + file + "-A":                                          "use --namespaces '*'",
		"convert --namespaces a":                                          "standard input has no objects",
		"convert " + file + "--namespaces a --serviceaccount ops:shipper": "converts the bindings of every subject",
		"bind " + file + "--namespaces a --listen 127.0.0.1:0":            "--listen needs --watch",
		"check " + file:                                                   "select namespaces with",
		"bind " + file:                                                    "select namespaces with",
		"bind " + file + "--all-namespaces=false":                         "select namespaces with",
		"bind " + file + "-A":                                             "use --namespaces '*'",
	} {
		r := execute(t.Context(), "", strings.Fields(args)...)
		assert.Equal(t, exitFailure, r.code, args)
		assert.Contains(t, r.err, want, args)
		assert.Empty(t, r.out, args)
	}
}

func TestThereIsNoDefaultServer(t *testing.T) {
	_, err := newCluster(pflag.NewFlagSet("", pflag.ContinueOnError)).config()
	assert.ErrorContains(t, err, "no kubeconfig names a cluster")
}

func TestCompletion(t *testing.T) {
	assert.Contains(t, execute(t.Context(), "", "completion", "bash").out, "__start_rbacprobe")
	assert.Contains(t, execute(t.Context(), "", "__complete", "check", "-o", "").out, "table\nwide\njson\n")
	kubeconfig := writeFile(t, "config", "{apiVersion: v1, kind: Config, contexts: [{name: staging}, {name: live}]}")
	assert.Contains(t, execute(t.Context(), "", "__complete", "check", "--kubeconfig", kubeconfig, "--context", "").out, "live\nstaging\n")
}

package main

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/nsinformer/nsinformer/informers"
	"github.com/nsinformer/nsinformer/internal/dev/testbed"
	"github.com/nsinformer/nsinformer/namespaces"
)

var otherTenants = flag.Int("tenants", 3, "how many tenants there are before one is onboarded")

type syncBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *syncBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(p)
}

func (b *syncBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}

// A binder is the Deployment in the deploy folder, run in this process as its service account.
type binder struct {
	log     syncBuffer
	address string
	probes  corev1.Container
}

// deployBinder applies the folder for a controller called s.name, which lives in s.home.
func (s *site) deployBinder() *binder {
	t := s.t
	resources, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(filesys.MakeFsOnDisk(), "../../deploy")
	require.NoError(t, err)
	text, err := resources.AsYaml()
	require.NoError(t, err)
	s.apply(result{out: strings.NewReplacer("my-controller-system", s.home, "my-controller", s.name).Replace(string(text))})
	deployment, err := s.plane.Admin.AppsV1().Deployments(s.name+"-binder").Get(t.Context(), s.name+"-binder", metav1.GetOptions{})
	require.NoError(t, err)
	pod := deployment.Spec.Template.Spec
	kubeconfig, err := s.plane.Kubeconfig(string(serviceAccount(deployment.Namespace, pod.ServiceAccountName)))
	require.NoError(t, err)

	b, done := &binder{probes: pod.Containers[0]}, make(chan exitCode, 1)
	args := append(slices.Clone(pod.Containers[0].Args), "--listen=127.0.0.1:0", "--kubeconfig", kubeconfig)
	go func() { done <- run(t.Context(), args, genericiooptions.IOStreams{Out: &b.log, ErrOut: &b.log}) }()
	t.Cleanup(func() {
		assert.Zero(t, <-done, b.log.String())
		http.DefaultClient.CloseIdleConnections()
	})
	testbed.Eventually(t, func(c *assert.CollectT) {
		match := regexp.MustCompile(`health checks at (\S+)`).FindStringSubmatch(b.log.String())
		require.NotNil(c, match, b.log.String())
		b.address = match[1]
	})
	return b
}

func (b *binder) awaitProbe(t *testing.T, probe *corev1.Probe, status int) {
	testbed.Eventually(t, func(c *assert.CollectT) {
		response, err := http.Get("http://" + b.address + probe.HTTPGet.Path)
		require.NoError(c, err)
		defer response.Body.Close()
		assert.Equal(c, status, response.StatusCode, b.log.String())
	})
}

func (s *site) label(namespace, value string) {
	patch := fmt.Appendf(nil, `{"metadata": {"labels": {"example.com/%s": %s}}}`, s.name, value)
	_, err := s.plane.Admin.CoreV1().Namespaces().Patch(s.t.Context(), namespace, types.MergePatchType, patch, metav1.PatchOptions{})
	assert.NoError(s.t, err)
}

func TestALabelOnboardsANamespaceThroughTheDeployedBinder(t *testing.T) {
	s := newSite(t)
	file := writeFile(t, "install", strings.ReplaceAll(clusterGrant(s.name, s.name, `{apiGroups: [""], resources: [pods], verbs: [list, watch]}`), "ops", s.home))
	s.apply(s.run("convert", "-f", file, "--namespaces=[]"))
	b := s.deployBinder()
	b.awaitProbe(t, b.probes.LivenessProbe, http.StatusOK)
	b.awaitProbe(t, b.probes.ReadinessProbe, http.StatusServiceUnavailable) // the selector may be mistyped
	var group errgroup.Group
	group.SetLimit(16)
	for range *otherTenants {
		group.Go(func() error { s.label(s.namespace(), `"enabled"`); return nil })
	}
	require.NoError(t, group.Wait())
	b.awaitProbe(t, b.probes.ReadinessProbe, http.StatusOK)

	// The controller has no cluster right.
	config, err := s.plane.User(s.subject())
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	source := namespaces.ConfigMap(config, types.NamespacedName{Namespace: s.home, Name: s.name + "-namespaces"}, "namespaces")
	scope, err := informers.NewScope(ctx, config, source, informers.ScopeOptions{})
	require.NoError(t, err)
	factory := informers.NewSharedInformerFactory(scope, kubernetes.NewForConfigOrDie(config), 0)
	pods := factory.Core().V1().Pods().Informer()
	factory.Start(ctx.Done())
	t.Cleanup(factory.Shutdown)
	testbed.Eventually(t, func(c *assert.CollectT) {
		assert.Equal(c, *otherTenants, strings.Count(b.log.String(), " created\n"))
		assert.True(c, pods.HasSynced())
	})

	var tenant string
	for range 5 {
		tenant = s.namespace()
		start := time.Now()
		s.label(tenant, `"enabled"`)
		testbed.Eventually(t, func(c *assert.CollectT) { assert.True(c, scope.Active(tenant)) })
		t.Logf("onboarded in %v", time.Since(start))
	}
	s.label(tenant, "null")
	testbed.Eventually(t, func(c *assert.CollectT) {
		assert.False(c, scope.Active(tenant))
		assert.Contains(c, b.log.String(), tenant+": rolebinding/"+s.name+" pruned")
	})
	assert.NotContains(t, b.log.String(), "warning:")
}

func TestTheGeneratedRulesSufficeToHoldAndToShare(t *testing.T) {
	for _, command := range []string{"convert", "manifests"} {
		s := newSite(t)
		tenant := s.namespace()
		file := writeFile(t, "install", strings.ReplaceAll(clusterGrant(s.name, s.name, getPods), "ops", s.home))
		input := []string{"-f", file, "--namespaces", tenant, "--hold", "--share-leases", s.home}
		name := s.name + "-" + s.name
		if command == "manifests" {
			input = append(input, "--name", name)
		}
		s.apply(s.run(append([]string{command}, input...)...))
		s.await(0, append([]string{"check", "--name", name}, input...)...)

		config, err := s.plane.User(s.subject())
		require.NoError(t, err)
		ctx, cancel := context.WithCancel(t.Context())
		source := namespaces.Share(config, namespaces.Static(tenant), types.NamespacedName{Namespace: s.home, Name: "group"})
		scope, err := informers.NewScope(ctx, config, source, informers.ScopeOptions{})
		require.NoError(t, err)
		done := make(chan error, 1)
		go func() { done <- scope.HoldBinding(ctx, name, "example.com/clean-up") }()
		testbed.Eventually(t, func(c *assert.CollectT) {
			binding, err := s.plane.Admin.RbacV1().RoleBindings(tenant).Get(ctx, name, metav1.GetOptions{})
			require.NoError(c, err)
			assert.Contains(c, binding.Finalizers, informers.HoldFinalizer)
		})
		cancel()
		assert.NoError(t, <-done)
	}
}

package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nsinformer/nsinformer/examples/rollouts/apis/rollouts/v1alpha1"
	"github.com/nsinformer/nsinformer/examples/rollouts/demo/sandbox"
	"github.com/nsinformer/nsinformer/informers"
	"github.com/nsinformer/nsinformer/internal/dev/controlplane"
	"github.com/nsinformer/nsinformer/internal/dev/testbed"
)

// cluster has the manifests applied. Tests share its Leases and ConfigMap, so they run one at a time.
var cluster *sandbox.Cluster

func TestMain(m *testing.M) {
	if err := withCluster(func() { m.Run() }); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func withCluster(tests func()) error {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	plane, err := controlplane.Start(ctx, controlplane.Options{Controllers: []string{"replicaset"}})
	if err != nil {
		return err
	}
	if cluster, err = sandbox.Install(ctx, plane.AdminConfig()); err != nil {
		_ = plane.Stop()
		return err
	}
	go cluster.RunFakeKubelet(ctx)
	tests()
	return plane.Stop()
}

// A replica is the whole program, run with the Deployment's arguments and the ServiceAccount's token.
type replica struct {
	t               *testing.T
	url, kubeconfig string
	stop            func()
}

func startReplica(t *testing.T, edits ...func(args []string) []string) replica {
	t.Setenv("POD_NAMESPACE", sandbox.Home)
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	args, err := cluster.ControllerArgs(t.Context(), kubeconfig)
	require.NoError(t, err)
	args = append(args, "--drain-period=100ms") // each test's end waits for it
	for _, edit := range edits {
		args = edit(args)
	}
	fs := flag.NewFlagSet("rollouts", flag.ContinueOnError)
	o := addFlags(fs)
	require.NoError(t, fs.Parse(args))
	listener, err := net.Listen("tcp", o.listen)
	require.NoError(t, err)

	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { assert.NoError(t, run(ctx, o, listener)) })
	stop := func() { cancel(); running.Wait() }
	t.Cleanup(stop)
	return replica{t, "http://" + listener.Addr().String(), kubeconfig, stop}
}

func (r replica) get(path string) (code int, body string) {
	response, err := http.Get(r.url + path)
	require.NoError(r.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(r.t, err)
	return response.StatusCode, string(text)
}

// await waits for a namespace's reason. That of a namespace which is not wanted is empty.
func (r replica) await(namespace string, reason informers.Reason) {
	r.t.Helper()
	testbed.Eventually(r.t, func(c *assert.CollectT) {
		namespaces, err := sandbox.Namespaces(r.t.Context(), r.url)
		require.NoError(c, err)
		assert.Equal(c, reason, namespaces[namespace].Reason)
	})
}

// A tenant is a sandbox tenant whose every action must succeed.
type tenant struct {
	sandbox.Tenant
	t *testing.T
}

func newTenant(t *testing.T) tenant {
	created, err := cluster.NewTenant(t.Context(), testbed.Name("team"))
	require.NoError(t, err)
	require.NoError(t, created.Bind(t.Context()))
	return tenant{created, t}
}

func serve(t *testing.T, tenants ...tenant) {
	var names []string
	for _, tenant := range tenants {
		names = append(names, tenant.Name)
	}
	require.NoError(t, cluster.Serve(t.Context(), names...))
}

func (n tenant) patch(spec string)    { require.NoError(n.t, n.Patch(n.t.Context(), spec)) }
func (n tenant) release(image string) { require.NoError(n.t, n.Release(n.t.Context(), image)) }
func (n tenant) promote(revision, step int) {
	require.NoError(n.t, n.Promote(n.t.Context(), revision, step))
}

// pods holds the size of every ReplicaSet in a namespace, by image.
type pods map[string]int32

// await waits until the controller has seen the latest spec, says what is given, and runs exactly these Pods.
func (n tenant) await(message string, want pods) *v1alpha1.Rollout {
	n.t.Helper()
	var rollout *v1alpha1.Rollout
	testbed.Eventually(n.t, func(c *assert.CollectT) {
		var err error
		rollout, err = n.Rollout(n.t.Context())
		require.NoError(c, err)
		assert.Equal(c, rollout.Generation, rollout.Status.ObservedGeneration)
		assert.Equal(c, message, condition(rollout, v1alpha1.ConditionComplete).Message)
		workloads, err := n.Workloads(n.t.Context())
		require.NoError(c, err)
		got := pods{}
		for image, workload := range workloads {
			got[image] = workload.Replicas
		}
		assert.Equal(c, want, got)
	})
	return rollout
}

func (n tenant) workloads() map[string]sandbox.Workload {
	workloads, err := n.Workloads(n.t.Context())
	require.NoError(n.t, err)
	return workloads
}

func (n tenant) awaitService(template string) {
	n.t.Helper()
	testbed.Eventually(n.t, func(c *assert.CollectT) {
		service, err := cluster.Kube.CoreV1().Services(n.Name).Get(n.t.Context(), "web-canary", metav1.GetOptions{})
		require.NoError(c, err)
		assert.Equal(c, template, service.Spec.Selector[v1alpha1.HashLabel])
	})
}

func condition(rollout *v1alpha1.Rollout, kind string) metav1.Condition {
	for _, condition := range rollout.Status.Conditions {
		if condition.Type == kind {
			return condition
		}
	}
	return metav1.Condition{}
}

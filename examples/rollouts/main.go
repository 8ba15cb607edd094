// Command rollouts is a progressive-delivery controller that needs RoleBindings alone.
package main

import (
	"context"
	"flag"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/record"
	"k8s.io/klog/v2"

	"github.com/nsinformer/nsinformer/examples/rollouts/apis/rollouts/v1alpha1"
	"github.com/nsinformer/nsinformer/examples/rollouts/controller"
	"github.com/nsinformer/nsinformer/examples/rollouts/generated/clientset"
	"github.com/nsinformer/nsinformer/examples/rollouts/generated/clientset/scheme"
	rolloutinformers "github.com/nsinformer/nsinformer/examples/rollouts/generated/informers"
	"github.com/nsinformer/nsinformer/informers"
	"github.com/nsinformer/nsinformer/informers/metrics"
	"github.com/nsinformer/nsinformer/namespaces"
)

const (
	component = "rollouts-controller"
	workers   = 4
)

// rules are the rights that a reconcile uses besides list and watch. A namespace
// that lacks one is parked at the start, so no canary gets stuck half-way.
var rules = []rbacv1.PolicyRule{
	{APIGroups: []string{v1alpha1.SchemeGroupVersion.Group}, Resources: []string{"rollouts"}, Verbs: []string{"get"}},
	{APIGroups: []string{v1alpha1.SchemeGroupVersion.Group}, Resources: []string{"rollouts/status", "rollouts/finalizers"}, Verbs: []string{"update"}},
	{APIGroups: []string{"apps"}, Resources: []string{"replicasets"}, Verbs: []string{"create", "update", "delete"}},
	{APIGroups: []string{""}, Resources: []string{"services"}, Verbs: []string{"update"}},
	{APIGroups: []string{""}, Resources: []string{"events"}, Verbs: []string{"create", "patch"}},
}

type options struct {
	flags                     *flag.FlagSet
	kubeconfig, listen, lease string
	onDemand                  bool
	drainPeriod               time.Duration
	namespaces                *namespaces.Flags
}

func addFlags(fs *flag.FlagSet) *options {
	o := &options{flags: fs, namespaces: namespaces.AddFlags(fs)}
	fs.StringVar(&o.kubeconfig, "kubeconfig", "", "The `path` of a kubeconfig. Without it, the Pod's service account is used.")
	fs.StringVar(&o.listen, "listen", "127.0.0.1:8080", "The `address` for /healthz, /readyz, /metrics and /namespaces.")
	fs.StringVar(&o.lease, "lease", component, "The `name` of the Lease, in the controller's own namespace, that elects a leader if there is no --namespace-share-group.")
	fs.BoolVar(&o.onDemand, "on-demand", false, "Watch ReplicaSets and Services only in the namespaces that have a Rollout.")
	fs.DurationVar(&o.drainPeriod, "drain-period", 5*time.Second, "How long reconciles get to end in a namespace that is withdrawn or handed over.")
	return o
}

func (o *options) scope() informers.ScopeOptions {
	scope := informers.ScopeOptions{Rules: rules, DrainPeriod: o.drainPeriod}
	if o.onDemand {
		scope.OnDemand = []schema.GroupVersionResource{v1alpha1.SchemeGroupVersion.WithResource("rollouts")}
	}
	return scope
}

// shares reports whether the replicas divide the namespaces among themselves.
func (o *options) shares() (given bool) {
	o.flags.Visit(func(f *flag.Flag) { given = given || f.Name == "namespace-share-group" })
	return given
}

func main() {
	o := addFlags(flag.CommandLine)
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	listener, err := net.Listen("tcp", o.listen)
	if err == nil {
		err = run(ctx, o, listener)
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "rollouts:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, o *options, listener net.Listener) error {
	config, err := clientcmd.BuildConfigFromFlags("", o.kubeconfig)
	if err != nil {
		return err
	}
	config.QPS, config.Burst = 50, 100
	own, err := namespaces.Own()
	if err != nil {
		return err
	}
	source, err := o.namespaces.Source(config)
	if err != nil {
		return err
	}

	// The scope comes before the clients, so that their writes are fenced.
	group, ctx := errgroup.WithContext(ctx)
	scope, err := informers.NewScope(ctx, config, source, o.scope())
	if err != nil {
		return err
	}
	kube, client := kubernetes.NewForConfigOrDie(config), clientset.NewForConfigOrDie(config)
	kubeFactory := informers.NewSharedInformerFactory(scope, kube, 0)
	rolloutFactory := rolloutinformers.NewSharedInformerFactory(client, 0)
	if err := informers.Adopt(scope, rolloutFactory, &v1alpha1.Rollout{}); err != nil {
		return err
	}

	registry := prometheus.NewRegistry()
	registry.MustRegister(metrics.NewCollector(ctx, scope, "rollouts"))
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	mux.Handle("GET /namespaces", scope.StatusHandler())
	mux.Handle("GET /readyz", scope.ReadyHandler())
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	klog.FromContext(ctx).Info("Serving", "address", listener.Addr().String())
	group.Go(func() error {
		if err := server.Serve(listener); ctx.Err() == nil {
			return err
		}
		return nil
	})

	work := func(ctx context.Context) error {
		events := record.NewBroadcaster(record.WithContext(ctx))
		defer events.Shutdown()
		events.StartRecordingToSink(&typedcorev1.EventSinkImpl{Interface: kube.CoreV1().Events("")})

		c, err := controller.New(scope, kube, client, events.NewRecorder(scheme.Scheme, corev1.EventSource{Component: component}),
			rolloutFactory.Rollouts().V1alpha1().Rollouts(), kubeFactory.Apps().V1().ReplicaSets(), kubeFactory.Core().V1().Services())
		if err != nil {
			return err
		}
		kubeFactory.Start(ctx.Done())
		defer kubeFactory.Shutdown()
		rolloutFactory.Start(ctx.Done())
		defer rolloutFactory.Shutdown()
		c.Run(ctx, workers)
		return nil
	}
	group.Go(func() error {
		if o.shares() {
			return work(ctx)
		}
		// Only the leader starts informers. A standby opens no watch in any tenant's namespace.
		return lead(ctx, config, own, o.lease, work)
	})
	err = group.Wait()
	scope.Wait() // hands this replica's namespaces over
	return err
}

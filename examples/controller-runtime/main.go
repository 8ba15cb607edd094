// Command controller-runtime is an operator that needs only RoleBindings. It signs the ConfigMap that each Signature
// names, with a key from a Secret in its own namespace. docs/controller-runtime.md walks through it.
//
//	POD_NAMESPACE=signer go run ./examples/controller-runtime --kubeconfig ~/.kube/config --namespaces team-a,team-b
package main

import (
	"context"
	"flag"
	"fmt"
	"os"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/nsinformer/nsinformer/informers"
	"github.com/nsinformer/nsinformer/informers/ctrlcache"
	"github.com/nsinformer/nsinformer/namespaces"
)

// rules are the rights that the operator uses in each tenant, besides list and watch.
var rules = []rbacv1.PolicyRule{
	{APIGroups: []string{groupVersion.Group}, Resources: []string{"signatures"}, Verbs: []string{"update"}},
	{APIGroups: []string{""}, Resources: []string{"configmaps"}, Verbs: []string{"create", "update"}},
}

func main() {
	var options ctrl.Options
	flag.StringVar(&options.HealthProbeBindAddress, "probes", "127.0.0.1:8081", "The `address` for /readyz.")
	flag.StringVar(&options.Metrics.BindAddress, "metrics", "127.0.0.1:8080", "The `address` for /metrics and /namespaces.")
	flags := namespaces.AddFlags(flag.CommandLine, namespaces.WithDefault(namespaces.All()))
	flag.Parse()
	ctrl.SetLogger(klog.Background())

	if err := run(ctrl.SetupSignalHandler(), ctrl.GetConfigOrDie(), flags, options); err != nil {
		fmt.Fprintln(os.Stderr, "controller-runtime:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, config *rest.Config, flags *namespaces.Flags, options ctrl.Options) error {
	source, err := flags.Source(config)
	if err != nil {
		return err
	}
	scope, err := informers.NewScope(ctx, config, source, informers.ScopeOptions{Rules: rules})
	if err != nil {
		return err
	}
	options.NewCache = ctrlcache.New(scope, &Signature{}, &corev1.ConfigMap{}, &corev1.Secret{})

	home, err := namespaces.Own()
	if err != nil {
		return err
	}
	options.Cache.ByObject = map[client.Object]cache.ByObject{
		&corev1.Secret{}: {Namespaces: map[string]cache.Config{home: {}}},
	}
	options.LeaderElection, options.LeaderElectionNamespace, options.LeaderElectionID = true, home, "signer"
	options.LeaderElectionReleaseOnCancel = true
	options.Scheme = newScheme()
	mgr, err := ctrl.NewManager(config, options)
	if err != nil {
		return err
	}

	if err := mgr.AddReadyzCheck("namespaces", scope.Ready); err != nil {
		return err
	}
	if err := mgr.AddMetricsServerExtraHandler("/namespaces", scope.StatusHandler()); err != nil {
		return err
	}
	if err := addController(ctx, mgr, scope, &signer{mgr.GetClient(), home}); err != nil {
		return err
	}
	// The manager runs this while it leads. It lets the finalizer finish in a namespace that is being deleted.
	if err := mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
		return scope.HoldBinding(ctx, "signer", finalizer)
	})); err != nil {
		return err
	}
	return mgr.Start(ctx)
}

func addController(ctx context.Context, mgr ctrl.Manager, scope *informers.Scope, reconciler *signer) error {
	if err := mgr.GetFieldIndexer().IndexField(ctx, &Signature{}, configMapIndex, configMapOf); err != nil {
		return err
	}
	return ctrl.NewControllerManagedBy(mgr).
		For(&Signature{}).
		Owns(&corev1.ConfigMap{}).
		Watches(&corev1.ConfigMap{}, handler.EnqueueRequestsFromMapFunc(reconciler.signaturesOfConfigMap)).
		Watches(&corev1.Secret{}, handler.EnqueueRequestsFromMapFunc(reconciler.signaturesOfKey)).
		Complete(ctrlcache.Reconciler(scope, reconciler))
}

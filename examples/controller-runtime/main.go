// Command controller-runtime runs a manager over a changing set of namespaces, with RoleBindings alone.
// Its reconciler notes the number of keys on each ConfigMap that has the label example.com/count=true.
//
//	go run ./examples/controller-runtime --kubeconfig ~/.kube/config --namespaces team-a,team-b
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
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/nsinformer/nsinformer/informers"
	"github.com/nsinformer/nsinformer/informers/ctrlcache"
	"github.com/nsinformer/nsinformer/namespaces"
)

// rules are the rights that the reconciler uses besides list and watch.
var rules = []rbacv1.PolicyRule{{APIGroups: []string{""}, Resources: []string{"configmaps"}, Verbs: []string{"update"}}}

func main() {
	flags := namespaces.AddFlags(flag.CommandLine)
	probes := flag.String("probes", "127.0.0.1:8081", "The `address` for /readyz.")
	flag.Parse()
	ctrl.SetLogger(klog.Background())

	config := ctrl.GetConfigOrDie()
	source, err := flags.Source(config)
	if err == nil {
		err = run(ctrl.SetupSignalHandler(), config, source, ctrl.Options{HealthProbeBindAddress: *probes})
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "controller-runtime:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, config *rest.Config, source namespaces.Source, options ctrl.Options) error {
	options.Metrics = metricsserver.Options{BindAddress: "0"}

	scope, err := informers.NewScope(ctx, config, source, informers.ScopeOptions{Rules: rules})
	if err != nil {
		return err
	}
	options.NewCache = ctrlcache.New(scope, &corev1.ConfigMap{})
	manager, err := ctrl.NewManager(config, options)
	if err != nil {
		return err
	}
	if err := manager.AddReadyzCheck("namespaces", scope.Ready); err != nil {
		return err
	}

	if err := ctrl.NewControllerManagedBy(manager).For(&corev1.ConfigMap{}).Complete(ctrlcache.Reconciler(scope, counter{manager.GetClient()})); err != nil {
		return err
	}
	return manager.Start(ctx)
}

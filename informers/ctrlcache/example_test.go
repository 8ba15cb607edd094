package ctrlcache_test

import (
	"context"
	"fmt"
	"log"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/nsinformer/nsinformer/informers"
	"github.com/nsinformer/nsinformer/informers/ctrlcache"
	"github.com/nsinformer/nsinformer/namespaces"
)

// The manager caches everything in two tenants, and Secrets only in the operator's own namespace.
func ExampleNew() {
	ctx, config := ctrl.SetupSignalHandler(), ctrl.GetConfigOrDie()
	scope, err := informers.NewScope(ctx, config, namespaces.Static("team-a", "team-b"), informers.ScopeOptions{})
	if err != nil {
		log.Fatal(err)
	}
	var options ctrl.Options
	options.Cache.ByObject = map[client.Object]cache.ByObject{
		&corev1.Secret{}: {Namespaces: map[string]cache.Config{"my-operator": {}}},
	}
	options.NewCache = ctrlcache.New(scope, &corev1.ConfigMap{})
	manager, err := ctrl.NewManager(config, options)
	if err != nil {
		log.Fatal(err)
	}
	if err := manager.Start(ctx); err != nil {
		log.Fatal(err)
	}
}

// Only namespaces that have a Deployment are cached.
func ExampleNew_onDemand() {
	ctx, config := ctrl.SetupSignalHandler(), ctrl.GetConfigOrDie()
	scope, err := informers.NewScope(ctx, config, namespaces.Static("team-a", "team-b"), informers.ScopeOptions{
		OnDemand: []schema.GroupVersionResource{appsv1.SchemeGroupVersion.WithResource("deployments")},
	})
	if err != nil {
		log.Fatal(err)
	}
	manager, err := ctrl.NewManager(config, ctrl.Options{NewCache: ctrlcache.New(scope, &appsv1.Deployment{})})
	if err != nil {
		log.Fatal(err)
	}
	if err := manager.Start(ctx); err != nil {
		log.Fatal(err)
	}
}

// A controller whose cluster-scoped object is copied into every tenant reconciles it whenever a tenant comes or goes.
func ExampleNew_clusterScopedOwner() {
	var (
		scope   *informers.Scope
		manager ctrl.Manager
		copier  reconcile.Reconciler
	)
	tenants := source.Func(func(ctx context.Context, queue workqueue.TypedRateLimitingInterface[ctrl.Request]) error {
		scope.Subscribe(ctx, func(informers.Transition) {
			queue.Add(ctrl.Request{NamespacedName: client.ObjectKey{Name: "default-policy"}})
		})
		return nil
	})
	if err := ctrl.NewControllerManagedBy(manager).Named("policies").WatchesRawSource(tenants).Complete(copier); err != nil {
		log.Fatal(err)
	}
}

// A controller passes the wrapped reconciler to its builder's Complete. Here a unit test calls it, on a scope with a nil config.
func ExampleReconciler() {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	scope, err := informers.NewScope(ctx, nil, namespaces.Static("team-a"), informers.ScopeOptions{})
	if err != nil {
		log.Panic(err)
	}
	answered := make(chan struct{})
	scope.Subscribe(ctx, func(informers.Transition) { close(answered) })
	<-answered // the scope knows its namespace

	reconciler := ctrlcache.Reconciler(scope, reconcile.Func(func(_ context.Context, request ctrl.Request) (ctrl.Result, error) {
		fmt.Println("reconciled", request)
		return ctrl.Result{}, nil
	}))
	for _, namespace := range []string{"team-a", "team-b"} {
		if _, err := reconciler.Reconcile(ctx, ctrl.Request{NamespacedName: client.ObjectKey{Namespace: namespace, Name: "web"}}); err != nil {
			log.Panic(err)
		}
	}
	// Output: reconciled team-a/web
}

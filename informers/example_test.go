package informers_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/nsinformer/nsinformer/informers"
	"github.com/nsinformer/nsinformer/informers/metrics"
	"github.com/nsinformer/nsinformer/namespaces"
)

// What a controller's main has at hand.
var (
	config *rest.Config
	resync time.Duration
	scope  *informers.Scope
)

// A unit test passes a nil config and a fake client.
func Example() {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	client := fake.NewClientset(
		&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "team-a", Name: "web"}},
		&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "team-b", Name: "db"}},
	)
	wanted := namespaces.NewSet("team-a")
	scope, err := informers.NewScope(ctx, nil, wanted, informers.ScopeOptions{})
	if err != nil {
		log.Panic(err)
	}
	factory := informers.NewSharedInformerFactory(scope, client, 0)
	lister := factory.Core().V1().Pods().Lister()
	factory.Start(ctx.Done())
	factory.WaitForCacheSync(ctx.Done())

	pods, _ := lister.List(labels.Everything())
	fmt.Println(len(pods))
	if err := errors.Join(wanted.Add("team-b"), scope.WaitActive(ctx, "team-b")); err != nil {
		log.Panic(err)
	}
	pods, _ = lister.List(labels.Everything())
	fmt.Println(len(pods))
	// Output:
	// 1
	// 2
}

func ExampleNewScope() {
	ctx := context.Background()
	scope, err := informers.NewScope(ctx, config, namespaces.Static("team-a", "team-b"), informers.ScopeOptions{})
	if err != nil {
		log.Fatal(err)
	}
	client := kubernetes.NewForConfigOrDie(config)
	factory := informers.NewSharedInformerFactory(scope, client, resync) // client-go's SharedInformerFactory
	factory.Core().V1().Pods().Informer()
	factory.Start(ctx.Done())
}

func ExampleScopeOptions() {
	options := informers.ScopeOptions{Rules: []rbacv1.PolicyRule{
		{APIGroups: []string{"apps"}, Resources: []string{"replicasets"}, Verbs: []string{"create", "update", "delete"}},
	}}
	if _, err := informers.NewScope(context.Background(), config, namespaces.Static("team-a"), options); err != nil {
		log.Fatal(err)
	}
}

func ExampleNewSharedInformerFactory() {
	client := kubernetes.NewForConfigOrDie(config)
	factory := informers.NewSharedInformerFactory(scope, client, resync,
		informers.WithTweakListOptions(func(options *metav1.ListOptions) { options.LabelSelector = "app=web" }))
	factory.Core().V1().Pods().Informer()
}

func ExampleNewDynamicSharedInformerFactory() {
	factory := informers.NewDynamicSharedInformerFactory(scope, dynamic.NewForConfigOrDie(config), resync)
	factory.ForResource(corev1.SchemeGroupVersion.WithResource("pods"))
}

func ExampleNewMetadataSharedInformerFactory() {
	factory := informers.NewMetadataSharedInformerFactory(scope, metadata.NewForConfigOrDie(config), resync)
	factory.ForResource(corev1.SchemeGroupVersion.WithResource("pods"))
}

func ExampleNewInformer() {
	ctx, client := context.Background(), kubernetes.NewForConfigOrDie(config)
	informer := informers.NewInformer(scope, corev1.SchemeGroupVersion.WithResource("pods"), func(namespace string) cache.ListerWatcher {
		return cache.NewListWatchFromClient(client.CoreV1().RESTClient(), "pods", namespace, fields.Everything())
	}, resync)
	go informer.RunWithContext(ctx)
}

func ExampleIsWithdrawn() {
	handler := cache.ResourceEventHandlerFuncs{DeleteFunc: func(obj any) {
		if informers.IsWithdrawn(obj) {
			return // its namespace left the cache, and the object may well exist
		}
		fmt.Println("deleted")
	}}
	handler.OnDelete(&corev1.Pod{})
	// Output: deleted
}

func ExampleScope_Context() {
	ctx, namespace := context.Background(), "team-a"
	work := func(ctx context.Context) { <-ctx.Done() }

	ctx, cancel := scope.Context(ctx, namespace) // before reading the listers
	defer cancel()
	work(ctx)
}

func ExampleScope_Optional() {
	factory := informers.NewSharedInformerFactory(scope, kubernetes.NewForConfigOrDie(config), resync)
	ingresses := factory.Networking().V1().Ingresses().Informer()
	if err := scope.Optional(ingresses); err != nil {
		log.Fatal(err)
	}
	factory.Start(context.Background().Done())
	fmt.Println(scope.Holds(ingresses, "team-a"))
}

func ExampleScope_HoldBinding() {
	ctx := context.Background()
	go func() {
		if err := scope.HoldBinding(ctx, "my-controller", "example.com/clean-up"); err != nil {
			log.Fatal(err)
		}
	}()
}

func ExampleScope_StatusHandler() {
	ctx, mux, registry := context.Background(), http.NewServeMux(), prometheus.NewRegistry()
	mux.Handle("GET /namespaces", scope.StatusHandler())
	mux.Handle("GET /readyz", scope.ReadyHandler())
	registry.MustRegister(metrics.NewCollector(ctx, scope, "main"))
}

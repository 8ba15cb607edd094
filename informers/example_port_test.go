package informers_test

import (
	"context"
	"flag"
	"log"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"

	"github.com/nsinformer/nsinformer/examples/rollouts/apis/rollouts/v1alpha1"
	"github.com/nsinformer/nsinformer/examples/rollouts/generated/clientset"
	rolloutinformers "github.com/nsinformer/nsinformer/examples/rollouts/generated/informers"
	"github.com/nsinformer/nsinformer/informers"
	"github.com/nsinformer/nsinformer/namespaces"
)

// The main of a controller with a CRD. It stays cluster-wide until its operator chooses namespaces.
func ExampleAdopt() {
	ctx := context.Background()

	flags := namespaces.AddFlags(flag.CommandLine, namespaces.WithDefault(namespaces.All()))
	flag.Parse()

	source, err := flags.Source(config)
	if err != nil {
		log.Fatal(err)
	}
	scope, err := informers.NewScope(ctx, config, source, informers.ScopeOptions{})
	if err != nil {
		log.Fatal(err)
	}
	kubeClient := kubernetes.NewForConfigOrDie(config) // after NewScope
	rolloutClient := clientset.NewForConfigOrDie(config)

	kubeFactory := informers.NewSharedInformerFactory(scope, kubeClient, resync)
	rolloutFactory := rolloutinformers.NewSharedInformerFactory(rolloutClient, resync)
	if err := informers.Adopt(scope, rolloutFactory, &v1alpha1.Rollout{}); err != nil {
		log.Fatal(err)
	}

	http.Handle("GET /namespaces", scope.StatusHandler())
	http.Handle("GET /readyz", scope.ReadyHandler())
	go func() { log.Fatal(http.ListenAndServe(":8080", nil)) }()

	kubeFactory.Apps().V1().ReplicaSets().Informer()
	kubeFactory.Start(ctx.Done())
	rolloutFactory.Start(ctx.Done())
}

func ExampleScopeOptions_onDemand() {
	options := informers.ScopeOptions{OnDemand: []schema.GroupVersionResource{
		{Group: "argoproj.io", Version: "v1alpha1", Resource: "rollouts"},
	}}
	if _, err := informers.NewScope(context.Background(), config, namespaces.All(), options); err != nil {
		log.Fatal(err)
	}
}

func ExampleScope_Reconcile() {
	ctx := context.Background()
	queue := workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[cache.ObjectName]())
	pods := informers.NewSharedInformerFactory(scope, kubernetes.NewForConfigOrDie(config), resync).Core().V1().Pods().Lister()
	syncHandler := func(_ context.Context, key cache.ObjectName) error {
		if _, err := pods.Pods(key.Namespace).Get(key.Name); !apierrors.IsNotFound(err) {
			return err
		}
		log.Print("deleted: ", key)
		return nil
	}
	for key, closed := queue.Get(); !closed; key, closed = queue.Get() {
		err := scope.Reconcile(ctx, key.Namespace, func(ctx context.Context) error { return syncHandler(ctx, key) })
		if err != nil {
			queue.AddRateLimited(key)
		} else {
			queue.Forget(key)
		}
		queue.Done(key)
	}
}

func ExampleScope_Sweep() {
	ctx := context.Background()
	services := informers.NewSharedInformerFactory(scope, kubernetes.NewForConfigOrDie(config), resync).Core().V1().Services().Lister()
	deleteUnclaimedBalancers := func(context.Context, []*corev1.Service) error { return nil }

	err := scope.Sweep(ctx, corev1.Resource("services"), func(ctx context.Context) error {
		all, _ := services.List(labels.Everything())
		return deleteUnclaimedBalancers(ctx, all)
	})
	log.Print(err)
}

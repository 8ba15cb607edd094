package namespaces_test

import (
	"context"
	"log"
	"os/signal"
	"syscall"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/nsinformer/nsinformer/informers"
	"github.com/nsinformer/nsinformer/namespaces"
)

func ExampleShare() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	config, err := rest.InClusterConfig()
	if err != nil {
		log.Print(err)
		return
	}
	// Only for a leader that must write outside its share. NewScope puts its fence into config.
	unfenced := kubernetes.NewForConfigOrDie(rest.CopyConfig(config))

	group := types.NamespacedName{Namespace: "my-system", Name: "my-controller"}
	source := namespaces.Share(config, namespaces.Static("team-a", "team-b", "team-c"), group)
	scope, err := informers.NewScope(ctx, config, source, informers.ScopeOptions{})
	if err != nil {
		log.Print(err)
		return
	}
	go runControllers(ctx, scope, config, unfenced)
	<-ctx.Done()
	scope.Wait() // hands this replica's namespaces over
}

func runControllers(context.Context, *informers.Scope, *rest.Config, kubernetes.Interface) {}

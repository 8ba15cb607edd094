// Command quickstart shows one lister over a changing set of namespaces, with RoleBindings alone.
//
// It starts a control plane of its own. With --kubeconfig it follows the
// ConfigMaps of a real cluster instead, until Ctrl-C, and changes nothing there:
//
//	go run ./examples/quickstart --kubeconfig ~/.kube/config --namespaces team-a,team-b
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"github.com/nsinformer/nsinformer/informers"
	"github.com/nsinformer/nsinformer/namespaces"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	signal.Ignore(syscall.SIGPIPE) // or a closed pipe would leave the control plane running
	err := run(ctx, os.Stdout, os.Args[1:])
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "quickstart:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, out io.Writer, args []string) error {
	fs := flag.NewFlagSet("quickstart", flag.ExitOnError)
	kubeconfig := fs.String("kubeconfig", "", "Follow the cluster of the kubeconfig at this `path`, read-only.")
	var pattern namespaces.Pattern
	fs.Var(&pattern, "namespaces", "With --kubeconfig, the namespaces to follow, as a `pattern` such as team-a,team-b.")
	if err := fs.Parse(args); err != nil {
		return err
	}
	if (*kubeconfig == "") != (pattern.String() == "") || fs.NArg() > 0 {
		return errors.New("give both --kubeconfig and --namespaces, or no arguments")
	}
	ctx = klog.NewContext(ctx, logr.Discard()) // the log would repeat what is printed
	if *kubeconfig == "" {
		return tour(ctx, out)
	}

	config, err := clientcmd.BuildConfigFromFlags("", *kubeconfig)
	if err != nil {
		return err
	}
	scope, lister, err := watch(ctx, config, namespaces.Discover(config, namespaces.Filter{Pattern: &pattern}))
	if err != nil {
		return err
	}
	follow(ctx, out, scope, lister)
	return nil
}

// watch is all that a controller does differently. The factory and the lister are client-go's.
func watch(ctx context.Context, config *rest.Config, source namespaces.Source) (*informers.Scope, corelisters.ConfigMapLister, error) {
	scope, err := informers.NewScope(ctx, config, source, informers.ScopeOptions{})
	if err != nil {
		return nil, nil, err
	}
	factory := informers.NewSharedInformerFactory(scope, kubernetes.NewForConfigOrDie(config), 0)
	lister := factory.Core().V1().ConfigMaps().Lister()
	factory.Start(ctx.Done())
	return scope, lister, nil
}

// follow prints the report whenever it has changed.
func follow(ctx context.Context, out io.Writer, scope *informers.Scope, lister corelisters.ConfigMapLister) {
	var last string
	wait.UntilWithContext(ctx, func(context.Context) {
		if next := report(scope, lister); next != last {
			fmt.Fprintln(out, next)
			last = next
		}
	}, time.Second)
}

// report describes each wanted namespace, and what the lister holds.
func report(scope *informers.Scope, lister corelisters.ConfigMapLister) string {
	var text strings.Builder
	status := scope.Status()
	for _, problem := range status.Problems {
		fmt.Fprintf(&text, "  problem: %s\n", problem)
	}
	for _, n := range status.Namespaces {
		fmt.Fprintf(&text, "  %s is %s: %s\n", n.Namespace, n.State, n.Message)
		if n.Fix != "" {
			fmt.Fprintf(&text, "    fix: %s\n", n.Fix)
		}
	}
	configMaps, _ := lister.List(labels.Everything()) // it cannot fail
	var names []string
	for _, configMap := range configMaps {
		names = append(names, cache.MetaObjectToName(configMap).String())
	}
	slices.Sort(names)
	fmt.Fprintf(&text, "  the lister holds %v\n", names)
	return text.String()
}

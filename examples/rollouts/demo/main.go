// Command demo runs the rollouts controller against a real control plane, with RoleBindings
// alone, and reports what it observes. Run it from inside this module.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/nsinformer/nsinformer/examples/rollouts/demo/sandbox"
	"github.com/nsinformer/nsinformer/internal/dev/controlplane"
)

func main() {
	keep := flag.Bool("keep", false, "Leave everything running until Ctrl-C, and print a kubeconfig.")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	signal.Ignore(syscall.SIGPIPE) // or a closed pipe would end this process and leave its children
	err := run(ctx, os.Stdout, *keep)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, out io.Writer, keep bool) (err error) {
	dir, err := os.MkdirTemp("", "rollouts-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	fmt.Fprintln(out, "Starting etcd and kube-apiserver on loopback.")
	plane, err := controlplane.Start(ctx, controlplane.Options{})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, plane.Stop()) }()
	fmt.Fprintf(out, "Kubernetes %s is up. No Pod runs: a stand-in reports each ReplicaSet's Pods as available.\n", plane.Version)
	fmt.Fprintln(out, "Building the controller.")
	if err := buildController(ctx, dir); err != nil {
		return err
	}

	screen := newScreen(out)
	cluster, err := sandbox.Install(ctx, plane.AdminConfig())
	if err != nil {
		return err
	}
	controller, err := startController(ctx, cluster, dir)
	if err != nil {
		return err
	}
	defer controller.stop()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go cluster.RunFakeReplicaSets(ctx)

	if err := (&story{cluster: cluster, controller: controller, screen: screen}).tell(ctx); err != nil {
		if ctx.Err() != nil {
			return errors.New("interrupted")
		}
		return fmt.Errorf("%w\nThe controller's log:\n%s", err, controller.log())
	}
	fmt.Fprintf(out, "\nEvery step was observed, in %s.\n", time.Since(screen.start).Round(time.Second))
	if !keep {
		return nil
	}
	kubeconfig, err := plane.Kubeconfig("you", "system:masters")
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "\nStill running, until Ctrl-C. In another terminal:\n  export KUBECONFIG=%s\n  kubectl get rollouts -A\n  curl %s/namespaces\n",
		kubeconfig, controller.url)
	<-ctx.Done()
	return nil
}

// Package controlplane runs a real etcd and kube-apiserver on loopback, for
// tests, benchmarks and demos. It needs nothing but Go, and builds
// neither program if KUBEBUILDER_ASSETS names an envtest bundle.
package controlplane

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

// Options shape a control plane. The zero value is etcd and an API server with RBAC.
type Options struct {
	// Controllers names the controllers of kube-controller-manager to run, such as "namespace".
	// Envtest bundles lack that program, so the demos do without it.
	Controllers []string
	// Graceful lets the API server drain when it stops or restarts. Otherwise it is killed.
	Graceful bool
	// Flags are added to kube-apiserver's, without leading dashes.
	Flags map[string]string
}

// A Plane is a running control plane.
type Plane struct {
	// Admin is a client that may do anything, without a rate limit.
	Admin kubernetes.Interface
	// Version is the API server's release, such as "v1.34.1".
	Version string

	dir     string
	env     envtest.ControlPlane
	admin   *envtest.AuthenticatedUser
	manager *exec.Cmd
	signing sync.Mutex // envtest's certificate authority is not safe for concurrent use
}

// Start starts a control plane, first building its programs if need be. The caller must Stop it.
func Start(ctx context.Context, options Options) (*Plane, error) {
	dir, err := os.MkdirTemp("", "nsinformer-")
	if err != nil {
		return nil, err
	}
	p := &Plane{dir: dir}
	if err := p.start(ctx, options); err != nil {
		return nil, errors.Join(fmt.Errorf("starting the control plane: %w", err), p.Stop())
	}
	return p, nil
}

func (p *Plane) start(ctx context.Context, options Options) (err error) {
	const startTimeout = 3 * time.Minute
	etcd := &envtest.Etcd{StartTimeout: startTimeout, DataDir: filepath.Join(p.dir, "etcd")}
	// envtest kills a process that outlasts its stop time-out. A CertDir of our own survives restarts.
	server := &envtest.APIServer{StartTimeout: startTimeout, StopTimeout: time.Nanosecond, CertDir: p.dir}
	if options.Graceful {
		server.StopTimeout = time.Minute
	}
	if etcd.Path, err = Locate(ctx, "etcd", os.Stderr); err != nil {
		return err
	}
	if server.Path, err = Locate(ctx, "kube-apiserver", os.Stderr); err != nil {
		return err
	}
	flags := server.Configure().
		Set("advertise-address", "127.0.0.1").
		Set("endpoint-reconciler-type", "none").
		Set("shutdown-watch-termination-grace-period", "1s").
		Set("shutdown-send-retry-after", "true")
	for name, value := range options.Flags {
		flags.Set(name, value)
	}
	p.env = envtest.ControlPlane{Etcd: etcd, APIServer: server}
	if err := p.env.Start(); err != nil {
		return err
	}
	if p.admin, err = p.env.AddUser(envtest.User{Name: "admin", Groups: []string{"system:masters"}}, &rest.Config{QPS: -1}); err != nil {
		return err
	}
	if p.Admin, err = kubernetes.NewForConfig(p.AdminConfig()); err != nil {
		return err
	}
	if err := p.awaitReady(ctx); err != nil {
		return err
	}
	release, err := p.Admin.Discovery().ServerVersion()
	if err != nil {
		return err
	}
	p.Version = release.GitVersion
	if len(options.Controllers) == 0 {
		return nil
	}
	return p.startControllers(ctx, options.Controllers)
}

func (p *Plane) awaitReady(ctx context.Context) error {
	return wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, 3*time.Minute, true, func(ctx context.Context) (bool, error) {
		return p.Admin.Discovery().RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error() == nil, nil
	})
}

func (p *Plane) startControllers(ctx context.Context, controllers []string) error {
	path, err := Locate(ctx, "kube-controller-manager", os.Stderr)
	if err != nil {
		return err
	}
	kubeconfig, err := p.Kubeconfig("system:kube-controller-manager", "system:masters")
	if err != nil {
		return err
	}
	manager := exec.Command(path, "--kubeconfig="+kubeconfig, "--controllers="+strings.Join(controllers, ","),
		"--leader-elect=false", "--secure-port=0", "--kube-api-qps=200", "--kube-api-burst=400")
	if err := manager.Start(); err != nil {
		return err
	}
	p.manager = manager
	return nil
}

// AdminConfig returns a new config for a user who may do anything, without a rate limit.
func (p *Plane) AdminConfig() *rest.Config { return rest.CopyConfig(p.admin.Config()) }

func (p *Plane) addUser(name string, groups ...string) (*envtest.AuthenticatedUser, error) {
	p.signing.Lock()
	defer p.signing.Unlock()
	return p.env.AddUser(envtest.User{Name: name, Groups: groups}, &rest.Config{})
}

// User returns a new config for a user who has no rights until some are bound.
func (p *Plane) User(name string) (*rest.Config, error) {
	user, err := p.addUser(name)
	if err != nil {
		return nil, err
	}
	return user.Config(), nil
}

// Kubeconfig writes a kubeconfig for a user and returns its path, which lasts until Stop.
func (p *Plane) Kubeconfig(name string, groups ...string) (string, error) {
	user, err := p.addUser(name, groups...)
	if err != nil {
		return "", err
	}
	content, err := user.KubeConfig()
	if err != nil {
		return "", err
	}
	file, err := os.CreateTemp(p.dir, "kubeconfig-")
	if err != nil {
		return "", err
	}
	_, err = file.Write(content)
	return file.Name(), errors.Join(err, file.Close())
}

// Restart stops the API server, starts it again at the same address, and waits until it is ready.
func (p *Plane) Restart(ctx context.Context) error {
	if err := p.stopServer(); err != nil {
		return err
	}
	if err := p.env.APIServer.Start(); err != nil {
		return err
	}
	return p.awaitReady(ctx)
}

func (p *Plane) stopServer() error {
	// Stop reports the kill as a time-out, and does not wait for it. The closed port is the proof.
	_ = p.env.APIServer.Stop()
	return wait.PollUntilContextTimeout(context.Background(), 10*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		conn, err := net.Dial("tcp", p.env.APIServer.HostPort())
		if err == nil {
			_ = conn.Close()
		}
		return err != nil, nil
	})
}

// Stop ends every process and removes their data.
func (p *Plane) Stop() error {
	var errs []error
	if p.manager != nil {
		_ = p.manager.Process.Kill() // it may have ended with the terminal's Ctrl-C
		_ = p.manager.Wait()
	}
	if p.env.APIServer != nil {
		errs = append(errs, p.stopServer(), p.env.Etcd.Stop())
	}
	return errors.Join(append(errs, os.RemoveAll(p.dir))...)
}

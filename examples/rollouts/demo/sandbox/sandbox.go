// Package sandbox plays everyone but the controller, for the demo and the tests: the
// operator who applies the manifests, the tenants, and stand-ins for what runs Pods.
package sandbox

import (
	"context"
	"fmt"
	"io/fs"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/nsinformer/nsinformer/examples/rollouts/generated/clientset"
	"github.com/nsinformer/nsinformer/examples/rollouts/manifests"
)

// Names from the manifests.
const (
	// Home is the controller's namespace.
	Home = "rollouts-system"
	// Controller names its Deployment, ServiceAccount, ClusterRole, RoleBindings and Lease.
	Controller = "rollouts-controller"
	// Sample names the sample Rollout.
	Sample = "web"
)

// A Cluster is an administrator's access to a control plane.
type Cluster struct {
	Kube     kubernetes.Interface
	Rollouts clientset.Interface

	config  *rest.Config
	dynamic dynamic.Interface
}

// Install applies the base manifests, and waits until Rollouts are served.
func Install(ctx context.Context, admin *rest.Config) (*Cluster, error) {
	c := &Cluster{
		Kube: kubernetes.NewForConfigOrDie(admin), Rollouts: clientset.NewForConfigOrDie(admin),
		config: admin, dynamic: dynamic.NewForConfigOrDie(admin),
	}
	if err := c.Apply(ctx, "base", ""); err != nil {
		return nil, err
	}
	return c, wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		_, err := c.Rollouts.RolloutsV1alpha1().Rollouts(Home).List(ctx, metav1.ListOptions{})
		return err == nil, nil
	})
}

// Apply does what "kubectl apply --server-side -k" does with one folder of the manifests.
// The namespace is for a kustomization that names none.
func (c *Cluster) Apply(ctx context.Context, folder, namespace string) error {
	objects, err := render(folder)
	if err != nil {
		return fmt.Errorf("rendering %s: %w", folder, err)
	}
	for _, object := range objects {
		if namespace != "" {
			object.SetNamespace(namespace)
		}
		resource, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind())
		_, err := c.dynamic.Resource(resource).Namespace(object.GetNamespace()).
			Apply(ctx, object.GetName(), object, metav1.ApplyOptions{FieldManager: "kubectl", Force: true})
		if err != nil {
			return fmt.Errorf("applying %s %s: %w", object.GetKind(), object.GetName(), err)
		}
	}
	return nil
}

func render(folder string) ([]*unstructured.Unstructured, error) {
	files := filesys.MakeFsInMemory()
	paths, err := fs.Glob(manifests.Files, "*/*.yaml")
	if err != nil {
		return nil, err
	}
	for _, path := range paths {
		content, err := manifests.Files.ReadFile(path)
		if err != nil {
			return nil, err
		}
		if err := files.WriteFile("/"+path, content); err != nil {
			return nil, err
		}
	}
	options := krusty.MakeDefaultOptions()
	options.Reorder = krusty.ReorderOptionLegacy // the Namespace first, as kubectl has it
	resources, err := krusty.MakeKustomizer(options).Run(files, "/"+folder)
	if err != nil {
		return nil, err
	}
	var objects []*unstructured.Unstructured
	for _, resource := range resources.Resources() {
		content, err := resource.Map()
		if err != nil {
			return nil, err
		}
		objects = append(objects, &unstructured.Unstructured{Object: content})
	}
	return objects, nil
}

// Serve sets the namespaces that the controller's ConfigMap lists.
func (c *Cluster) Serve(ctx context.Context, namespaces ...string) error {
	patch := fmt.Appendf(nil, `{"data": {"namespaces": "[%s]"}}`, strings.Join(namespaces, ", "))
	_, err := c.Kube.CoreV1().ConfigMaps(Home).Patch(ctx, "rollouts-namespaces", types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}

// ControllerArgs returns the Deployment's arguments, adapted to run outside a Pod: on
// loopback, with the ServiceAccount's token in a kubeconfig that it writes at the given path.
func (c *Cluster) ControllerArgs(ctx context.Context, kubeconfig string) ([]string, error) {
	deployment, err := c.Kube.AppsV1().Deployments(Home).Get(ctx, Controller, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	pod := deployment.Spec.Template.Spec
	seconds := int64((30 * 24 * time.Hour).Seconds())
	token, err := c.Kube.CoreV1().ServiceAccounts(Home).CreateToken(ctx, pod.ServiceAccountName,
		&authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: &seconds}}, metav1.CreateOptions{})
	if err != nil {
		return nil, err
	}
	err = clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"sandbox": {Server: c.config.Host, CertificateAuthorityData: c.config.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"sandbox": {Token: token.Status.Token}},
		Contexts:       map[string]*clientcmdapi.Context{"sandbox": {Cluster: "sandbox", AuthInfo: "sandbox"}},
		CurrentContext: "sandbox",
	}, kubeconfig)
	return append(pod.Containers[0].Args, "--kubeconfig="+kubeconfig, "--listen=127.0.0.1:0"), err
}

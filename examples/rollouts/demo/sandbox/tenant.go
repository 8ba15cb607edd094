package sandbox

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nsinformer/nsinformer/examples/rollouts/apis/rollouts/v1alpha1"
)

// A Tenant is a namespace for the sample Rollout.
type Tenant struct {
	Name    string
	cluster *Cluster
}

// NewTenant creates a namespace and applies the sample. The controller has no rights there yet.
func (c *Cluster) NewTenant(ctx context.Context, name string) (Tenant, error) {
	tenant, err := c.NewEmptyTenant(ctx, name)
	if err != nil {
		return Tenant{}, err
	}
	return tenant, tenant.Deploy(ctx)
}

// NewEmptyTenant creates a namespace with nothing in it.
func (c *Cluster) NewEmptyTenant(ctx context.Context, name string) (Tenant, error) {
	_, err := c.Kube.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
	return Tenant{name, c}, err
}

// Deploy applies the sample.
func (t Tenant) Deploy(ctx context.Context) error { return t.cluster.Apply(ctx, "sample", t.Name) }

// Bind applies the RoleBinding that lets the controller in.
func (t Tenant) Bind(ctx context.Context) error { return t.cluster.Apply(ctx, "tenant", t.Name) }

// Revoke deletes that RoleBinding.
func (t Tenant) Revoke(ctx context.Context) error {
	return t.cluster.Kube.RbacV1().RoleBindings(t.Name).Delete(ctx, Controller, metav1.DeleteOptions{})
}

// Rollout reads the Rollout from the server.
func (t Tenant) Rollout(ctx context.Context) (*v1alpha1.Rollout, error) {
	return t.cluster.Rollouts.RolloutsV1alpha1().Rollouts(t.Name).Get(ctx, Sample, metav1.GetOptions{})
}

// Patch merges JSON into the Rollout's spec.
func (t Tenant) Patch(ctx context.Context, spec string) error {
	_, err := t.cluster.Rollouts.RolloutsV1alpha1().Rollouts(t.Name).
		Patch(ctx, Sample, types.MergePatchType, []byte(`{"spec": `+spec+`}`), metav1.PatchOptions{})
	return err
}

// Release changes the Rollout's image.
func (t Tenant) Release(ctx context.Context, image string) error {
	return t.Patch(ctx, fmt.Sprintf(`{"template": {"spec": {"containers": [{"name": "web", "image": %q}]}}}`, image))
}

// Promote ends one pause.
func (t Tenant) Promote(ctx context.Context, revision, step int) error {
	return t.Patch(ctx, fmt.Sprintf(`{"promote": {"revision": %d, "step": %d}}`, revision, step))
}

// A Workload is what one ReplicaSet runs.
type Workload struct {
	Replicas, Available int32
	// Generation rises with each change of the ReplicaSet's spec.
	Generation int64
}

// Workloads reads the namespace's ReplicaSets, by image. Two with one image are an error.
func (t Tenant) Workloads(ctx context.Context) (map[string]Workload, error) {
	sets, err := t.cluster.Kube.AppsV1().ReplicaSets(t.Name).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	workloads := map[string]Workload{}
	for _, set := range sets.Items {
		image := set.Spec.Template.Spec.Containers[0].Image
		if _, twice := workloads[image]; twice {
			return nil, fmt.Errorf("namespace %s has two ReplicaSets of %s", t.Name, image)
		}
		workloads[image] = Workload{*set.Spec.Replicas, set.Status.AvailableReplicas, set.Generation}
	}
	return workloads, nil
}

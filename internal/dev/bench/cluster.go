package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/nsinformer/nsinformer/internal/dev/controlplane"
)

const role, confinedUser, clusterUser = "controller", "confined", "unconfined"

// ownKindUser is the confined user, and may also list and watch PodTemplates cluster-wide.
const ownKindUser = "own-kind"

// A cluster is the control plane, and what has been put into it.
type cluster struct {
	*controlplane.Plane
	admin       client.Client
	kubeconfigs map[string]string // by user
	namespaces  int
	objects     map[string]int // by kind
	writes      int
	stormed     bool // a peer has run since the server's start
}

func startCluster(ctx context.Context) (*cluster, error) {
	log.SetLogger(logr.Discard())
	plane, err := controlplane.Start(ctx, controlplane.Options{})
	if err != nil {
		return nil, err
	}
	c := &cluster{Plane: plane, kubeconfigs: map[string]string{}, objects: map[string]int{}}
	if err := c.addUsers(ctx); err != nil {
		return nil, errors.Join(err, plane.Stop())
	}
	return c, nil
}

func (c *cluster) addUsers(ctx context.Context) (err error) {
	if c.admin, err = client.New(c.AdminConfig(), client.Options{}); err != nil {
		return err
	}
	for _, user := range []string{confinedUser, clusterUser} {
		if c.kubeconfigs[user], err = c.Kubeconfig(user); err != nil {
			return err
		}
	}
	if c.kubeconfigs[ownKindUser], err = c.Kubeconfig(confinedUser, ownKindUser); err != nil {
		return err
	}
	everything := []string{"*"}
	return errors.Join(
		c.CreateRole(ctx, ownKindUser, rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"podtemplates"}, Verbs: []string{"list", "watch"}}),
		c.admin.Create(ctx, &rbacv1.ClusterRoleBinding{
			ObjectMeta: metav1.ObjectMeta{Name: ownKindUser}, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: ownKindUser},
			Subjects: []rbacv1.Subject{{Kind: rbacv1.GroupKind, Name: ownKindUser}},
		}),
		c.CreateRole(ctx, role, rbacv1.PolicyRule{APIGroups: everything, Resources: everything, Verbs: []string{"list", "watch", "patch", "create", "delete"}}),
		c.admin.Create(ctx, &rbacv1.ClusterRoleBinding{
			ObjectMeta: metav1.ObjectMeta{Name: role}, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: role},
			Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: clusterUser}},
		}))
}

// each calls do for the numbers from first up to end, several at a time.
func each(ctx context.Context, first, end int, do func(int) error) error {
	group, failed := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for i := first; i < end && failed.Err() == nil; i++ {
		group.Go(func() error { return do(i) })
	}
	return errors.Join(group.Wait(), ctx.Err())
}

// prepare fills the cluster for a scenario. A server that has just been filled is
// slow for a while, so a trial that does not count keeps that from the first contender.
func (c *cluster) prepare(ctx context.Context, s scenario) error {
	before := fmt.Sprint(c.objects)
	if err := c.fill(ctx, s.shape); err != nil || fmt.Sprint(c.objects) == before {
		return err
	}
	s.steps = []step{memory}
	_, err := c.try(ctx, s, s.contenders[0], "")
	return err
}

// fill creates what a shape still lacks. Each namespace has three RoleBindings.
func (c *cluster) fill(ctx context.Context, s shape) error {
	fmt.Fprintf(os.Stderr, "Filling %d namespaces with %v.\n", s.Namespaces, s.Kinds)
	err := each(ctx, c.namespaces, s.Namespaces, func(i int) error {
		name := namespaceName(i)
		return errors.Join(c.CreateNamespace(ctx, name),
			c.Bind(ctx, name, role, confinedUser), c.Bind(ctx, name, "admin", "owner"), c.Bind(ctx, name, "view", "auditor"))
	})
	c.namespaces = max(c.namespaces, s.Namespaces)
	for _, kind := range s.Kinds {
		err = errors.Join(err, each(ctx, c.objects[kind], s.objects(kind), func(i int) error {
			object, key := kinds[kind].object(), keyOf(kind, i)
			object.SetNamespace(key.Namespace)
			object.SetName(key.Name)
			object.SetLabels(map[string]string{indexedLabel: labelOf(i)})
			return c.admin.Create(ctx, object)
		}))
		c.objects[kind] = s.objects(kind)
	}
	return err
}

// write makes a number of changes, spread evenly over the objects of the shape's first kind.
func (c *cluster) write(ctx context.Context, s shape, changes int) error {
	kind, base := s.Kinds[0], c.writes
	c.writes += changes
	return each(ctx, 0, changes, func(i int) error {
		object, key := kinds[kind].object(), keyOf(kind, i*max(s.objects(kind)/changes, 1)%s.objects(kind))
		object.SetNamespace(key.Namespace)
		object.SetName(key.Name)
		patch := fmt.Appendf(nil, `{"metadata":{"annotations":{"write":"%d"}}}`, base+i)
		return c.admin.Patch(ctx, object, client.RawPatch(types.MergePatchType, patch))
	})
}

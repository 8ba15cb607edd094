package namespaces

import (
	"context"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	coordinationv1client "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"

	"github.com/nsinformer/nsinformer/internal/listwatch"
	"github.com/nsinformer/nsinformer/internal/share"
)

// leaseWriteTimeout leaves time for a second renewal after one that hangs.
const leaseWriteTimeout = 5 * time.Second

// groupLeases is the access to one group's Leases.
type groupLeases struct {
	group  types.NamespacedName
	client coordinationv1client.LeaseInterface
	pacer  *listwatch.Pacer
}

func newGroupLeases(config *rest.Config, group types.NamespacedName) (groupLeases, error) {
	// A client and a pacer of their own keep renewals from queueing behind any other request.
	return newClient(config, fmt.Sprintf("sharing namespaces in group %q", group), func(config *rest.Config) (groupLeases, error) {
		pacer, err := listwatch.NewPacer(config, listwatch.DefaultGrace)
		if err != nil {
			return groupLeases{}, err
		}
		config.Wrap(pacer.Wrap)
		client, err := coordinationv1client.NewForConfig(config)
		if err != nil {
			return groupLeases{}, err
		}
		return groupLeases{group, client.Leases(group.Namespace), pacer}, nil
	})
}

// follow tells a replica of the group's Leases until ctx ends.
func (g groupLeases) follow(ctx context.Context, r *replica) {
	selector := labels.Set{share.GroupLabel: g.group.Name}.String()
	loop := listwatch.Loop{
		Retrier: listwatch.Retrier{Pacer: g.pacer, Kind: &listwatch.Kind{}, Failed: func(f listwatch.Failure) { r.setWatchError(f.Err) }},
		Current: func() { r.setWatchError(nil) },
		Sink:    leaseSink{r},
		Source:  listwatch.Selected(g.client, selector, ""),
	}
	loop.RunThroughDenials(ctx)
}

type leaseSink struct{ replica *replica }

func (s leaseSink) Replace(objects []runtime.Object, _ string) error {
	leases := make([]*coordinationv1.Lease, len(objects))
	for i, object := range objects {
		leases[i] = object.(*coordinationv1.Lease)
	}
	s.replica.do(func(now time.Time) { s.replica.state.SeeAll(now, leases) })
	return nil
}

func (s leaseSink) Apply(event watch.Event, _ string) {
	lease, ok := event.Object.(*coordinationv1.Lease)
	switch {
	case !ok || event.Type == watch.Bookmark:
	case event.Type == watch.Deleted:
		s.replica.do(func(now time.Time) { s.replica.state.SeeDeleted(now, lease.Name) })
	default:
		s.replica.do(func(now time.Time) { s.replica.state.See(now, lease) })
	}
}

func (g groupLeases) send(ctx context.Context, write share.Write) (err error) {
	ctx, cancel := context.WithTimeout(ctx, leaseWriteTimeout)
	defer cancel()
	switch lease := write.Lease; write.Verb {
	case share.Create:
		_, err = g.client.Create(ctx, lease, metav1.CreateOptions{})
	case share.Renew, share.Release:
		_, err = g.client.Update(ctx, lease, metav1.UpdateOptions{})
	case share.Delete:
		err = g.client.Delete(ctx, lease.Name, metav1.DeleteOptions{
			Preconditions: &metav1.Preconditions{UID: &lease.UID, ResourceVersion: &lease.ResourceVersion},
		})
	}
	return err
}

// explain adds the missing rule to a denial.
func (g groupLeases) explain(err error) error {
	if !apierrors.IsForbidden(err) {
		return err
	}
	return fmt.Errorf("%w: grant {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, watch, create, update, delete]} through a RoleBinding in %q", err, g.group.Namespace)
}

package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/nsinformer/nsinformer/examples/rollouts/demo/sandbox"
	"github.com/nsinformer/nsinformer/examples/rollouts/generated/clientset"
	"github.com/nsinformer/nsinformer/informers"
)

// patience is how long a step may take before the demo fails.
const patience = 2 * time.Minute

// A story acts as the operator and the tenants, and says only what it has seen.
type story struct {
	cluster    *sandbox.Cluster
	controller *controller
	screen     *screen
	tenants    []sandbox.Tenant
}

func (s *story) tell(ctx context.Context) error {
	defer s.screen.finish()
	for i, chapter := range []struct {
		title string
		play  func(context.Context) error
	}{
		{"The controller has no cluster-wide rights", s.denied},
		{"Two teams bind it, and roll out", s.twoTeams},
		{"A third team arrives, with no restart", s.thirdTeam},
		{"A namespace sleeps until it has a Rollout", s.waking},
		{"One team deletes its RoleBinding", s.revocation},
	} {
		s.screen.heading(fmt.Sprintf("%d. %s", i+1, chapter.title))
		if err := chapter.play(ctx); err != nil {
			return fmt.Errorf("step %d failed: %w", i+1, err)
		}
	}
	return nil
}

func (s *story) denied(ctx context.Context) error {
	config, err := clientcmd.BuildConfigFromFlags("", s.controller.kubeconfig)
	if err != nil {
		return err
	}
	_, err = clientset.NewForConfigOrDie(config).RolloutsV1alpha1().Rollouts("").List(ctx, metav1.ListOptions{})
	if !apierrors.IsForbidden(err) {
		return errors.Join(errors.New("a cluster-wide list was not forbidden"), err)
	}
	s.screen.say("with its token: %v", err)
	return nil
}

func (s *story) twoTeams(ctx context.Context) error {
	for _, name := range []string{"team-a", "team-b"} {
		tenant, err := s.create(ctx, name)
		if err != nil {
			return err
		}
		if err := tenant.Bind(ctx); err != nil {
			return err
		}
	}
	if err := s.serve(ctx); err != nil {
		return err
	}
	if err := s.expect(ctx, "revision 1 is stable", "5 web:v1", s.tenants...); err != nil {
		return err
	}
	return s.canary(ctx, 2, s.tenants...)
}

func (s *story) thirdTeam(ctx context.Context) error {
	tenant, err := s.create(ctx, "team-c")
	if err != nil {
		return err
	}
	if err := s.serve(ctx); err != nil {
		return err
	}
	parked, err := s.expectState(ctx, tenant, informers.StateParked)
	if err != nil {
		return err
	}
	s.screen.say("%s: the fix: %s", tenant.Name, parked.namespace.Fix)
	if err := tenant.Bind(ctx); err != nil {
		return err
	}
	s.screen.say("%s: RoleBinding created", tenant.Name)
	if _, err := s.expectState(ctx, tenant, informers.StateActive); err != nil {
		return err
	}
	if err := s.expect(ctx, "revision 1 is stable", "5 web:v1", tenant); err != nil {
		return err
	}
	return s.canary(ctx, 2, tenant)
}

func (s *story) waking(ctx context.Context) error {
	tenant, err := s.cluster.NewEmptyTenant(ctx, "team-d")
	if err != nil {
		return err
	}
	s.tenants = append(s.tenants, tenant)
	if err := tenant.Bind(ctx); err != nil {
		return err
	}
	s.screen.say("%s: namespace and RoleBinding created, but no Rollout", tenant.Name)
	if err := s.serve(ctx); err != nil {
		return err
	}
	if _, err := s.expectState(ctx, tenant, informers.StateSleeping); err != nil {
		return err
	}
	if err := tenant.Deploy(ctx); err != nil {
		return err
	}
	s.screen.say("%s: Rollout created", tenant.Name)
	if _, err := s.expectState(ctx, tenant, informers.StateActive); err != nil {
		return err
	}
	return s.expect(ctx, "revision 1 is stable", "5 web:v1", tenant)
}

func (s *story) revocation(ctx context.Context) error {
	staying, leaving := s.tenants[0], s.tenants[1]
	before, err := leaving.Workloads(ctx)
	if err != nil {
		return err
	}
	if err := leaving.Revoke(ctx); err != nil {
		return err
	}
	s.screen.say("%s: RoleBinding deleted", leaving.Name)
	if _, err := s.expectState(ctx, leaving, informers.StateParked); err != nil {
		return err
	}
	if err := s.canary(ctx, 3, staying); err != nil {
		return err
	}
	after, err := s.await(ctx, leaving, "a last look", func(view) bool { return true })
	if err != nil {
		return err
	}
	if !maps.Equal(before, after.workloads) {
		return fmt.Errorf("the ReplicaSets of %s changed from %+v to %+v", leaving.Name, before, after.workloads)
	}
	s.screen.say("%s: untouched, still running %s. Withdrawal is not deletion.", leaving.Name, after.pods())
	return nil
}

// canary takes tenants through the sample's steps, to the image with the revision's number.
func (s *story) canary(ctx context.Context, revision int, tenants ...sandbox.Tenant) error {
	old, image := fmt.Sprintf("web:v%d", revision-1), fmt.Sprintf("web:v%d", revision)
	for _, tenant := range tenants {
		if err := tenant.Release(ctx, image); err != nil {
			return err
		}
		s.screen.say("%s: image set to %s", tenant.Name, image)
	}
	paused := fmt.Sprintf("revision %d pauses at step 3 until promoted", revision)
	if err := s.expect(ctx, paused, fmt.Sprintf("2 %s, 3 %s", old, image), tenants...); err != nil {
		return err
	}
	for _, tenant := range tenants {
		if err := tenant.Promote(ctx, revision, 3); err != nil {
			return err
		}
		s.screen.say("%s: promoted", tenant.Name)
	}
	return s.expect(ctx, fmt.Sprintf("revision %d is stable", revision), "5 "+image, tenants...)
}

func (s *story) create(ctx context.Context, name string) (sandbox.Tenant, error) {
	tenant, err := s.cluster.NewTenant(ctx, name)
	if err == nil {
		s.tenants = append(s.tenants, tenant)
		s.screen.say("%s: namespace and Rollout created", name)
	}
	return tenant, err
}

func (s *story) serve(ctx context.Context) error {
	var names []string
	for _, tenant := range s.tenants {
		names = append(names, tenant.Name)
	}
	return s.cluster.Serve(ctx, names...)
}

func (s *story) expect(ctx context.Context, progress, pods string, tenants ...sandbox.Tenant) error {
	for _, tenant := range tenants {
		v, err := s.await(ctx, tenant, progress, func(v view) bool { return v.progress() == progress && v.pods() == pods })
		if err != nil {
			return err
		}
		s.screen.say("%s: %s (%s)", v.name, v.progress(), v.pods())
	}
	return nil
}

func (s *story) expectState(ctx context.Context, tenant sandbox.Tenant, state informers.State) (view, error) {
	v, err := s.await(ctx, tenant, string(state), func(v view) bool { return v.namespace.State == state })
	if err == nil {
		s.screen.say("%s: %s: %s", v.name, v.namespace.State, v.namespace.Message)
	}
	return v, err
}

// await keeps the table up to date until a tenant's view passes a check.
func (s *story) await(ctx context.Context, tenant sandbox.Tenant, what string, check func(view) bool) (v view, err error) {
	err = wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, patience, true, func(ctx context.Context) (bool, error) {
		views, err := look(ctx, s.controller.url, s.tenants)
		if err != nil {
			return false, err
		}
		s.screen.show(table(views))
		v = views[slices.Index(s.tenants, tenant)]
		return check(v), nil
	})
	if err != nil {
		return v, fmt.Errorf("waiting for %q in %s: %w", what, tenant.Name, err)
	}
	return v, nil
}

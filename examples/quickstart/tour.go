package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/nsinformer/nsinformer/informers"
	"github.com/nsinformer/nsinformer/internal/dev/controlplane"
	"github.com/nsinformer/nsinformer/namespaces"
)

const user, role = "alice", "configmap-reader"

func tour(ctx context.Context, out io.Writer) (err error) {
	fmt.Fprintln(out, "Starting etcd and kube-apiserver on loopback.")
	plane, err := controlplane.Start(ctx, controlplane.Options{})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, plane.Stop()) }()
	fmt.Fprintf(out, "Kubernetes %s is up.\n\n", plane.Version)
	if err := populate(ctx, plane); err != nil {
		return err
	}
	config, err := plane.User(user)
	if err != nil {
		return err
	}

	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	wanted := namespaces.NewSet("team-a", "team-b")
	scope, lister, err := watch(ctx, config, wanted)
	if err != nil {
		return err
	}
	for _, step := range []struct {
		title string
		act   func() error
		until map[string]informers.State
	}{
		{
			"RoleBindings in two namespaces, and one lister over both:",
			func() error {
				return errors.Join(plane.Bind(ctx, "team-a", role, user), plane.Bind(ctx, "team-b", role, user))
			},
			map[string]informers.State{"team-a": informers.StateActive, "team-b": informers.StateActive},
		},
		{
			"team-c is wanted too, but has no RoleBinding:",
			func() error { return wanted.Add("team-c") },
			map[string]informers.State{"team-c": informers.StateParked},
		},
		{
			"It gets one:",
			func() error { return plane.Bind(ctx, "team-c", role, user) },
			map[string]informers.State{"team-c": informers.StateActive},
		},
		{
			"team-a is no longer wanted:",
			func() error { wanted.Remove("team-a"); return nil },
			map[string]informers.State{"team-a": informers.StateRemoved},
		},
	} {
		fmt.Fprintln(out, step.title)
		if err := step.act(); err != nil {
			return err
		}
		for namespace, state := range step.until {
			reached := func(context.Context) (bool, error) { return scope.NamespaceStatus(namespace).State == state, nil }
			if err := wait.PollUntilContextCancel(ctx, 50*time.Millisecond, true, reached); err != nil {
				return fmt.Errorf("waiting until %s is %s: %w", namespace, state, err)
			}
		}
		fmt.Fprintln(out, report(scope, lister))
	}
	return nil
}

// populate makes a role that is bound nowhere, and three namespaces with a ConfigMap each.
func populate(ctx context.Context, plane *controlplane.Plane) error {
	for _, namespace := range []string{"team-a", "team-b", "team-c"} {
		if err := plane.CreateNamespace(ctx, namespace); err != nil {
			return err
		}
		settings := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "settings"}}
		if _, err := plane.Admin.CoreV1().ConfigMaps(namespace).Create(ctx, settings, metav1.CreateOptions{}); err != nil {
			return err
		}
	}
	return plane.CreateRole(ctx, role, rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"configmaps"}, Verbs: []string{"list", "watch"}})
}

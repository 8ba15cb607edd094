package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/nsinformer/nsinformer/examples/rollouts/apis/rollouts/v1alpha1"
	"github.com/nsinformer/nsinformer/examples/rollouts/demo/sandbox"
	"github.com/nsinformer/nsinformer/informers"
)

// A view is one tenant, as the controller's status page and the API server show it.
type view struct {
	name      string
	namespace informers.NamespaceStatus
	rollout   *v1alpha1.Rollout // empty if the namespace has none
	workloads map[string]sandbox.Workload
}

func look(ctx context.Context, url string, tenants []sandbox.Tenant) ([]view, error) {
	namespaces, err := sandbox.Namespaces(ctx, url)
	if err != nil {
		return nil, err
	}
	var views []view
	for _, tenant := range tenants {
		v := view{name: tenant.Name, namespace: namespaces[tenant.Name]}
		if v.rollout, err = tenant.Rollout(ctx); apierrors.IsNotFound(err) {
			v.rollout = &v1alpha1.Rollout{}
		} else if err != nil {
			return nil, err
		}
		if v.workloads, err = tenant.Workloads(ctx); err != nil {
			return nil, err
		}
		views = append(views, v)
	}
	return views, nil
}

// progress is what the controller last said of the Rollout.
func (v view) progress() string {
	if condition := meta.FindStatusCondition(v.rollout.Status.Conditions, v1alpha1.ConditionComplete); condition != nil {
		return condition.Message
	}
	return "not started"
}

// pods counts the available Pods, as in "4 web:v1, 1 web:v2".
func (v view) pods() string {
	var counts []string
	for _, image := range slices.Sorted(maps.Keys(v.workloads)) {
		if available := v.workloads[image].Available; available > 0 {
			counts = append(counts, fmt.Sprintf("%d %s", available, image))
		}
	}
	return cmp.Or(strings.Join(counts, ", "), "none")
}

func table(views []view) string {
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "NAMESPACE\tSTATE\tROLLOUT\tWEIGHT\tPODS")
	for _, v := range views {
		state, status := "-", v.rollout.Status
		if v.namespace.State != "" {
			state = fmt.Sprintf("%s (%s)", v.namespace.State, v.namespace.Reason)
		}
		fmt.Fprintf(w, "%s\t%s\t%s\t[%-10s] %3d%%\t%s\n",
			v.name, state, cmp.Or(status.Phase, "-"), strings.Repeat("#", int(status.Weight/10)), status.Weight, v.pods())
	}
	_ = w.Flush() // a strings.Builder does not fail
	return text.String()
}

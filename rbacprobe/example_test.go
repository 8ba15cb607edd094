package rbacprobe_test

import (
	"context"
	"fmt"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/nsinformer/nsinformer/namespaces"
	"github.com/nsinformer/nsinformer/rbacprobe"
)

func ExampleProber_Check() {
	// A stand-in for a cluster in which we may list Deployments, and do nothing else.
	ctx, client := context.Background(), fake.NewClientset()
	client.PrependReactor("create", "*", func(action clienttesting.Action) (bool, runtime.Object, error) {
		review := action.(clienttesting.CreateAction).GetObject()
		if review, ok := review.(*authorizationv1.SelfSubjectRulesReview); ok {
			review.Status.ResourceRules = []authorizationv1.ResourceRule{{APIGroups: []string{"apps"}, Resources: []string{"deployments"}, Verbs: []string{"list"}}}
		}
		return true, review, nil
	})

	prober := rbacprobe.New(client.AuthorizationV1())
	result := prober.Check(ctx, "team-a", []rbacv1.PolicyRule{
		{APIGroups: []string{"apps"}, Resources: []string{"deployments"}, Verbs: []string{"list", "watch", "update"}},
	})
	switch result.Verdict {
	case rbacprobe.Allowed:
		fmt.Println("ready")
	case rbacprobe.Denied:
		fmt.Println("missing:", rbacprobe.Describe(result.Missing))
	case rbacprobe.Unknown:
		fmt.Println("try again:", result.Err)
	}
	// Output: missing: update, watch on deployments.apps
}

func ExampleBind() {
	ctx, client := context.Background(), fake.NewClientset()

	err := rbacprobe.Bind(ctx, client, namespaces.Static("team-a", "team-b"), rbacprobe.Binding{
		Name:        "my-controller",
		Owner:       "my-operator",
		ClusterRole: "my-controller",
		Subjects:    []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: "ops", Name: "my-controller"}},
	}, rbacprobe.BindOptions{
		Report: func(outcome rbacprobe.Outcome) { fmt.Println(outcome.Namespace, outcome.Action) },
	})
	if err != nil {
		fmt.Println(err)
	}
	// Output:
	// team-a created
	// team-b created
}

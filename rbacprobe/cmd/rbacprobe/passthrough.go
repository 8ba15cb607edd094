package main

import (
	"cmp"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	kjson "sigs.k8s.io/json"

	"github.com/nsinformer/nsinformer/rbacprobe/internal/install"
	"github.com/nsinformer/nsinformer/rbacprobe/internal/scopes"
)

// passThrough returns an object that is not replaced. It is unchanged, but for what --namespace and --hold ask for.
func (c *conversion) passThrough(object install.Object) (any, error) {
	resource, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind())
	// An unknown kind is taken to be namespaced. If it is not, the namespace is ignored.
	unplaced := object.Namespace == "" && !strings.HasPrefix(object.Kind, "ClusterRole") && c.in.Scopes.Of(resource.Group, resource.Resource) != scopes.Cluster
	if unplaced && c.homeFlag() == "" && c.in.Function == nil {
		c.notes.addf("Some objects name no namespace. \"kubectl apply --namespace\" refuses the tenants' objects, so give convert --namespace=%s to have it written in. Helm needs no such flag.", cmp.Or(c.in.Namespace, "NAME"))
	}
	place := unplaced && c.homeFlag() != ""
	hold := c.heldBinding != "" && object.Kind == c.held.Kind && object.Name == c.held.Name
	if object.YAML != nil && !place && !hold {
		return unchanged{object}, nil
	}

	var edited unstructured.Unstructured
	if err := kjson.UnmarshalCaseSensitivePreserveInts(object.JSON, &edited.Object); err != nil {
		return nil, err
	}
	edited.SetGroupVersionKind(object.GroupVersionKind()) // an item of a typed list has none
	if place {
		edited.SetNamespace(c.homeFlag())
	}
	if hold {
		role := rbacv1.Role{Rules: slices.Concat(c.in.Roles[c.held].Rules, holdRules(c.heldBinding))}
		content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&role)
		if err != nil {
			return nil, err
		}
		edited.Object["rules"] = content["rules"]
	}
	return edited.Object, nil
}

package main

import (
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
)

// clusterKinds holds the cluster-scoped resources by API group.
type clusterKinds map[string][]string

// builtinKinds returns those of Kubernetes, with the ones that exist only in RBAC rules, such as signers.
func builtinKinds() clusterKinds {
	return clusterKinds{
		"": {"componentstatuses", "groups", "namespaces", "nodes", "persistentvolumes", "users"},
		"admissionregistration.k8s.io": {
			"mutatingadmissionpolicies", "mutatingadmissionpolicybindings", "mutatingwebhookconfigurations",
			"validatingadmissionpolicies", "validatingadmissionpolicybindings", "validatingwebhookconfigurations",
		},
		"apiextensions.k8s.io":         {"customresourcedefinitions"},
		"apiregistration.k8s.io":       {"apiservices"},
		"authentication.k8s.io":        {"selfsubjectreviews", "tokenreviews", "uids", "userextras"},
		"authorization.k8s.io":         {"selfsubjectaccessreviews", "selfsubjectrulesreviews", "subjectaccessreviews"},
		"certificates.k8s.io":          {"certificatesigningrequests", "clustertrustbundles", "signers"},
		"flowcontrol.apiserver.k8s.io": {"flowschemas", "prioritylevelconfigurations"},
		"internal.apiserver.k8s.io":    {"storageversions"},
		"metrics.k8s.io":               {"nodes"},
		"networking.k8s.io":            {"ingressclasses", "ipaddresses", "servicecidrs"},
		"node.k8s.io":                  {"runtimeclasses"},
		"rbac.authorization.k8s.io":    {"clusterrolebindings", "clusterroles"},
		"resource.k8s.io":              {"deviceclasses", "devicetaintrules", "resourcepoolstatusrequests", "resourceslices"},
		"scheduling.k8s.io":            {"priorityclasses"},
		"storage.k8s.io":               {"csidrivers", "csinodes", "storageclasses", "volumeattachments", "volumeattributesclasses"},
		"storagemigration.k8s.io":      {"storageversionmigrations"},
	}
}

func (k clusterKinds) add(resources ...schema.GroupResource) {
	for _, resource := range resources {
		k[resource.Group] = append(k[resource.Group], resource.Resource)
	}
}

// discover adds what the server has. After an error it has added the groups that answered.
func (k clusterKinds) discover(client discovery.DiscoveryInterface) error {
	_, lists, err := client.ServerGroupsAndResources()
	for _, list := range lists {
		group := schema.FromAPIVersionAndKind(list.GroupVersion, "").Group
		for _, resource := range list.APIResources {
			if !resource.Namespaced {
				k.add(schema.GroupResource{Group: group, Resource: resource.Name})
			}
		}
	}
	return err
}

// beyondRoleBinding reports whether no RoleBinding can grant a single permission.
func (k clusterKinds) beyondRoleBinding(permission rbacv1.PolicyRule) bool {
	if len(permission.NonResourceURLs) > 0 {
		return true
	}
	group, resource := groupResource(permission)
	if group == "" && resource == "namespaces" {
		// A request that names a Namespace is authorized in that namespace.
		return slices.Contains([]string{"create", "deletecollection", "list"}, permission.Verbs[0])
	}
	return slices.Contains(k[group], resource)
}

// wildcardReaches reports whether a single permission that a RoleBinding can grant also has a wildcard that reaches beyond one.
func (k clusterKinds) wildcardReaches(permission rbacv1.PolicyRule) bool {
	group, resource := groupResource(permission)
	if group == "" && resource == "namespaces" {
		return permission.Verbs[0] == rbacv1.VerbAll
	}
	for g, resources := range k {
		if (group == g || group == rbacv1.APIGroupAll) && (permission.Resources[0] == rbacv1.ResourceAll || slices.Contains(resources, resource)) {
			return true
		}
	}
	return false
}

// groupResource returns what a single permission is about, without its subresource.
func groupResource(permission rbacv1.PolicyRule) (group, resource string) {
	resource, _, _ = strings.Cut(permission.Resources[0], "/")
	return permission.APIGroups[0], resource
}

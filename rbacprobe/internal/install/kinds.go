package install

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kjson "sigs.k8s.io/json"

	"github.com/nsinformer/nsinformer/rbacprobe"
	"github.com/nsinformer/nsinformer/rbacprobe/internal/scopes"
)

var nestedBinding = regexp.MustCompile(`"kind":\s*"(Cluster)?RoleBinding"|kind: (Cluster)?RoleBinding\\n`)

// interpret takes from an object what it says about RBAC and about the scopes of resources.
func (in *Install) interpret(object *Object) error {
	group, kind := object.GroupVersionKind().Group, object.Kind
	isRole, isBinding := kind == "ClusterRole" || kind == "Role", kind == "ClusterRoleBinding" || kind == "RoleBinding"
	// OpenShift 3 served its kinds in the core group.
	openShift := group == "authorization.openshift.io" || group == ""
	switch {
	case group == rbacv1.GroupName && isRole:
		var role rbacv1.ClusterRole
		if err := decodeStrictly(object.JSON, &role); err != nil {
			return err
		}
		return in.addRole(kind, role)
	case group == rbacv1.GroupName && isBinding:
		object.Binding = &Binding{}
		if err := decodeStrictly(object.JSON, &object.Binding.RoleBinding); err != nil {
			return err
		}
		return in.addBinding(kind, object.Binding)
	case group == rbacv1.GroupName:
		return fmt.Errorf("%s has no kind %q", rbacv1.GroupName, kind)
	case openShift && isRole:
		return in.addOpenShiftRole(object)
	case openShift && isBinding:
		return in.addOpenShiftBinding(object)
	case group == "operators.coreos.com" && kind == "ClusterServiceVersion":
		return in.addBundle(object)
	case group == "apiextensions.k8s.io" && kind == "CustomResourceDefinition":
		return in.addDefinition(object.JSON)
	case !isBinding && nestedBinding.Match(object.JSON):
		in.Unread = append(in.Unread, *object)
	}
	return nil
}

func (in *Install) addRole(kind string, role rbacv1.ClusterRole) error {
	if role.Name == "" {
		return errors.New("it has no metadata.name")
	}
	if err := rbacprobe.Validate(role.Rules); err != nil {
		return err
	}
	if role.AggregationRule != nil {
		for _, selector := range role.AggregationRule.ClusterRoleSelectors {
			if _, err := metav1.LabelSelectorAsSelector(&selector); err != nil {
				return err
			}
		}
	}
	return in.putRole(newRoleID(kind, role.Namespace, role.Name), role)
}

func (in *Install) putRole(id RoleID, role rbacv1.ClusterRole) error {
	if earlier, ok := in.Roles[id]; ok && (!reflect.DeepEqual(earlier.Rules, role.Rules) || !reflect.DeepEqual(earlier.AggregationRule, role.AggregationRule)) {
		return fmt.Errorf("%s is defined twice, with different rules", id)
	}
	in.Roles[id] = role
	return nil
}

func (in *Install) addBinding(kind string, binding *Binding) error {
	binding.Kind = kind
	switch ref := binding.RoleRef; {
	case binding.Name == "":
		return errors.New("it has no metadata.name")
	case ref.Name == "":
		return errors.New("it has no roleRef.name")
	case ref.Kind != "ClusterRole" && (ref.Kind != "Role" || binding.ClusterWide()):
		return fmt.Errorf("it cannot refer to a role of kind %q", ref.Kind)
	}
	for i, s := range binding.Subjects {
		if s.Name == "" || !slices.Contains([]string{rbacv1.ServiceAccountKind, rbacv1.UserKind, rbacv1.GroupKind}, s.Kind) {
			return fmt.Errorf("subject %d needs a name, and the kind ServiceAccount, User or Group", i+1)
		}
	}
	in.Bindings = append(in.Bindings, binding)
	return nil
}

func (in *Install) addDefinition(object json.RawMessage) error {
	var definition struct {
		Spec struct {
			Group, Scope string
			Names        struct{ Plural string }
			Versions     []struct{ Subresources map[string]struct{} }
		}
	}
	if err := json.Unmarshal(object, &definition); err != nil {
		return err
	}
	spec := definition.Spec
	// No server lists "finalizers", but the admission of owner references asks about it.
	resources := []string{spec.Names.Plural, spec.Names.Plural + "/finalizers"}
	for _, version := range spec.Versions {
		for subresource := range version.Subresources {
			resources = append(resources, spec.Names.Plural+"/"+subresource)
		}
	}
	switch spec.Scope {
	case "Cluster":
		in.Scopes.Add(scopes.Cluster, spec.Group, resources...)
	case "Namespaced":
		in.Scopes.Add(scopes.Namespaced, spec.Group, resources...)
	case "": // a patch for a definition
	default:
		return fmt.Errorf("its scope is Cluster or Namespaced, not %q", spec.Scope)
	}
	return nil
}

// decodeStrictly refuses unknown fields: without its misspelt resourceNames, a rule would grant every name.
func decodeStrictly(object json.RawMessage, into any) error {
	faults, err := kjson.UnmarshalStrict(object, into)
	return errors.Join(append(faults, err)...)
}

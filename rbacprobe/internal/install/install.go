// Package install reads the manifests that install a controller, and says what they grant to whom.
// It keeps every object, so that a command can print the install again.
package install

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nsinformer/nsinformer/rbacprobe/internal/scopes"
)

// An Install is the content of a set of files.
type Install struct {
	// Objects are in the order of the files, with lists replaced by their items.
	Objects []Object
	// Roles holds Roles too, whose fields are a subset of a ClusterRole's.
	Roles map[RoleID]rbacv1.ClusterRole
	// Bindings has each binding once, in the order of the files.
	Bindings []*Binding
	// Scopes knows Kubernetes' resources and those that the files define.
	Scopes *scopes.Table
	// Namespace is where objects without a namespace go, or "" if that is not known.
	// Roles and Bindings have it filled in, and Objects do not.
	Namespace string
	// Unread holds the objects that have a binding nested in them, such as templates.
	Unread []Object
	// Function is set if the input was a ResourceList, which is what kustomize gives a function.
	Function *Function
}

// A Function is the configuration in a ResourceList.
type Function struct {
	Data map[string]string `json:"data"`
}

// An Object is one Kubernetes object of any kind.
type Object struct {
	metav1.TypeMeta
	Namespace, Name string
	JSON            json.RawMessage
	// YAML is the text that it was read from, with its comments, if it was a YAML document of its own.
	YAML []byte
	// Binding is set if it is one.
	Binding *Binding
}

func (o Object) String() string { return describe(o.Kind, o.Namespace, o.Name) }

// A RoleID names a ClusterRole or a Role.
type RoleID struct{ Kind, Namespace, Name string }

// ClusterRole returns the ID of a ClusterRole.
func ClusterRole(name string) RoleID { return RoleID{Kind: "ClusterRole", Name: name} }

func newRoleID(kind, namespace, name string) RoleID {
	if kind == "ClusterRole" {
		return ClusterRole(name) // templates often stamp a namespace on, and the server ignores it
	}
	return RoleID{kind, namespace, name}
}

func (id RoleID) String() string { return describe(id.Kind, id.Namespace, id.Name) }

// Compare orders ClusterRoles before Roles, and then by name.
func (id RoleID) Compare(other RoleID) int { return strings.Compare(id.String(), other.String()) }

// A Binding is a RoleBinding or a ClusterRoleBinding, which has the same fields.
type Binding struct {
	rbacv1.RoleBinding
	// Bundle names the ClusterServiceVersion whose permissions this stands for. Such a binding is no object of the install.
	Bundle string
}

// ClusterWide reports whether the binding holds in every namespace.
func (b *Binding) ClusterWide() bool { return b.Kind == "ClusterRoleBinding" }

// Role returns the role that it grants.
func (b *Binding) Role() RoleID { return newRoleID(b.RoleRef.Kind, b.Namespace, b.RoleRef.Name) }

func (b *Binding) String() string {
	if b.Bundle != "" {
		return describe("ClusterServiceVersion", "", b.Bundle)
	}
	return describe(b.Kind, b.Namespace, b.Name)
}

func describe(kind, namespace, name string) string {
	return fmt.Sprintf("%s %q", kind, strings.TrimPrefix(namespace+"/"+name, "/"))
}

// RoleIDs returns the roles that the files define, sorted.
func (in *Install) RoleIDs() []RoleID { return slices.SortedFunc(maps.Keys(in.Roles), RoleID.Compare) }

// impliedNamespace returns the namespace that the install is written for, if its bindings tell. An install
// that leaves the namespace to kubectl must still spell it out where a ClusterRoleBinding names its service account.
func (in *Install) impliedNamespace() string {
	unplaced, candidates := sets.New[string](), sets.New[string]()
	for _, object := range in.Objects {
		if object.Kind == rbacv1.ServiceAccountKind && object.Namespace == "" {
			unplaced.Insert(object.Name)
		}
	}
	for _, binding := range in.Bindings {
		for _, s := range binding.Subjects {
			if s.Kind == rbacv1.ServiceAccountKind && s.Namespace != "" && (unplaced.Has(s.Name) || !binding.ClusterWide() && binding.Namespace == "") {
				candidates.Insert(s.Namespace)
			}
		}
	}
	if candidates.Len() != 1 {
		return ""
	}
	return sets.List(candidates)[0]
}

// settle fills in the namespaces that roles, bindings and service accounts leave out, and drops repeated bindings.
func (in *Install) settle() error {
	for _, id := range in.RoleIDs() {
		if role := in.Roles[id]; id.Kind == "Role" && id.Namespace == "" {
			delete(in.Roles, id)
			if err := in.putRole(RoleID{id.Kind, in.Namespace, id.Name}, role); err != nil {
				return err
			}
		}
	}
	var distinct []*Binding
	seen := map[string]*Binding{}
	for _, binding := range in.Bindings {
		home := in.Namespace
		if binding.ClusterWide() {
			binding.Namespace = ""
		} else {
			home = cmp.Or(binding.Namespace, home)
			binding.Namespace = home
		}
		for i, s := range binding.Subjects {
			if s.Kind == rbacv1.ServiceAccountKind && s.Namespace == "" {
				binding.Subjects[i].Namespace = home
			}
		}
		key := describe(binding.Kind, binding.Namespace, binding.Name)
		if earlier := seen[key]; earlier == nil {
			seen[key], distinct = binding, append(distinct, binding)
		} else if earlier.Role() != binding.Role() || !reflect.DeepEqual(earlier.Subjects, binding.Subjects) {
			return fmt.Errorf("%s is defined twice, with different roles or subjects", binding)
		}
	}
	in.Bindings = distinct
	return nil
}

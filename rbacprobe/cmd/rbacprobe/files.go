package main

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	kjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"

	"github.com/nsinformer/nsinformer/rbacprobe"
)

const (
	maxFileSize  = 64 << 20
	maxListDepth = 8
)

// A roleID names a ClusterRole, or a Role in a namespace that its file may leave out.
type roleID struct{ kind, namespace, name string }

func (id roleID) String() string {
	return fmt.Sprintf("%s %q", id.kind, strings.TrimPrefix(id.namespace+"/"+id.name, "/"))
}

// An install is what a set of files says about RBAC. Other objects are passed over.
type install struct {
	roles         map[roleID]rbacv1.ClusterRole // a Role has a subset of these fields
	bindings      []rbacv1.RoleBinding          // and ClusterRoleBindings, which have the same fields
	clusterScoped []schema.GroupResource        // from CustomResourceDefinitions
}

// readFiles reads YAML or JSON files, of which "-" is stdin.
func readFiles(names []string, stdin io.Reader) (*install, error) {
	in := &install{roles: map[roleID]rbacv1.ClusterRole{}}
	for _, name := range names {
		if err := in.readFile(name, stdin); err != nil {
			return nil, fmt.Errorf("%s: %w", describeFiles(name), err)
		}
	}
	return in, nil
}

func describeFiles(names ...string) string {
	if len(names) == 1 && names[0] == "-" {
		return "standard input"
	}
	return strings.Join(names, ", ")
}

func (in *install) readFile(name string, reader io.Reader) error {
	if name != "-" {
		file, err := os.Open(name)
		if err != nil {
			return errors.Unwrap(err) // the caller names the file
		}
		defer file.Close()
		reader = file
	}
	content, err := io.ReadAll(io.LimitReader(reader, maxFileSize+1))
	if err != nil {
		return err
	}
	if len(content) > maxFileSize {
		return fmt.Errorf("larger than the limit of %d MiB", maxFileSize>>20)
	}
	if content, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), content); err != nil {
		return err
	}
	// YAML also ends lines with a lone CR, but the reader would then see only the first document.
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(content))
	documents := utilyaml.NewYAMLReader(bufio.NewReader(strings.NewReader(text)))
	for n := 1; ; n++ {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = in.addDocument(document)
		}
		if err != nil {
			return fmt.Errorf("document %d: %w", n, err)
		}
	}
}

// addDocument adds one YAML document, or a series of JSON objects.
func (in *install) addDocument(document []byte) error {
	// The decoder lets a repeated key win, so a forgotten "---" would lose a role.
	if !utilyaml.IsJSONBuffer(document) && bytes.Contains(document, []byte(rbacv1.GroupName+"/")) {
		if _, err := yaml.YAMLToJSONStrict(document); err != nil {
			return err
		}
	}
	decoder := utilyaml.NewYAMLOrJSONDecoder(bytes.NewReader(document), len(document))
	for {
		var object json.RawMessage
		if err := decoder.Decode(&object); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := in.addObject(object, metav1.TypeMeta{}, 0); err != nil {
			return err
		}
	}
}

// addObject adds an object or the items of a list. The items of a typed list imply their kind.
func (in *install) addObject(object json.RawMessage, implied metav1.TypeMeta, depth int) error {
	if len(object) == 0 || string(object) == "null" {
		return nil // only comments
	}
	meta := implied
	if err := kjson.UnmarshalCaseSensitivePreserveInts(object, &meta); err != nil || meta.Kind == "" || meta.APIVersion == "" {
		return errors.New("not a Kubernetes object: it needs an apiVersion and a kind")
	}
	if kind, ok := strings.CutSuffix(meta.Kind, "List"); ok {
		return in.addItems(object, metav1.TypeMeta{APIVersion: meta.APIVersion, Kind: kind}, depth+1)
	}
	switch kind := meta.GroupVersionKind(); {
	case kind.Group == "apiextensions.k8s.io" && kind.Kind == "CustomResourceDefinition":
		return in.addDefinition(object)
	case kind.Group != rbacv1.GroupName:
		return nil
	case kind.Kind == "ClusterRole" || kind.Kind == "Role":
		return in.addRole(object, kind.Kind)
	case kind.Kind == "ClusterRoleBinding" || kind.Kind == "RoleBinding":
		var binding rbacv1.RoleBinding
		err := decodeStrictly(object, &binding)
		binding.Kind = kind.Kind
		in.bindings = append(in.bindings, binding)
		return err
	default:
		return fmt.Errorf("%s has no kind %q", rbacv1.GroupName, kind.Kind)
	}
}

func (in *install) addItems(object json.RawMessage, implied metav1.TypeMeta, depth int) error {
	if depth > maxListDepth {
		return fmt.Errorf("lists are nested more than %d deep", maxListDepth)
	}
	var list struct{ Items []json.RawMessage }
	if err := json.Unmarshal(object, &list); err != nil {
		return err
	}
	for i, item := range list.Items {
		if err := in.addObject(item, implied, depth); err != nil {
			return fmt.Errorf("item %d: %w", i+1, err)
		}
	}
	return nil
}

func (in *install) addDefinition(object json.RawMessage) error {
	var definition struct {
		Spec struct {
			Group, Scope string
			Names        struct{ Plural string }
		}
	}
	if err := json.Unmarshal(object, &definition); err != nil {
		return err
	}
	switch spec := definition.Spec; spec.Scope {
	case "Cluster":
		in.clusterScoped = append(in.clusterScoped, schema.GroupResource{Group: spec.Group, Resource: spec.Names.Plural})
	case "Namespaced", "":
	default:
		return fmt.Errorf("the scope of a CustomResourceDefinition is Cluster or Namespaced, not %q", spec.Scope)
	}
	return nil
}

func (in *install) addRole(object json.RawMessage, kind string) error {
	var role rbacv1.ClusterRole
	err := decodeStrictly(object, &role)
	id := newRoleID(kind, role.Namespace, role.Name)
	if err := cmp.Or(err, rbacprobe.Validate(role.Rules)); err != nil {
		return fmt.Errorf("%s: %w", id, err)
	}
	if role.Name == "" {
		return fmt.Errorf("a %s has no metadata.name", kind)
	}
	if earlier, ok := in.roles[id]; ok && !reflect.DeepEqual(earlier.Rules, role.Rules) {
		return fmt.Errorf("%s is defined twice, with different rules", id)
	}
	in.roles[id] = role
	if role.Labels[partLabel] == partClusterScoped { // our own output, which has no definitions
		for _, permission := range breakDown(role.Rules) {
			if len(permission.Resources) > 0 {
				group, resource := groupResource(permission)
				in.clusterScoped = append(in.clusterScoped, schema.GroupResource{Group: group, Resource: resource})
			}
		}
	}
	return nil
}

func newRoleID(kind, namespace, name string) roleID {
	if kind == "ClusterRole" {
		namespace = "" // templates often stamp one on, and the server ignores it
	}
	return roleID{kind, namespace, name}
}

// decodeStrictly refuses unknown fields: without its misspelt resourceNames, a rule would grant every name.
func decodeStrictly(object json.RawMessage, into any) error {
	faults, err := kjson.UnmarshalStrict(object, into)
	return errors.Join(append(faults, err)...)
}

package install

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"

	yamlv3 "go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	kjson "sigs.k8s.io/json"

	"github.com/nsinformer/nsinformer/rbacprobe/internal/scopes"
)

const (
	maxFileSize  = 64 << 20
	maxListDepth = 8
)

var (
	leadingSeparator = regexp.MustCompile(`\A---.*\n`)
	mentionsRBAC     = regexp.MustCompile(`authorization\.(k8s|openshift)\.io/`)
)

// Options say where objects without a namespace go.
type Options struct {
	// Namespace is the user's choice. Without it, the install's own bindings may tell, and failing that it is Fallback.
	Namespace, Fallback string
}

// Read reads YAML or JSON files, of which "-" is stdin.
func Read(names []string, stdin io.Reader, options Options) (*Install, error) {
	in := &Install{Roles: map[RoleID]rbacv1.ClusterRole{}, Scopes: scopes.Builtin()}
	for _, name := range names {
		if err := in.readFile(name, stdin); err != nil {
			return nil, fmt.Errorf("%s: %w", DescribeFiles(name), err)
		}
	}
	in.Namespace = cmp.Or(options.Namespace, in.impliedNamespace(), options.Fallback)
	if err := in.settle(); err != nil {
		return nil, fmt.Errorf("%s: %w", DescribeFiles(names...), err)
	}
	return in, nil
}

// DescribeFiles names files for a message.
func DescribeFiles(names ...string) string {
	if len(names) == 1 && names[0] == "-" {
		return "standard input"
	}
	return strings.Join(names, ", ")
}

func (in *Install) readFile(name string, reader io.Reader) error {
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
			err = in.addDocument(leadingSeparator.ReplaceAll(document, nil))
		}
		if err != nil {
			return fmt.Errorf("document %d: %w", n, err)
		}
	}
}

// addDocument adds one YAML document, or a series of JSON objects.
func (in *Install) addDocument(document []byte) error {
	var text []byte
	if !utilyaml.IsJSONBuffer(document) {
		text = document
	}
	// The decoder lets a repeated key win, so a forgotten "---" would lose a role.
	if mentionsRBAC.Match(text) {
		var root yamlv3.Node
		if err := cmp.Or(yamlv3.Unmarshal(text, &root), repeatedKey(&root)); err != nil {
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
		if err := in.addValue(Object{JSON: object, YAML: text}, 0); err != nil {
			return err
		}
	}
}

// repeatedKey finds a key that a mapping spells twice. Overriding a merged key ("<<") is no repeat.
// Labels and annotations are passed over, since charts often repeat one.
func repeatedKey(node *yamlv3.Node) error {
	keys := sets.New[string]()
	for i, child := range node.Content {
		switch {
		case node.Kind == yamlv3.MappingNode && i%2 == 0:
			if keys.Has(child.Value) && child.Value != "<<" {
				return fmt.Errorf("line %d: key %q already set", child.Line, child.Value)
			}
			keys.Insert(child.Value)
		case node.Kind == yamlv3.MappingNode && (node.Content[i-1].Value == "labels" || node.Content[i-1].Value == "annotations"):
		default:
			if err := repeatedKey(child); err != nil {
				return err
			}
		}
	}
	return nil
}

// addValue adds an object or the items of a list. The object's TypeMeta holds what a typed list implies for its items.
func (in *Install) addValue(object Object, depth int) error {
	if len(object.JSON) == 0 || string(object.JSON) == "null" {
		return nil // only comments
	}
	header := struct {
		metav1.TypeMeta `json:",inline"`
		Metadata        struct {
			Namespace string `json:"namespace"`
			Name      string `json:"name"`
		} `json:"metadata"`
		Items          json.RawMessage `json:"items"`
		FunctionConfig json.RawMessage `json:"functionConfig"`
	}{TypeMeta: object.TypeMeta}
	err := kjson.UnmarshalCaseSensitivePreserveInts(object.JSON, &header)
	if header.Kind == "" || header.APIVersion == "" {
		return errors.New("not a Kubernetes object: it needs an apiVersion and a kind")
	} else if err != nil {
		return fmt.Errorf("%s: %w", header.Kind, err)
	}
	kind, namedList := strings.CutSuffix(header.Kind, "List")
	switch {
	case header.Kind == "ResourceList" && header.GroupVersionKind().Group == "config.kubernetes.io":
		in.Function = &Function{}
		if len(header.FunctionConfig) > 0 {
			if err := json.Unmarshal(header.FunctionConfig, in.Function); err != nil {
				return fmt.Errorf("functionConfig must be a ConfigMap, whose values are strings: %w", err)
			}
		}
		return in.addItems(header.Items, metav1.TypeMeta{}, depth+1)
	case namedList && (kind == "" || header.Items != nil): // a custom kind may be called AllowList
		return in.addItems(header.Items, metav1.TypeMeta{APIVersion: header.APIVersion, Kind: kind}, depth+1)
	}
	object.TypeMeta, object.Namespace, object.Name = header.TypeMeta, header.Metadata.Namespace, header.Metadata.Name
	if err := in.interpret(&object); err != nil {
		return fmt.Errorf("%s: %w", object, err)
	}
	in.Objects = append(in.Objects, object)
	return nil
}

func (in *Install) addItems(list json.RawMessage, implied metav1.TypeMeta, depth int) error {
	if depth > maxListDepth {
		return fmt.Errorf("lists are nested more than %d deep", maxListDepth)
	}
	var items []json.RawMessage
	if list != nil {
		if err := json.Unmarshal(list, &items); err != nil {
			return err
		}
	}
	for i, item := range items {
		if err := in.addValue(Object{TypeMeta: implied, JSON: item}, depth); err != nil {
			return fmt.Errorf("item %d: %w", i+1, err)
		}
	}
	return nil
}

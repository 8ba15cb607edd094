package namespaces

import (
	"fmt"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
)

// ParseQualified reads "namespace/name", or a bare name, which is in the namespace own.
// With own empty, a bare name is an error.
func ParseQualified(text, own string) (types.NamespacedName, error) {
	namespace, name, qualified := strings.Cut(strings.TrimSpace(text), "/")
	if !qualified {
		namespace, name = own, namespace
	}
	if name == "" || strings.ContainsFunc(name, unicode.IsSpace) || len(rest.IsValidPathSegmentName(name)) > 0 {
		return types.NamespacedName{}, fmt.Errorf(`invalid name %s: write "name" or "namespace/name"`, quote(text))
	}
	if !qualified && own == "" {
		return types.NamespacedName{}, fmt.Errorf(`the controller's own namespace is unknown: write %s as "namespace/name"`, quote(text))
	}
	if err := ValidateNames(namespace); err != nil {
		return types.NamespacedName{}, fmt.Errorf("in %s: %w", quote(text), err)
	}
	return types.NamespacedName{Namespace: namespace, Name: name}, nil
}

// FormatQualified prints what [ParseQualified] reads: a bare name in the namespace own,
// and "namespace/name" elsewhere.
func FormatQualified(name types.NamespacedName, own string) string {
	if name.Namespace == own {
		return name.Name
	}
	return name.String()
}

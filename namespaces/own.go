package namespaces

import (
	"fmt"
	"os"
	"strings"
)

// serviceAccountNamespace is a variable so that tests pass inside a pod too.
var serviceAccountNamespace = "/var/run/secrets/kubernetes.io/serviceaccount/namespace"

// Own returns the namespace that this controller runs in: $POD_NAMESPACE, or else that
// of its service account. Where neither is known it returns an error, never "default".
func Own() (string, error) {
	origin, name := "POD_NAMESPACE", os.Getenv("POD_NAMESPACE")
	if name == "" {
		content, err := os.ReadFile(serviceAccountNamespace)
		if err != nil {
			return "", fmt.Errorf("the controller's own namespace is unknown: set POD_NAMESPACE (%w)", err)
		}
		origin, name = serviceAccountNamespace, string(content)
	}
	name = strings.TrimSpace(name)
	if err := ValidateNames(name); err != nil {
		return "", fmt.Errorf("%s: %w", origin, err)
	}
	return name, nil
}

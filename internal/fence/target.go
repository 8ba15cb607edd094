package fence

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// A Target is what a request in a namespace is about. Name and Subresource may be empty.
type Target struct {
	Namespace         string
	Resource          schema.GroupResource
	Name, Subresource string
}

// ParseTarget finds a namespaced resource in a URL's path, after the prefix of the server's address and any
// that a proxy adds. It returns the zero Target if there is none. The Namespace object itself is cluster-scoped.
func ParseTarget(path, prefix string) Target {
	for parts := strings.Split(strings.TrimPrefix(path, strings.TrimSuffix(prefix, "/")), "/"); len(parts) >= 5; parts = parts[1:] {
		switch {
		case parts[0] == "api" && parts[2] == "namespaces":
			if parts[4] == "status" || parts[4] == "finalize" {
				return Target{}
			}
			return targetOf("", parts[3:])
		case parts[0] == "apis" && len(parts) >= 6 && parts[3] == "namespaces":
			return targetOf(parts[1], parts[4:])
		}
	}
	return Target{}
}

func targetOf(group string, parts []string) Target {
	parts = append(parts, "", "")
	return Target{Namespace: parts[0], Resource: schema.GroupResource{Group: group, Resource: parts[1]}, Name: parts[2], Subresource: parts[3]}
}

// spared is true of what keeps a controller elected, lets it report, or changes nothing.
func (t Target) spared() bool {
	switch t.Resource.Group {
	case "", "events.k8s.io":
		return t.Resource.Resource == "events"
	case "coordination.k8s.io", "authorization.k8s.io":
		return true
	}
	return false
}

// streams is true where the answer is no object, and may never end.
func (t Target) streams() bool {
	return slices.Contains([]string{"exec", "attach", "portforward", "proxy"}, t.Subresource)
}

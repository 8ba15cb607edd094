package informers

import (
	"fmt"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/nsinformer/nsinformer/internal/driver"
)

// A FencedError is the error of a write that was not sent, because its namespace
// is out of the cache and the writer may have acted on an empty list.
type FencedError struct {
	Namespace string
}

func (e *FencedError) Error() string {
	return fmt.Sprintf("this controller does not manage namespace %q at the moment, so it changes nothing there", e.Namespace)
}

// An UnavailableError is the error of a read from a namespace that the informer
// does not hold. It is no NotFound: the object may exist.
type UnavailableError struct {
	Resource schema.GroupResource
	// Status is the namespace's status at the time.
	Status NamespaceStatus
}

func unavailable(resource schema.GroupResource, status driver.NamespaceStatus) error {
	return &UnavailableError{resource, namespaceStatusOf(status)}
}

func (e *UnavailableError) Error() string {
	if e.Status.Namespace == "" {
		return fmt.Sprintf("%s are not cached: %s", e.Resource, e.Status.Message)
	}
	return fmt.Sprintf("%s are not cached in namespace %q: %s", e.Resource, e.Status.Namespace, e.Status.Message)
}

package informers

import (
	"fmt"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// A FencedError is the error of a write that was not sent, because its namespace
// has been withdrawn and the writer may have acted on an emptied cache.
type FencedError struct {
	Namespace string
}

func (e *FencedError) Error() string {
	return fmt.Sprintf("namespace %q is withdrawn from this controller's cache: drop the work, which is queued again if the namespace returns", e.Namespace)
}

// An UnavailableError is the error of a read from a namespace that the informer
// does not hold. It is no NotFound: the object may exist.
type UnavailableError struct {
	Resource schema.GroupResource
	// Status is the namespace's status at the time.
	Status NamespaceStatus
}

func (e *UnavailableError) Error() string {
	if e.Status.Namespace == "" {
		return fmt.Sprintf("%s are not cached: %s", e.Resource, e.Status.Message)
	}
	return fmt.Sprintf("%s are not cached in namespace %q: %s", e.Resource, e.Status.Namespace, e.Status.Message)
}

package informers

import (
	"errors"

	"k8s.io/client-go/tools/cache"

	"github.com/nsinformer/nsinformer/internal/informer"
)

// Optional lets namespaces be active without the given informers, which must not have started. Use it for
// kinds that only some tenants grant or install. [WithOptional] does the same for all of a factory's informers.
//
// Where such an informer lacks a namespace, its Get returns an [UnavailableError], and writes of its kind
// are refused. A generated lister's List cannot fail, so ask [Scope.Holds] before trusting an empty one.
func (s *Scope) Optional(informers ...cache.SharedInformer) error {
	for _, shared := range informers {
		i := informer.Of(s.driver, shared)
		if i == nil {
			return errors.New("the informer was not built on this scope")
		}
		if err := i.SetOptional(); err != nil {
			return err
		}
	}
	return nil
}

// Holds reports whether an informer of this scope has a namespace's objects.
func (s *Scope) Holds(shared cache.SharedInformer, namespace string) bool {
	i := informer.Of(s.driver, shared)
	return i != nil && i.Holds(namespace)
}

package informers

import (
	"errors"

	"k8s.io/client-go/tools/cache"
)

// Optional lets namespaces be active without the given informers, which must not
// have started. Use it for kinds that only some tenants grant or install.
//
// Where such an informer is denied, its Get returns an [UnavailableError]. A
// generated lister's List cannot fail, so ask [Scope.Holds] before trusting an empty one.
func (s *Scope) Optional(informers ...cache.SharedInformer) error {
	for _, informer := range informers {
		i := s.own(informer)
		if i == nil {
			return errors.New("the informer was not built on this scope")
		}
		if err := i.configure(func() { i.optional = true }); err != nil {
			return err
		}
	}
	return nil
}

// Holds reports whether an informer of this scope has a namespace's objects.
func (s *Scope) Holds(informer cache.SharedInformer, namespace string) bool {
	i := s.own(informer)
	return i != nil && i.store.Holds(namespace)
}

func (s *Scope) own(informer cache.SharedInformer) *informer {
	if store, ok := informer.GetStore().(*indexer); ok && store.owner.scope == s {
		return store.owner
	}
	return nil
}

// absent gives the error for a read or write in a namespace that the store does not hold.
// Where the whole namespace is out, a read finds nothing, so that its keys leave the workqueue.
func (i *informer) absent(namespace string, write bool) error {
	if !write && !i.optional {
		return nil
	}
	status := i.scope.NamespaceStatus(namespace)
	if namespace == "" || i.scope.all {
		status.Message = "the cluster-wide list has not succeeded; see the scope's status"
	} else if !write && status.State == StateRemoved {
		return nil
	}
	return &UnavailableError{Resource: i.resource, Status: status}
}

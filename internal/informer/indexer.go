package informer

import (
	"errors"

	"github.com/nsinformer/nsinformer/internal/lifecycle"
	"github.com/nsinformer/nsinformer/internal/store"
)

// An indexer is the store as callers see it. It says why a namespace is not held,
// and leads back to its informer through whatever a factory wraps that in.
type indexer struct {
	*store.Store
	owner *Informer
}

func (x *indexer) GetByKey(key string) (any, bool, error) {
	object, exists, err := x.Store.GetByKey(key)
	if err != nil {
		err = x.owner.explain(err)
	}
	return object, exists, err
}

func (x *indexer) Get(object any) (any, bool, error) {
	object, exists, err := x.Store.Get(object)
	return object, exists, x.owner.explain(err)
}

func (x *indexer) ByIndex(name, value string) ([]any, error) {
	objects, err := x.Store.ByIndex(name, value)
	return objects, x.owner.explain(err)
}

func (x *indexer) IndexKeys(name, value string) ([]string, error) {
	keys, err := x.Store.IndexKeys(name, value)
	return keys, x.owner.explain(err)
}

// Index is behind a lister's List in one namespace. That would answer an error by searching the
// whole store, and come back empty all the same. So the driver is told, and fences what follows.
func (x *indexer) Index(name string, object any) ([]any, error) {
	objects, err := x.Store.Index(name, object)
	if absent := (store.NotHeldError{}); err != nil && errors.As(err, &absent) {
		x.owner.driver.Missed(absent.Namespace, true)
		return nil, nil
	}
	return objects, err
}

func (x *indexer) Add(object any) error    { return x.owner.explainWrite(x.Store.Add(object)) }
func (x *indexer) Update(object any) error { return x.owner.explainWrite(x.Store.Update(object)) }

func (x *indexer) Replace(objects []any, version string) error {
	return x.owner.explainWrite(x.Store.Replace(objects, version))
}

// explain replaces the store's error for a read. It returns nil where finding nothing is the truth.
func (i *Informer) explain(err error) error {
	if err == nil {
		return nil
	}
	var absent store.NotHeldError
	if !errors.As(err, &absent) {
		return err
	}
	return i.unheld(absent.Namespace)
}

func (i *Informer) explainWrite(err error) error {
	if absent := (store.NotHeldError{}); errors.As(err, &absent) {
		return i.spec.Unavailable(i.spec.Resource, i.driver.NamespaceStatus(absent.Namespace))
	}
	return err
}

// Holds reports whether the informer has a namespace's objects.
func (i *Informer) Holds(namespace string) bool { return i.store.Holds(namespace) }

// CheckList returns the error that a list must give in place of its result, or nil. The namespace "" is a list
// across all, which covers those that are held. It fails if none is, although some are wanted and awake.
func (i *Informer) CheckList(namespace string) error {
	switch {
	case namespace == "" && i.store.HoldsAny(), i.store.Holds(namespace):
		return nil
	case namespace != "" || i.single.Load() != nil:
		return i.unheld(namespace)
	}
	if i.driver.NothingToLoad() {
		return nil
	}
	return i.unavailableEverywhere("", "no namespace has been loaded, as they are denied, failing or still loading; see the scope's status")
}

func (i *Informer) unheld(namespace string) error {
	d, single := i.driver, i.single.Load()
	switch undiscovered := i.undiscovered.Load(); {
	case !i.started.Load() && d.Config == nil:
		return nil // a unit test, which fills the store by hand
	case !i.started.Load():
		return i.unavailableEverywhere(namespace, "the informer has not been started")
	case i.spec.Fixed != "" && namespace != i.spec.Fixed:
		return i.unavailableEverywhere(namespace, "they are cached only in "+i.spec.Fixed)
	case i.spec.Fixed != "" && d.NamespaceStatus(namespace).Reason == lifecycle.Deleted:
		return nil
	case single != nil && single.Trouble() != nil:
		return i.unavailableEverywhere(namespace, single.Trouble().Error())
	case single != nil, undiscovered == nil, namespace == "" && *undiscovered != nil:
		return i.unavailableEverywhere(namespace, "they have not been listed yet")
	case namespace == "":
		return nil // the kind is namespaced, so there is no such object
	}
	d.Missed(namespace, false)
	status := d.NamespaceStatus(namespace)
	withdrawn := status.State == lifecycle.Removed || status.State == lifecycle.Parked || status.Reason == lifecycle.Draining || status.Reason == lifecycle.Incomplete
	if status.Reason == lifecycle.Deleted || d.Options.AnnounceWithdrawals && withdrawn {
		return nil
	}
	if status.Reason == lifecycle.Watching {
		status.Message = "being listed"
	}
	return i.spec.Unavailable(i.spec.Resource, status)
}

func (i *Informer) unavailableEverywhere(namespace, why string) error {
	status := i.driver.NamespaceStatus(namespace)
	status.Message = why
	return i.spec.Unavailable(i.spec.Resource, status)
}

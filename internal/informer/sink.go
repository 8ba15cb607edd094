package informer

import (
	"errors"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/nsinformer/nsinformer/internal/store"
)

// A sink transforms what one loop reads, and writes it to a partition.
//
// An object that the caller's transform or index rejects fails the first list, as nothing can be
// served without it. Later it is skipped and reported, as in client-go, and the others stay up to date.
type sink struct {
	informer  *Informer
	partition *store.Partition
	onEvent   func()
	// report hears that the partition has a list, and why it is not up to date all the same.
	report func(error)

	listed      bool
	hasRejected atomic.Bool // the last report may be about a rejected object
}

// loaded reports the loop's own error or, if it has none, an object that is rejected.
func (s *sink) loaded(err error) {
	key := s.partition.Rejected()
	if s.hasRejected.Store(key != ""); err == nil && key != "" {
		err = &store.ObjectError{Key: key, Step: "storing", Err: store.ErrRejected}
	}
	s.report(err)
}

func (s *sink) Replace(list []runtime.Object, version string) error {
	var rejected map[string]error
	if s.listed {
		rejected = map[string]error{}
	}
	objects := make([]any, 0, len(list))
	for _, item := range list {
		switch object, err := s.transform(item); {
		case err == nil:
			objects = append(objects, object)
		case rejected == nil:
			return err
		default:
			rejected[err.Key] = err
		}
	}
	if err := s.partition.Replace(objects, rejected, version); err != nil {
		return err
	}
	for _, err := range rejected {
		s.skipped(err)
	}
	s.listed = true
	return nil
}

func (s *sink) Apply(event watch.Event, version string) {
	if event.Type == watch.Bookmark {
		s.partition.Advance(version)
		return
	}
	s.onEvent()
	// The name is read first, as a transform may change the object. The loop has read its metadata.
	name, _ := cache.ObjectToName(event.Object)
	var err error
	object, rejection := s.transform(event.Object)
	if rejection != nil {
		err = rejection
	} else if event.Type != watch.Deleted {
		err = s.partition.Put(object, version)
	}
	if event.Type == watch.Deleted {
		s.partition.Delete(name.String(), object, version)
	} else if err != nil {
		s.partition.Reject(name.String(), version)
	}
	if err != nil {
		s.skipped(err)
	}
	if err != nil || s.hasRejected.Load() {
		s.loaded(nil)
	}
}

func (s *sink) skipped(err error) {
	d := s.informer.driver
	d.CountError()
	d.Logger().Error(err, "Skipped an object", "resource", s.informer.spec.Resource.String())
}

func (s *sink) transform(object runtime.Object) (any, *store.ObjectError) {
	i := s.informer
	if i.spec.Transform == nil {
		return object, nil
	}
	i.transforming.Lock()
	defer i.transforming.Unlock()
	transformed, err := i.spec.Transform(object)
	if err != nil {
		key, keyErr := cache.MetaNamespaceKeyFunc(object)
		return nil, &store.ObjectError{Key: key, Step: "the transform of", Err: errors.Join(err, keyErr)}
	}
	return transformed, nil
}

package informers

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/nsinformer/nsinformer/internal/feed"
	"github.com/nsinformer/nsinformer/internal/generated"
	"github.com/nsinformer/nsinformer/internal/patrol"
)

// A location tells an informer's feeds whether its resource is known to be namespaced.
type location struct {
	asked   chan struct{} // closed once failure is the outcome of an attempt
	failure atomic.Pointer[error]
}

// locate finds out whether the resource is namespaced. Until then the feeds fail as discovery does.
func (i *informer) locate(markSynced func()) (namespaced bool) {
	asked := sync.OnceFunc(func() { close(i.location.asked) })
	var synced <-chan struct{}
	if i.optional {
		synced = i.gateSynced // it need not wait for a CRD that may never come
	}
	for delay := 250 * time.Millisecond; ; delay = min(2*delay, patrol.Period) {
		namespaced, err := i.namespaced()
		if err == nil && !namespaced {
			return false
		}
		i.location.failure.Store(&err)
		asked()
		if i.setProblem(err); err == nil {
			return true
		}
		select {
		case <-time.After(delay):
		case <-synced:
			markSynced()
			synced = nil
		case <-i.ctx.Done():
			return true
		}
	}
}

// discover reports whether a resource is namespaced. Its only API error is NotFound: no other says anything about rights.
func (s *Scope) discover(resource schema.GroupVersionResource) (bool, error) {
	if object, kind := generated.BuiltInFor(resource); object != nil {
		return kind.Namespaced, nil
	}
	if s.options.Discovery == nil {
		return true, nil
	}
	list, err := s.options.Discovery.ServerResourcesForGroupVersion(resource.GroupVersion().String())
	if err != nil && !apierrors.IsNotFound(err) {
		return false, feed.Plain(fmt.Sprintf("discovery failed: %v", err))
	} else if err == nil {
		for _, served := range list.APIResources {
			if served.Name == resource.Resource {
				return served.Namespaced, nil
			}
		}
	}
	missing := apierrors.NewNotFound(resource.GroupResource(), "")
	missing.ErrStatus.Message = fmt.Sprintf("the server does not serve %s in %s", resource.Resource, resource.GroupVersion())
	return false, missing
}

// Package ctrlcache gives a controller-runtime manager the live namespace set of a scope.
//
// A scope makes a namespace active, and so visible in the cache, while it is wanted and allowed. Otherwise it is out.
//
//   - It is controller-runtime's own cache, on this library's informers.
//   - Informers are optional unless listed as required, because a manager starts them
//     lazily: a kind that one tenant denies blocks neither the manager nor other tenants.
//   - A read in a namespace that is out, or that denies the kind, fails with an informers.UnavailableError.
//     It never gives NotFound or an empty list. Neither does a list across namespaces when the kind is held in none.
//   - [Reconciler] drops the requests of a namespace that is out. Without it they are retried, harmlessly.
package ctrlcache

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/nsinformer/nsinformer/informers"
	"github.com/nsinformer/nsinformer/internal/informer"
)

// New returns the value for manager.Options.NewCache. A namespace that denies one of
// the required kinds, once that is watched, is parked for the whole scope.
//
// Build the manager from the config that was given to informers.NewScope, so that its writes are fenced.
func New(scope *informers.Scope, required ...client.Object) cache.NewCacheFunc {
	return func(config *rest.Config, options cache.Options) (cache.Cache, error) {
		if err := complete(config, &options); err != nil {
			return nil, err
		}
		c := &scopedCache{
			scope: scope, scheme: options.Scheme, mapper: options.Mapper,
			required: sets.New[schema.GroupKind](), kinds: newKinds(options.Scheme),
		}
		for _, object := range required {
			gvk, err := apiutil.GVKForObject(object, options.Scheme)
			if err != nil {
				return nil, fmt.Errorf("required kind: %w", err)
			}
			c.required.Insert(gvk.GroupKind())
		}
		options.NewInformer = c.newInformer

		// The scope paces the informers' requests, and nothing else uses this copy.
		config = rest.CopyConfig(config)
		config.QPS, config.RateLimiter = -1, nil
		var err error
		if c.Cache, err = cache.New(config, options); err != nil {
			return nil, err
		}
		return c, nil
	}
}

// complete rejects options that compete with the scope, and sets the defaults that we need to see.
func complete(config *rest.Config, options *cache.Options) (err error) {
	if len(options.DefaultNamespaces) > 0 {
		return errors.New("cache.Options.DefaultNamespaces cannot be used with a scope: put the namespaces in its source")
	}
	for object, settings := range options.ByObject {
		if len(settings.Namespaces) > 0 {
			return fmt.Errorf("cache.ByObject.Namespaces of %T cannot be used with a scope: give that kind a cache of its own", object)
		}
	}
	if options.NewInformer != nil {
		return errors.New("cache.Options.NewInformer cannot be used with a scope, which makes the informers")
	}
	if options.Scheme == nil {
		options.Scheme = scheme.Scheme
	}
	if options.HTTPClient == nil {
		if options.HTTPClient, err = rest.HTTPClientFor(config); err != nil {
			return err
		}
	}
	if options.Mapper == nil {
		options.Mapper, err = apiutil.NewDynamicRESTMapper(config, options.HTTPClient)
	}
	options.HTTPClient = confine(options.HTTPClient)
	return err
}

type scopedCache struct {
	cache.Cache
	scope    *informers.Scope
	scheme   *runtime.Scheme
	mapper   meta.RESTMapper
	required sets.Set[schema.GroupKind]
	kinds    *kinds
}

// NeedLeaderElection is false, as for the stock cache.
func (*scopedCache) NeedLeaderElection() bool { return false }

// newInformer is called with the stock cache's lock held, after that has mapped the kind.
func (c *scopedCache) newInformer(source toolscache.ListerWatcher, object runtime.Object, resync time.Duration, _ toolscache.Indexers) toolscache.SharedIndexInformer {
	gvk, err := apiutil.GVKForObject(object, c.scheme)
	var mapping *meta.RESTMapping
	if err == nil {
		mapping, err = c.mapper.RESTMapping(gvk.GroupKind(), gvk.Version)
	}
	if err != nil {
		return unmapped{toolscache.NewSharedIndexInformer(nil, object, 0, nil), err}
	}
	shared := informers.NewInformer(c.scope, mapping.Resource, func(namespace string) toolscache.ListerWatcher {
		return in(namespace, source)
	}, resync, func(o *informer.Options) {
		o.Example, o.Unthrottled, o.Optional = emptyLike(object), true, !c.required.Has(gvk.GroupKind())
		// A manager exits if an informer does not sync. One whose first tenant has yet to be bound must stay up.
		o.SyncsWhenHopeless = true
	})
	c.kinds.remember(object, gvk, &kind{informer.Behind(shared), mapping.Scope.Name() == meta.RESTScopeNameNamespace})
	return guarded{shared}
}

func emptyLike(object runtime.Object) runtime.Object {
	return reflect.New(reflect.TypeOf(object).Elem()).Interface().(runtime.Object)
}

// unmapped gets an error out of newInformer: the stock cache sets the transform next, and gives up if that fails.
type unmapped struct {
	toolscache.SharedIndexInformer
	err error
}

func (u unmapped) SetTransform(toolscache.TransformFunc) error { return u.err }

// guarded refuses the handler behind a client's read-your-writes mode. That takes an event's resource
// version as progress in every namespace, which holds only for a single watch.
type guarded struct{ toolscache.SharedIndexInformer }

func (g guarded) AddEventHandler(handler toolscache.ResourceEventHandler) (toolscache.ResourceEventHandlerRegistration, error) {
	if t := reflect.TypeOf(handler); t != nil && t.Kind() == reflect.Pointer && strings.HasSuffix(t.Elem().PkgPath(), "/consistencyhandler") {
		return nil, errors.New("EnableReadYourWritesConsistency cannot be used with a scope, whose namespaces advance separately")
	}
	return g.SharedIndexInformer.AddEventHandler(handler)
}

func (c *scopedCache) RemoveInformer(ctx context.Context, object client.Object) error {
	// Forgetting first cannot lose a successor, which the stock cache makes only after the removal.
	if gvk, err := apiutil.GVKForObject(object, c.scheme); err == nil {
		c.kinds.forget(object, gvk)
	}
	return c.Cache.RemoveInformer(ctx, object)
}

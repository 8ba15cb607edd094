// Package ctrlcache gives a controller-runtime manager the live namespace set of a scope.
//
// A namespace is active, and so visible in the cache, while the scope's source names it and the controller has rights
// there. Otherwise it is out. A kind may also have fixed namespaces, which cache.ByObject.Namespaces names: it is cached
// in those whatever the scope does, as for "Secrets only in my own namespace".
//
//   - It is controller-runtime's own cache, on this library's informers.
//   - Kinds are optional unless listed as required, because a manager starts informers
//     lazily: a kind that one tenant denies blocks neither the manager nor other tenants.
//   - A read in a namespace that is out, or that denies the kind, fails with an informers.UnavailableError.
//     It never gives NotFound or an empty list.
//   - A list across namespaces covers those in which the kind is cached. It fails if
//     there is none although some are wanted, or if one of the kind's fixed namespaces is missing.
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
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/nsinformer/nsinformer/informers"
	"github.com/nsinformer/nsinformer/internal/informer"
)

// New returns the value for manager.Options.NewCache. A namespace that denies one of the required kinds,
// once that is watched, is out for all kinds. A fixed namespace that denies one makes Scope.Ready fail.
//
// In cache.ByObject.Namespaces and cache.Options.DefaultNamespaces, a name is a fixed namespace, and cache.AllNamespaces
// stands for the scope's other namespaces. A field selector that requires one metadata.namespace fixes that one too.
// DefaultNamespaces without cache.AllNamespaces is refused, and so is NewInformer.
//
// Build the manager from the config that was given to informers.NewScope, so that its writes are fenced.
func New(scope *informers.Scope, required ...client.Object) cache.NewCacheFunc {
	return func(config *rest.Config, options cache.Options) (cache.Cache, error) {
		if err := complete(config, &options); err != nil {
			return nil, err
		}
		placements, err := readPlacements(options)
		if err != nil {
			return nil, err
		}
		c := &scopedCache{
			scope: scope, scheme: options.Scheme, mapper: options.Mapper, placements: placements,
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
		if c.Cache, err = cache.New(config, options); err != nil {
			return nil, err
		}
		return c, nil
	}
}

type scopedCache struct {
	cache.Cache
	scope      *informers.Scope
	scheme     *runtime.Scheme
	mapper     meta.RESTMapper
	required   sets.Set[schema.GroupKind]
	placements placements
	kinds      *kinds
}

// NeedLeaderElection is false, as for the stock cache.
func (*scopedCache) NeedLeaderElection() bool { return false }

// newInformer is called once for each fixed namespace of a kind, and once for the scope's.
// The stock cache holds its lock, and has mapped the kind.
func (c *scopedCache) newInformer(source toolscache.ListerWatcher, object runtime.Object, resync time.Duration, _ toolscache.Indexers) toolscache.SharedIndexInformer {
	shared, err := c.makeInformer(source, object, resync)
	if err != nil {
		return failed{toolscache.NewSharedIndexInformer(nil, object, 0, nil), err}
	}
	return guarded{shared}
}

func (c *scopedCache) makeInformer(source toolscache.ListerWatcher, object runtime.Object, resync time.Duration) (toolscache.SharedIndexInformer, error) {
	gvk, err := apiutil.GVKForObject(object, c.scheme)
	if err != nil {
		return nil, err
	}
	mapping, err := c.mapper.RESTMapping(gvk.GroupKind(), gvk.Version)
	if err != nil {
		return nil, err
	}
	namespaced, fixed := mapping.Scope.Name() == meta.RESTScopeNameNamespace, ""
	if namespaced {
		if fixed, err = fixedNamespace(source); err != nil {
			return nil, fmt.Errorf("%s: %w", gvk.Kind, err)
		}
	}
	shared := informers.NewInformer(c.scope, mapping.Resource, func(namespace string) toolscache.ListerWatcher {
		if fixed != "" {
			return source
		}
		return in(namespace, source)
	}, resync, func(o *informer.Options) {
		o.Example, o.Unthrottled, o.Optional = emptyLike(object), true, !c.required.Has(gvk.GroupKind())
		o.Fixed, o.Skips = fixed, c.placements.of(gvk).fixed
		// A manager exits if an informer does not sync. One whose first tenant has yet to be bound must stay up.
		o.SyncsWhenHopeless = true
	})
	c.kinds.remember(object, gvk, namespaced, fixed, informer.Behind(shared))
	return shared, nil
}

func emptyLike(object runtime.Object) runtime.Object {
	return reflect.New(reflect.TypeOf(object).Elem()).Interface().(runtime.Object)
}

// failed gets an error out of newInformer: the stock cache sets the transform next, and gives up if that fails.
type failed struct {
	toolscache.SharedIndexInformer
	err error
}

func (f failed) SetTransform(toolscache.TransformFunc) error { return f.err }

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

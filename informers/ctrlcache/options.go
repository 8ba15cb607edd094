package ctrlcache

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/nsinformer/nsinformer/namespaces"
)

// complete rejects options that compete with the scope, and sets the defaults that we need to see.
func complete(config *rest.Config, options *cache.Options) (err error) {
	if !placementOf(options.DefaultNamespaces).scoped {
		return errors.New("cache.Options.DefaultNamespaces would replace the scope's namespaces: put them in the scope's source, " +
			"or add the key cache.AllNamespaces, which stands for the scope's")
	}
	if options.NewInformer != nil {
		return errors.New("cache.Options.NewInformer cannot be used with a scope, as any other informer would report NotFound in a namespace " +
			"that it cannot see: leave it unset, and use informers/metrics for metrics, IndexField for indexes, " +
			"DefaultTransform to change objects and DefaultWatchErrorHandler for errors")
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

// A placement says where the options ask for a namespaced kind to be cached.
type placement struct {
	fixed  []string // sorted
	scoped bool     // also in the scope's other namespaces
}

func placementOf(configs map[string]cache.Config) placement {
	_, hasAll := configs[cache.AllNamespaces]
	fixed := slices.DeleteFunc(slices.Sorted(maps.Keys(configs)), func(name string) bool { return name == cache.AllNamespaces })
	return placement{fixed, hasAll || len(configs) == 0}
}

// placements holds the placement of every kind.
type placements struct {
	byKind map[schema.GroupVersionKind]placement
	others placement
}

func readPlacements(options cache.Options) (placements, error) {
	all := placements{map[schema.GroupVersionKind]placement{}, placementOf(options.DefaultNamespaces)}
	if err := namespaces.ValidateNames(all.others.fixed...); err != nil {
		return all, fmt.Errorf("cache.Options.DefaultNamespaces: %w", err)
	}
	for object, settings := range options.ByObject {
		if settings.Namespaces == nil {
			continue
		}
		gvk, err := apiutil.GVKForObject(object, options.Scheme)
		if err != nil {
			return all, fmt.Errorf("cache.Options.ByObject: %w", err)
		}
		// The stock cache would take one of the two, at random.
		if _, twice := all.byKind[gvk]; twice {
			return all, fmt.Errorf("cache.Options.ByObject has two entries with Namespaces for %s: merge them", gvk.Kind)
		}
		all.byKind[gvk] = placementOf(settings.Namespaces)
		if err := namespaces.ValidateNames(all.byKind[gvk].fixed...); err != nil {
			return all, fmt.Errorf("cache.ByObject.Namespaces of %s: %w", gvk.Kind, err)
		}
	}
	return all, nil
}

func (all placements) of(gvk schema.GroupVersionKind) placement {
	if p, found := all.byKind[gvk]; found {
		return p
	}
	return all.others
}

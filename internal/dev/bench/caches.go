package main

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	clientinformers "k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/metadata/metadatainformer"
	"k8s.io/client-go/tools/cache"
	ctrl "sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsinformer/nsinformer/informers"
	"github.com/nsinformer/nsinformer/informers/ctrlcache"
	"github.com/nsinformer/nsinformer/namespaces"
)

// A reader reads the shape's first kind as a controller would. Lists return their length.
type reader interface {
	get(key client.ObjectKey) error
	list(namespace string) (int, error) // "" is all
	lookUp(label string) (int, error)
}

// start builds and starts the contender's cache.
func (r *runner) start(ctx context.Context) (err error) {
	if w := r.Contender.Way; w.isOurs() {
		r.wanted = namespaces.NewSet(r.Shape.names()...)
		source, options := namespaces.Source(r.wanted), informers.ScopeOptions{}
		if w != ours {
			options.OnDemand = []schema.GroupVersionResource{kinds[r.Shape.Kinds[0]].resource}
		}
		if w == onDemandAll {
			source = namespaces.All()
		}
		if r.scope, err = informers.NewScope(ctx, r.config, source, options); err != nil {
			return err
		}
	}
	r.clientset = kubernetes.NewForConfigOrDie(r.config)
	if r.Contender.Entry == ctrlRuntime {
		return r.startControllerRuntime(ctx)
	}
	return r.startFactories(ctx)
}

// listen adds the handlers to an informer.
func (r *runner) listen(informer interface {
	AddEventHandler(cache.ResourceEventHandler) (cache.ResourceEventHandlerRegistration, error)
},
) error {
	for range r.Shape.Handlers {
		registration, err := informer.AddEventHandler(&r.tally)
		if err != nil {
			return err
		}
		r.unsynced = append(r.unsynced, registration)
	}
	return nil
}

func indexed(object metav1.Object) []string { return []string{object.GetLabels()[indexedLabel]} }

type factory interface {
	ForResource(schema.GroupVersionResource) clientinformers.GenericInformer
	Start(<-chan struct{})
}

type typedFactory struct {
	clientinformers.SharedInformerFactory
}

func (f typedFactory) ForResource(resource schema.GroupVersionResource) clientinformers.GenericInformer {
	informer, _ := f.SharedInformerFactory.ForResource(resource) // every kind is built in
	return informer
}

// factoryMaker returns what makes a factory for a namespace. All its factories share one client.
func (r *runner) factoryMaker() func(namespace string) factory {
	untyped, partial := dynamic.NewForConfigOrDie(r.config), metadata.NewForConfigOrDie(r.config)
	return func(namespace string) factory {
		switch entry, scoped := r.Contender.Entry, r.scope != nil; {
		case entry == typed && scoped:
			return typedFactory{informers.NewSharedInformerFactory(r.scope, r.clientset, 0)}
		case entry == typed:
			return typedFactory{clientinformers.NewSharedInformerFactoryWithOptions(r.clientset, 0, clientinformers.WithNamespace(namespace))}
		case entry == unstructured && scoped:
			return informers.NewDynamicSharedInformerFactory(r.scope, untyped, 0)
		case entry == unstructured:
			return dynamicinformer.NewFilteredDynamicSharedInformerFactory(untyped, 0, namespace, nil)
		case scoped:
			return informers.NewMetadataSharedInformerFactory(r.scope, partial, 0)
		default:
			return metadatainformer.NewFilteredSharedInformerFactory(partial, 0, namespace, nil)
		}
	}
}

func (r *runner) startFactories(ctx context.Context) error {
	names, newFactory := []string{""}, r.factoryMaker()
	if r.Contender.Way == peer {
		names = r.Shape.names()
	}
	l := &listers{byNamespace: map[string]cache.GenericLister{}}
	for _, namespace := range names {
		factory := newFactory(namespace)
		for i, kind := range r.Shape.Kinds {
			informer := factory.ForResource(kinds[kind].resource)
			err := informer.Informer().AddIndexers(cache.Indexers{indexedLabel: func(obj any) ([]string, error) { return indexed(obj.(metav1.Object)), nil }})
			if err := errors.Join(err, r.listen(informer.Informer())); err != nil {
				return err
			}
			if i == 0 {
				l.byNamespace[namespace] = informer.Lister()
				l.all, l.indexers = append(l.all, informer.Lister()), append(l.indexers, informer.Informer().GetIndexer())
			}
		}
		factory.Start(ctx.Done())
	}
	r.reader = l
	return nil
}

// listers has one lister for all namespaces, or one for each.
type listers struct {
	byNamespace map[string]cache.GenericLister
	all         []cache.GenericLister
	indexers    []cache.Indexer
}

func (l *listers) in(namespace string) cache.GenericNamespaceLister {
	if len(l.all) == 1 {
		return l.all[0].ByNamespace(namespace)
	}
	return l.byNamespace[namespace].ByNamespace(namespace)
}

func (l *listers) get(key client.ObjectKey) error {
	_, err := l.in(key.Namespace).Get(key.Name)
	return err
}

func (l *listers) list(namespace string) (int, error) {
	if namespace != "" {
		objects, err := l.in(namespace).List(labels.Everything())
		return len(objects), err
	}
	return gather(l.all, func(lister cache.GenericLister) ([]runtime.Object, error) { return lister.List(labels.Everything()) })
}

func (l *listers) lookUp(label string) (int, error) {
	return gather(l.indexers, func(indexer cache.Indexer) ([]any, error) { return indexer.ByIndex(indexedLabel, label) })
}

// gather joins what each part has into one slice, and returns its length.
func gather[Part, Object any](parts []Part, read func(Part) ([]Object, error)) (int, error) {
	var all []Object
	for _, part := range parts {
		objects, err := read(part)
		if err != nil || len(parts) == 1 {
			return len(objects), err
		}
		all = append(all, objects...)
	}
	return len(all), nil
}

func (r *runner) startControllerRuntime(ctx context.Context) error {
	newCache, options := ctrl.NewCacheFunc(ctrl.New), ctrl.Options{}
	switch r.Contender.Way {
	case ours, onDemand, onDemandAll:
		newCache = ctrlcache.New(r.scope)
	case peer:
		options.DefaultNamespaces = map[string]ctrl.Config{}
		for _, name := range r.Shape.names() {
			options.DefaultNamespaces[name] = ctrl.Config{}
		}
	}
	c, err := newCache(r.config, options)
	if err != nil {
		return err
	}
	for _, kind := range r.Shape.Kinds {
		informer, err := c.GetInformer(ctx, kinds[kind].object())
		if err != nil {
			return err
		}
		err = c.IndexField(ctx, kinds[kind].object(), indexedLabel, func(object client.Object) []string { return indexed(object) })
		if err := errors.Join(err, r.listen(informer)); err != nil {
			return err
		}
	}
	go func() { _ = c.Start(ctx) }() // it fails only if started twice
	r.reader = cacheReader{ctx, c, kinds[r.Shape.Kinds[0]]}
	return nil
}

type cacheReader struct {
	ctx   context.Context
	cache ctrl.Cache
	kind  kind
}

func (c cacheReader) get(key client.ObjectKey) error { return c.cache.Get(c.ctx, key, c.kind.object()) }

func (c cacheReader) list(namespace string) (int, error) {
	return c.count(client.InNamespace(namespace))
}

func (c cacheReader) lookUp(label string) (int, error) {
	return c.count(client.MatchingFields{indexedLabel: label})
}

func (c cacheReader) count(option client.ListOption) (int, error) {
	list := c.kind.list()
	err := c.cache.List(c.ctx, list, option)
	return meta.LenList(list), err
}

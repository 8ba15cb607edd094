package informers

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"

	"github.com/nsinformer/nsinformer/internal/relay"
	"github.com/nsinformer/nsinformer/internal/store"
)

// A spec says what an informer lists and watches.
type spec struct {
	resource  schema.GroupResource
	listWatch func(namespace string) cache.ListerWatcher
	// namespaced may ask discovery, and fail.
	namespaced func() (bool, error)
	resync     time.Duration
	informerOptions
}

// informer is the cache.SharedIndexInformer behind every factory.
type informer struct {
	// A newer client-go has methods that this source cannot name. Those that report on
	// sync are promoted from the relay's controller. All others come, one level deeper,
	// from an informer that has stopped, so a setting that we would not honour fails.
	cache.Controller
	spent

	spec
	scope   *Scope
	store   *store.Store
	indexer indexer
	relay   cache.SharedIndexInformer // has the handlers

	// The scope's lock guards started. Once that is true, the settings do not change.
	started      bool
	optional     bool
	onWatchError cache.WatchErrorHandlerWithContext

	// These are set when it starts. given is the context of Run, and ctx also ends with the scope.
	given, ctx context.Context
	needed     needs
	reflector  *cache.Reflector // never runs; watch error handlers take one
	location   location
	gateSynced chan struct{}
	feeds      sync.WaitGroup

	// A stock informer makes one call at a time of its tweak, its transform and its error handler.
	tweaking, transforming, reporting sync.Mutex
}

type spent struct{ cache.SharedIndexInformer }

func (s *Scope) newInformer(spec spec) *informer {
	i := &informer{spec: spec, scope: s, spent: spent{relay.Spent()}, gateSynced: make(chan struct{})}
	i.store = store.New(i.absent)
	i.indexer = indexer{i.store, i}
	_ = i.store.AddIndexers(byNamespace()) // fails only on existing indexes or objects
	i.relay = relay.New(i.store, spec.resource.String(), spec.resync)
	i.Controller = i.relay.GetController()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unstarted++
	return i
}

var errStarted = errors.New("informer has already started")

// configure changes a setting, unless the informer has started.
func (i *informer) configure(change func()) error {
	i.scope.mu.Lock()
	defer i.scope.mu.Unlock()
	if i.started {
		return errStarted
	}
	change()
	return nil
}

func (i *informer) SetTransform(transform cache.TransformFunc) error {
	return i.configure(func() { i.transform = transform })
}

func (i *informer) SetWatchErrorHandler(handler cache.WatchErrorHandler) error {
	if handler == nil {
		return i.SetWatchErrorHandlerWithContext(nil)
	}
	return i.SetWatchErrorHandlerWithContext(func(_ context.Context, r *cache.Reflector, err error) { handler(r, err) })
}

func (i *informer) SetWatchErrorHandlerWithContext(handler cache.WatchErrorHandlerWithContext) error {
	return i.configure(func() { i.onWatchError = handler })
}

func (i *informer) AddEventHandler(handler cache.ResourceEventHandler) (cache.ResourceEventHandlerRegistration, error) {
	return i.AddEventHandlerWithOptions(handler, cache.HandlerOptions{})
}

func (i *informer) AddEventHandlerWithResyncPeriod(handler cache.ResourceEventHandler, period time.Duration) (cache.ResourceEventHandlerRegistration, error) {
	return i.AddEventHandlerWithOptions(handler, cache.HandlerOptions{ResyncPeriod: &period})
}

func (i *informer) AddEventHandlerWithOptions(handler cache.ResourceEventHandler, options cache.HandlerOptions) (cache.ResourceEventHandlerRegistration, error) {
	if i.scope.options.SilentWithdrawal {
		handler = silenced{handler}
	}
	return i.relay.AddEventHandlerWithOptions(handler, options)
}

func (i *informer) RemoveEventHandler(handle cache.ResourceEventHandlerRegistration) error {
	return i.relay.RemoveEventHandler(handle)
}

func (i *informer) AddIndexers(indexers cache.Indexers) error {
	if i.IsStopped() {
		return errors.New("indexer was not added because the informer has stopped already")
	}
	return i.store.AddIndexers(indexers)
}

// An indexer leads back to its informer, through whatever a factory wraps that in.
type indexer struct {
	*store.Store
	owner *informer
}

func (i *informer) GetIndexer() cache.Indexer       { return &i.indexer }
func (i *informer) GetStore() cache.Store           { return i.GetIndexer() }
func (i *informer) IsStopped() bool                 { return i.relay.IsStopped() }
func (i *informer) LastSyncResourceVersion() string { return i.store.LastStoreSyncResourceVersion() }
func (i *informer) GetController() cache.Controller { return controller{i.Controller, i} }

type controller struct {
	cache.Controller
	informer *informer
}

func (c controller) LastSyncResourceVersion() string { return c.informer.LastSyncResourceVersion() }

func (i *informer) Run(stop <-chan struct{}) { i.RunWithContext(wait.ContextForChannel(stop)) }

func (i *informer) RunWithContext(given context.Context) {
	s := i.scope
	ctx, cancel := s.within(context.WithValue(given, ownRequest{}, true))
	defer cancel()
	needed := i.readRules()
	if err := i.configure(func() {
		i.started, i.given, i.ctx, i.needed = true, given, ctx, needed
		s.running.Insert(i)
	}); err != nil {
		s.logger().Info("An informer cannot run more than once", "resource", i.resource.String())
		return
	}
	i.reflector = cache.NewReflectorWithOptions(&cache.ListWatch{}, nil, i.store,
		cache.ReflectorOptions{Name: "nsinformer", TypeDescription: i.resource.String()})
	i.store.Seal()

	// The relay starts when the store is complete, which makes its sync ours.
	synced, markSynced := context.WithCancel(ctx)
	defer markSynced()
	i.feeds.Go(func() { i.follow(markSynced) })
	<-synced.Done()
	i.relay.RunWithContext(ctx)
	i.feeds.Wait()

	s.mu.Lock()
	defer s.mu.Unlock()
	s.running.Delete(i)
	maps.DeleteFunc(s.problems, func(key problemKey, _ error) bool { return key.owner == i })
}

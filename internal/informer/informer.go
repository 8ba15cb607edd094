// Package informer is the cache.SharedIndexInformer behind every factory.
//
// It joins three parts: loops that list and watch, a store that listers read, and a relay that calls
// handlers. A namespaced kind has a loop in each namespace, which the driver starts and stops.
// A cluster-scoped kind has one loop, as has every kind in a cluster-wide scope, and an informer with a fixed namespace.
package informer

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"

	"github.com/nsinformer/nsinformer/internal/driver"
	"github.com/nsinformer/nsinformer/internal/listwatch"
	"github.com/nsinformer/nsinformer/internal/relay"
	"github.com/nsinformer/nsinformer/internal/store"
)

// Options are the settings of an informer that a factory's options reach.
type Options struct {
	Tweak     func(*metav1.ListOptions)
	Transform cache.TransformFunc
	Resyncs   map[metav1.Object]time.Duration
	Optional  bool

	// Example has the type of the objects. client-go names the informer after it.
	Example runtime.Object
	// Unthrottled says that its lists wait for no rate limiter.
	Unthrottled bool
	// SyncsWhenHopeless makes a required informer sync where it can load no namespace, for readers whose List can fail.
	SyncsWhenHopeless bool
	// Private says that the controller does not read it, so that no write can rest on what it lacks.
	Private bool
	// Skips names namespaces that it leaves to informers with a fixed namespace, and in which it neither parks nor fences anything.
	Skips []string
	// Fixed names the only namespace that it follows, whatever the scope wants. It then takes no part in the life cycle.
	Fixed string
}

// A Spec says what an informer lists and watches.
type Spec struct {
	Options
	Resource  schema.GroupResource
	ListWatch func(namespace string) cache.ListerWatcher
	// Namespaced may ask discovery, and fail.
	Namespaced func() (bool, error)
	// Relay holds the resync period, and whatever else a newer client-go keeps there.
	Relay cache.SharedIndexInformerOptions
	// Unavailable returns the error of a read that the informer cannot answer.
	Unavailable func(schema.GroupResource, driver.NamespaceStatus) error
}

// An Informer is a cache.SharedIndexInformer over a scope's namespaces.
type Informer struct {
	// A newer client-go has methods that this source cannot name. Those that report on
	// sync are promoted from the relay's controller. All others come, one level deeper,
	// from an informer that has stopped, so a setting that we would not honour fails.
	cache.Controller
	stopped

	driver  *driver.Driver
	store   *store.Store
	indexer indexer
	relay   relay.Relay
	kind    listwatch.Kind
	needs   atomic.Pointer[needs]

	// configuring guards the settings until started is true. They do not change afterwards.
	configuring  sync.Mutex
	started      atomic.Bool
	spec         Spec
	onWatchError cache.WatchErrorHandlerWithContext

	// These are set when it starts. given is the context of Run, and ctx also ends with the scope.
	given, ctx context.Context
	reflector  *cache.Reflector // never runs; watch error handlers take one
	judged     func()           // the life cycle lets it sync
	loops      sync.WaitGroup
	// undiscovered is why it is not known whether the resource is namespaced. single is set if there is one loop.
	undiscovered atomic.Pointer[error]
	single       atomic.Pointer[singleLoop]

	// A stock informer makes one call at a time of its tweak, its transform and its error handler.
	tweaking, transforming, reporting sync.Mutex
}

type stopped struct{ cache.SharedIndexInformer }

// Standalone names an informer whose objects' type is not known.
type Standalone struct{ metav1.PartialObjectMetadata }

// DeepCopyObject implements runtime.Object.
func (s *Standalone) DeepCopyObject() runtime.Object { return &Standalone{*s.DeepCopy()} }

// New returns an informer with the namespace index.
func New(d *driver.Driver, spec Spec) *Informer {
	if spec.Example == nil {
		spec.Example = &Standalone{}
	}
	spec.Relay.ObjectDescription = spec.Resource.String()
	i := &Informer{driver: d, spec: spec, stopped: stopped{relay.Stopped()}}
	i.kind.Throttled = d.Throttled && !spec.Unthrottled
	if d.Config != nil && !d.Options.ClusterWide {
		i.kind.OnBypass = i.reportUnfenced
	}
	i.needs.Store(&needs{Needs: driver.ReadNeeds(spec.Resource, "")})
	i.store = store.New(store.Options{AnnounceWithdrawals: d.Options.AnnounceWithdrawals, TrackReads: d.Options.Lifecycle.Linger > 0, MayRecall: &d.MayDrop})
	i.indexer = indexer{i.store, i}
	_ = i.store.AddIndexers(cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc}) // fails only on existing indexes or objects
	i.relay = relay.New(i.store, spec.Example, spec.Relay)
	i.Controller = i.relay.GetController()
	return i
}

// Of returns the Informer inside whatever a factory has wrapped it in, or nil if that is not one of the driver's.
func Of(d *driver.Driver, informer cache.SharedInformer) *Informer {
	if i := Behind(informer); i != nil && i.driver == d {
		return i
	}
	return nil
}

// Behind is Of for any driver.
func Behind(informer cache.SharedInformer) *Informer {
	if indexer, ok := informer.GetStore().(*indexer); ok {
		return indexer.owner
	}
	return nil
}

// configure changes a setting, unless the informer has started.
func (i *Informer) configure(change func()) error {
	i.configuring.Lock()
	defer i.configuring.Unlock()
	if i.started.Load() {
		return errors.New("informer has already started")
	}
	change()
	return nil
}

// SetOptional lets namespaces be active without the informer.
func (i *Informer) SetOptional() error { return i.configure(func() { i.spec.Optional = true }) }

// SetTransform implements cache.SharedInformer.
func (i *Informer) SetTransform(transform cache.TransformFunc) error {
	return i.configure(func() { i.spec.Transform = transform })
}

// SetWatchErrorHandler implements cache.SharedInformer.
func (i *Informer) SetWatchErrorHandler(handler cache.WatchErrorHandler) error {
	if handler == nil {
		return i.SetWatchErrorHandlerWithContext(nil)
	}
	return i.SetWatchErrorHandlerWithContext(func(_ context.Context, r *cache.Reflector, err error) { handler(r, err) })
}

// SetWatchErrorHandlerWithContext implements cache.SharedInformer.
func (i *Informer) SetWatchErrorHandlerWithContext(handler cache.WatchErrorHandlerWithContext) error {
	return i.configure(func() { i.onWatchError = handler })
}

// AddEventHandler implements cache.SharedInformer.
func (i *Informer) AddEventHandler(handler cache.ResourceEventHandler) (cache.ResourceEventHandlerRegistration, error) {
	return i.AddEventHandlerWithOptions(handler, cache.HandlerOptions{})
}

// AddEventHandlerWithResyncPeriod implements cache.SharedInformer.
func (i *Informer) AddEventHandlerWithResyncPeriod(handler cache.ResourceEventHandler, period time.Duration) (cache.ResourceEventHandlerRegistration, error) {
	return i.AddEventHandlerWithOptions(handler, cache.HandlerOptions{ResyncPeriod: &period})
}

// AddEventHandlerWithOptions implements cache.SharedInformer.
func (i *Informer) AddEventHandlerWithOptions(handler cache.ResourceEventHandler, options cache.HandlerOptions) (cache.ResourceEventHandlerRegistration, error) {
	return i.relay.AddEventHandlerWithOptions(handler, options)
}

// RemoveEventHandler implements cache.SharedInformer.
func (i *Informer) RemoveEventHandler(handle cache.ResourceEventHandlerRegistration) error {
	return i.relay.RemoveEventHandler(handle)
}

// AddIndexers implements cache.SharedIndexInformer.
func (i *Informer) AddIndexers(indexers cache.Indexers) error {
	if i.IsStopped() {
		return errors.New("indexer was not added because the informer has stopped already")
	}
	return i.store.AddIndexers(indexers)
}

// GetIndexer implements cache.SharedIndexInformer.
func (i *Informer) GetIndexer() cache.Indexer { return &i.indexer }

// GetStore implements cache.SharedInformer.
func (i *Informer) GetStore() cache.Store { return i.GetIndexer() }

// IsStopped implements cache.SharedInformer.
func (i *Informer) IsStopped() bool { return i.relay.IsStopped() }

// LastSyncResourceVersion returns the version that every namespace has reached.
func (i *Informer) LastSyncResourceVersion() string { return i.store.OldestVersion() }

// GetController implements cache.SharedInformer.
func (i *Informer) GetController() cache.Controller { return controller{i.Controller, i} }

type controller struct {
	cache.Controller
	informer *Informer
}

func (c controller) LastSyncResourceVersion() string { return c.informer.LastSyncResourceVersion() }

// Run implements cache.SharedInformer.
func (i *Informer) Run(stop <-chan struct{}) { i.RunWithContext(wait.ContextForChannel(stop)) }

// RunWithContext implements cache.SharedInformer.
func (i *Informer) RunWithContext(given context.Context) {
	ctx, cancel := i.driver.Within(given)
	defer cancel()
	if i.configure(func() { i.given, i.ctx = given, ctx; i.started.Store(true) }) != nil {
		i.driver.Logger().Info("An informer cannot run more than once", "resource", i.spec.Resource.String())
		return
	}
	i.reflector = cache.NewReflectorWithOptions(&cache.ListWatch{}, nil, i.store,
		cache.ReflectorOptions{Name: "nsinformer", TypeDescription: i.spec.Resource.String()})
	i.store.Seal()
	defer i.driver.Run(member{i})()

	// The relay starts when the store is complete, which makes its sync ours.
	complete, markComplete := context.WithCancel(ctx)
	defer markComplete()
	i.loops.Go(func() { i.follow(markComplete) })
	<-complete.Done()
	i.relay.RunWithContext(ctx)
	i.loops.Wait()
}

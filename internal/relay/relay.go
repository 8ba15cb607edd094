// Package relay delivers a store's events to handlers through one stock informer,
// so that registration, resync and sync checks are client-go's own.
//
//   - Handlers hear nothing when a namespace leaves, unless the store announces withdrawals.
//     Its objects still leave the stock informer, so resyncs and late handlers skip them.
//   - The objects of a namespace that returns are added with isInInitialList.
//   - A deletion that was not seen comes as a cache.DeletedFinalStateUnknown.
package relay

import (
	"context"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"

	"github.com/nsinformer/nsinformer/internal/store"
)

// A Relay is a stock informer that lists and watches a store. Run it once the store is complete:
// what that holds then is the initial list. Add handlers with AddEventHandlerWithOptions only.
type Relay struct{ cache.SharedIndexInformer }

// New returns a Relay. client-go names it after the type of example, which should be that of most objects.
func New(s *store.Store, example runtime.Object, options cache.SharedIndexInformerOptions) Relay {
	src := &source{store: s, carriers: newCarriers(example)}
	listWatch := plainList{&cache.ListWatch{ListWithContextFunc: src.list, WatchFuncWithContext: src.watch}}
	informer := cache.NewSharedIndexInformerWithOptions(listWatch, example, options)
	// These fail only once it has started. The only error to handle is its own stop.
	_ = informer.SetTransform(src.carriers.unload)
	_ = informer.SetWatchErrorHandler(func(*cache.Reflector, error) {})
	return Relay{informer}
}

// AddEventHandlerWithOptions implements cache.SharedInformer.
func (r Relay) AddEventHandlerWithOptions(h cache.ResourceEventHandler, options cache.HandlerOptions) (cache.ResourceEventHandlerRegistration, error) {
	return r.SharedIndexInformer.AddEventHandlerWithOptions(handler{h}, options)
}

// plainList keeps client-go 0.35 and later from asking for a streaming list.
type plainList struct{ *cache.ListWatch }

func (plainList) IsWatchListSemanticsUnSupported() bool { return true }

// Stopped returns a stock informer that has run and stopped, and so refuses every setting.
var Stopped = sync.OnceValue(func() cache.SharedIndexInformer {
	informer := New(store.New(store.Options{}), &metav1.PartialObjectMetadata{}, cache.SharedIndexInformerOptions{ResyncPeriod: time.Hour})
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	informer.RunWithContext(ctx)
	return informer.SharedIndexInformer
})

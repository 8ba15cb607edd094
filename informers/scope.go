package informers

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/nsinformer/nsinformer/internal/demand"
	"github.com/nsinformer/nsinformer/internal/driver"
	"github.com/nsinformer/nsinformer/namespaces"
)

// A Scope makes the namespaces that are wanted and allowed active, in all the
// informers that are built on it. It is safe for concurrent use.
type Scope struct {
	driver  *driver.Driver
	options ScopeOptions
}

// NewScope returns a Scope that runs until ctx ends.
//
// It wraps config's transport in place, so that clients built from config afterwards cannot write to a
// namespace that is out. Build all of the controller's clients after this call. In unit tests, pass
// a nil config and use fake clients: there is then no such fence, no check of rights and no sleeping.
func NewScope(ctx context.Context, config *rest.Config, source namespaces.Source, options ScopeOptions) (*Scope, error) {
	if source == nil {
		return nil, errors.New("no namespace source: name namespaces, or ask for namespaces.All()")
	}
	if err := source.Validate(); err != nil {
		return nil, err
	}
	options, err := options.complete()
	if err != nil {
		return nil, fmt.Errorf("invalid scope options: %w", err)
	}
	if config == nil {
		options.OnDemand = nil
	}
	all := namespaces.IsAll(source)
	d, err := driver.New(ctx, config, options.forDriver(all))
	if err != nil {
		return nil, err
	}
	if config != nil && options.Discovery == nil {
		if options.Discovery, err = discovery.NewDiscoveryClientForConfig(d.QuickConfig()); err != nil {
			return nil, err
		}
	}
	if len(options.OnDemand) > 0 {
		if err := demand.Start(ctx, d, options.OnDemand); err != nil {
			return nil, err
		}
	}
	if !all {
		d.Go(func(ctx context.Context) { source.Watch(ctx, d.SourceChanged) })
	}
	return &Scope{d, options}, nil
}

// Wait returns once the scope's context has ended and its source has stopped. With namespaces.Share, call it
// before main returns: the replica then hands its namespaces over at once, and not when its Lease runs out.
func (s *Scope) Wait() { s.driver.Wait() }

// Active reports whether a namespace is visible in the scope's informers.
func (s *Scope) Active(namespace string) bool { return s.driver.Active(namespace) }

// WaitActive waits until a namespace is active, and wakes it if it sleeps. If ctx or the scope ends first, the error says why it is not.
func (s *Scope) WaitActive(ctx context.Context, namespace string) error {
	return s.driver.WaitActive(ctx, namespace)
}

// ClusterWide reports whether each informer watches the whole cluster: the source is namespaces.All, without OnDemand.
func (s *Scope) ClusterWide() bool { return s.driver.Options.ClusterWide }

// Recheck asks for the controller's rights in some namespaces to be checked now,
// not at their turn. It does not wait, and cannot exceed ScopeOptions.ProbeQPS.
func (s *Scope) Recheck(namespaces ...string) {
	for _, namespace := range namespaces {
		s.driver.Recheck(namespace)
	}
}

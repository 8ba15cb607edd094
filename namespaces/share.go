package namespaces

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"
)

// Share wants this replica's part of source. Replicas that name the same group divide the namespaces
// evenly among themselves, and again whenever one starts, stops or dies. A namespace moves only after
// its last owner has stopped writing there, or that owner's Lease has run out.
//
// Each call is one replica. While it is watched, it keeps a Lease in the group's namespace, and needs
// get, list, watch, create, update and delete on leases there. Its first answer comes when the other
// replicas have handed its part over. When the context ends, Watch removes every name, waits up
// to 20 s for [Membership.Draining], and releases the Lease before it returns.
//
// Share must be the outermost source, and source may not be [All].
func Share(config *rest.Config, source Source, group types.NamespacedName) Source {
	if err := errors.Join(validateParts("Share", []Source{source}), validateGroup(group)); err != nil {
		return invalid{err}
	}
	leases, err := newGroupLeases(config, group)
	if err != nil {
		return invalid{err}
	}
	return shared{source: source, leases: leases, running: &runningReplica{}}
}

// validateGroup checks that the group's name can be both a label's value and the start of a Lease's name.
func validateGroup(group types.NamespacedName) error {
	if err := ValidateNames(group.Namespace); err != nil {
		return fmt.Errorf("share group %q: %w", group, err)
	}
	faults := validation.IsDNS1123Subdomain(group.Name)
	if len(faults) == 0 {
		faults = validation.IsValidLabelValue(group.Name)
	}
	if len(faults) > 0 {
		return fmt.Errorf("invalid share group name %q: %s", group.Name, strings.Join(faults, "; "))
	}
	return nil
}

type shared struct {
	source  Source
	leases  groupLeases
	running *runningReplica
}

// A runningReplica is what lets several consumers of one Share be a single replica, with the same namespaces.
type runningReplica struct {
	mu       sync.Mutex
	watchers int
	replica  *replica // nil while there are no watchers
}

func (shared) Validate() error { return nil }

func (s shared) Watch(ctx context.Context, report func(Change)) {
	s.running.mu.Lock()
	if s.running.watchers++; s.running.watchers == 1 {
		s.running.replica = startReplica(ctx, s.source, s.leases)
	}
	r := s.running.replica
	s.running.mu.Unlock()

	consumer := r.attach(report)
	<-ctx.Done()

	s.running.mu.Lock()
	s.running.watchers--
	last := s.running.watchers == 0
	if last {
		s.running.replica = nil
	}
	s.running.mu.Unlock()
	r.detach(consumer, last)
}

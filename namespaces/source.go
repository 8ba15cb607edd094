package namespaces

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// A Source says which namespaces are wanted, and keeps saying so as that changes.
// Several consumers may watch one Source at the same time.
type Source interface {
	// Validate reports a mistake in how the source was put together, such as an
	// invalid name. It makes no request. Call Watch only after it returns nil.
	Validate() error

	// Watch calls report with each change, one call at a time, until ctx ends.
	// It returns then, and not before, leaving no goroutine behind. report must
	// not block for long or change the source.
	Watch(ctx context.Context, report func(Change))
}

// A Change is the difference from what a Source reported before. The first
// Change that is not Pending is the source's first answer, and may be empty.
type Change struct {
	// Added holds valid names that were not wanted before, Removed names that were.
	Added, Removed []string

	// Deleted holds names whose Namespace the source has seen deleted, so that all of its
	// objects are gone. Losing a label or a right is no deletion. A name may be here
	// in the Change that removes it or in a later one, and never while it is wanted
	// or if it never was. A source that cannot be certain leaves the name out.
	Deleted []string

	// Recreated holds names that were in Deleted, and whose Namespace the source has
	// seen again since, whether or not it is wanted. Objects may exist there once more.
	// A replica that shares its names also hears of those that were deleted on another.
	Recreated []string

	// Touched holds wanted names whose Namespace object has just been created or
	// changed, which is when access to it tends to change too.
	Touched []string

	// Problems says what may keep the source from being right or up to date, by subject, such as
	// `file "/etc/namespaces"`. A problem stands until its subject is reported with a nil error.
	Problems map[string]error

	// Pending marks a Change that carries no names, and so is no answer.
	Pending bool

	// Share is set in each Change, Pending or not, of a source that shares its names among replicas.
	Share *Membership
}

func (c Change) hasNews() bool {
	return len(c.Added)+len(c.Removed)+len(c.Deleted)+len(c.Recreated)+len(c.Touched)+len(c.Problems) > 0
}

// All is every namespace, through one cluster-wide watch for each resource.
// It is the only Source that needs a ClusterRoleBinding for namespaced kinds.
func All() Source { return all{} }

// IsAll reports whether source is [All]. A consumer checks that first: All has no
// list of names, so its Watch reports a problem and never answers.
func IsAll(source Source) bool {
	_, ok := source.(all)
	return ok
}

type all struct{}

func (all) Validate() error { return nil }

func (all) Watch(ctx context.Context, report func(Change)) {
	invalid{errAllWatched}.Watch(ctx, report)
}

var errAllWatched = errors.New(`namespaces.All has no list of names, so it cannot be watched or wrapped in another Source: pass All itself, or use Discover with the pattern "*"`)

// ValidateNames returns an error that quotes each name that no namespace can have.
func ValidateNames(names ...string) error {
	var errs []error
	for _, name := range names {
		if faults := validation.IsDNS1123Label(name); len(faults) > 0 {
			errs = append(errs, fmt.Errorf("invalid namespace name %q: %s", name, strings.Join(faults, "; ")))
		}
	}
	return errors.Join(errs...)
}

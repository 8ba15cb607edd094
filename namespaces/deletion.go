package namespaces

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/metadata"

	"github.com/nsinformer/nsinformer/internal/listwatch"
	"github.com/nsinformer/nsinformer/internal/mailbox"
)

const (
	// deletionCheckTimeout is the longest that a removal waits to learn whether it is a deletion.
	deletionCheckTimeout = 5 * time.Second
	// maxChecksByName is how many Namespaces are asked for one by one. For more, one list is cheaper.
	maxChecksByName = 16
	// deletionPatience is how long a failing check is repeated. After that, the deletion goes unreported.
	deletionPatience = 2 * time.Minute
)

// checkDeletions asks the server about departed names, until ctx ends.
//
// Neither an event nor a gap in a list proves a deletion. Under a label selector, a Namespace
// that loses its label looks just the same. And an event can be minutes old, with the Namespace
// created again since, and full of objects that the consumer would take for deleted.
func (w *discoveryWatch) checkDeletions(ctx context.Context) {
	for mailbox.AwaitSignal(ctx, w.checkDue) {
		backoff, began := listwatch.Backoff(), time.Now()
		for !w.checkDeparted(ctx) && listwatch.Sleep(ctx, backoff.Step()) {
			if time.Since(began) > deletionPatience {
				w.mu.Lock()
				w.departed.Delete(w.checking.UnsortedList()...)
				w.mu.Unlock()
				break
			}
		}
	}
}

// checkDeparted removes the departed names, and reports whether it has learnt which were deleted.
func (w *discoveryWatch) checkDeparted(ctx context.Context) bool {
	w.mu.Lock()
	names := w.departed.Clone()
	w.checking = names.Clone()
	w.mu.Unlock()

	existing, err := findExisting(ctx, w.client, names)
	if ctx.Err() != nil {
		return false
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	for name := range w.checking {
		w.out.setWanted(name, false)
		if err != nil {
			continue
		}
		w.departed.Delete(name)
		if !existing.Has(name) {
			w.out.markDeleted(name)
			mailbox.Signal(w.deletionSeen)
		}
	}
	w.retrying = err != nil
	w.flush()
	return err == nil
}

// findExisting returns a set that has each of the names whose Namespace exists, by consistent
// reads. It lists, because discovery has no right to get.
func findExisting(ctx context.Context, client metadata.ResourceInterface, names sets.Set[string]) (sets.Set[string], error) {
	selectors := []fields.Selector{fields.Everything()}
	if len(names) <= maxChecksByName {
		selectors = nil
		for name := range names {
			selectors = append(selectors, fields.OneTermEqualSelector(metav1.ObjectNameField, name))
		}
	}
	ctx, cancel := context.WithTimeout(ctx, deletionCheckTimeout)
	defer cancel()
	var (
		lists    errgroup.Group
		mu       sync.Mutex // guards existing
		existing = sets.New[string]()
	)
	for _, selector := range selectors {
		lists.Go(func() error {
			list, err := client.List(ctx, metav1.ListOptions{FieldSelector: selector.String()})
			if err != nil {
				return err
			}
			mu.Lock()
			defer mu.Unlock()
			for i := range list.Items {
				existing.Insert(list.Items[i].Name)
			}
			return nil
		})
	}
	return existing, lists.Wait()
}

package rbacprobe

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/sets"
	rbacinformers "k8s.io/client-go/informers/rbac/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/nsinformer/nsinformer/namespaces"
	"github.com/nsinformer/nsinformer/rbacprobe/internal/selection"
)

const (
	parallelWrites = 16
	firstRetry     = 250 * time.Millisecond
	longestRetry   = 30 * time.Second
)

// BindOptions shape [Bind]. The zero value makes one pass and logs its changes.
type BindOptions struct {
	// Watch keeps going until the context ends: it follows the source, repairs
	// bindings that others edit or delete, and retries failures at least every 30 s.
	Watch bool
	// DryRun has the server check each write and store none.
	DryRun bool
	// Report gets each Outcome, one call at a time. With Watch, repeats are left out.
	// The default logs through the context's logger.
	Report func(Outcome)
}

// Bind gives each namespace of source a RoleBinding, and deletes those it made in other namespaces.
// It never changes a binding that it does not own, keeps finalizers and other metadata, and prunes
// nothing while the source has a problem or no answer. A pattern or selector that has never
// matched is such a problem. A selected name that does not exist may be mistyped, so the bindings
// that left the selection as it came are kept until it is created or dropped. A source that is
// empty on purpose, or whose last namespace leaves during a Watch, prunes everything.
//
// Whoever can make source select a namespace, by creating or labelling one, gets the role bound there.
//
// A failure in one namespace does not stop the others, and Bind returns them all.
// With Watch it only reports them, and returns nil when ctx ends.
func Bind(ctx context.Context, client kubernetes.Interface, source namespaces.Source, binding Binding, options BindOptions) error {
	if source == nil || namespaces.IsAll(source) {
		return errors.New(`binding needs a source that names namespaces: for every one, use the pattern "*" or a ClusterRoleBinding`)
	}
	if err := errors.Join(source.Validate(), binding.validate()); err != nil {
		return err
	}
	selected, stop := selection.Follow(ctx, source)
	defer stop()
	b := &binder{client: client, binding: binding, selected: selected, report: options.Report}
	if b.report == nil {
		b.report = func(outcome Outcome) { logOutcome(klog.FromContext(ctx), binding, outcome) }
	}
	if options.DryRun {
		b.dryRun = []string{metav1.DryRunAll}
	}
	if options.Watch {
		return b.watch(ctx)
	}
	select {
	case <-selected.Changed:
		return b.pass(ctx)
	case <-ctx.Done():
		return ctx.Err()
	}
}

func logOutcome(logger klog.Logger, binding Binding, outcome Outcome) {
	logger = logger.WithValues("roleBinding", klog.KRef(outcome.Namespace, binding.Name))
	if outcome.Action == Failed {
		logger.Error(outcome.Err, "Cannot reconcile RoleBinding")
	} else if outcome.Action != Unchanged {
		logger.Info("Reconciled RoleBinding", "action", outcome.Action)
	}
}

type binder struct {
	client   kubernetes.Interface
	binding  Binding
	selected *selection.Selection
	dryRun   []string
	report   func(Outcome)
	// last holds the outcomes of the previous pass by namespace, to leave out repeats.
	last  map[string]Outcome
	typos typos
}

func (b *binder) byName(options *metav1.ListOptions) {
	options.FieldSelector = fields.OneTermEqualSelector("metadata.name", b.binding.Name).String()
}

func (b *binder) watch(ctx context.Context) error {
	// The informer only wakes us. Each pass lists afresh, so that it never acts on a
	// cache that lags behind the pass before.
	edited := make(chan struct{}, 1)
	wake := func(any) {
		select {
		case edited <- struct{}{}:
		default:
		}
	}
	informer := rbacinformers.NewFilteredRoleBindingInformer(b.client, metav1.NamespaceAll, 0, nil, b.byName)
	if _, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: wake, UpdateFunc: func(_, obj any) { wake(obj) }, DeleteFunc: wake}); err != nil {
		return err
	}
	var wg sync.WaitGroup
	defer wg.Wait()
	wg.Go(func() { informer.RunWithContext(ctx) })

	select {
	case <-b.selected.Changed:
	case <-ctx.Done():
	}
	for delay := firstRetry; ctx.Err() == nil; {
		var retry <-chan time.Time
		if err := b.pass(ctx); err != nil {
			retry, delay = time.After(delay), min(2*delay, longestRetry)
		} else {
			delay = firstRetry
		}
		select {
		case <-b.selected.Changed:
		case <-edited:
		case <-retry:
		case <-ctx.Done():
		}
	}
	return nil
}

// pass reconciles every namespace that is selected or has a binding of ours.
func (b *binder) pass(ctx context.Context) error {
	var errs []error
	outcomes := map[string]Outcome{}
	defer func() { b.last = outcomes }()
	record := func(outcome Outcome) {
		if outcome.Action == "" || outcome.Action == Failed && ctx.Err() != nil {
			return
		}
		if outcome.Action == Failed {
			errs = append(errs, outcome.Err)
		}
		if last, ok := b.last[outcome.Namespace]; !ok || !b.repeats(outcome, last) {
			b.report(outcome)
		}
		outcomes[outcome.Namespace] = outcome
	}

	var options metav1.ListOptions
	b.byName(&options)
	list, err := b.client.RbacV1().RoleBindings(metav1.NamespaceAll).List(ctx, options)
	if err != nil {
		err = fmt.Errorf("listing RoleBindings: %w", err)
		record(Outcome{Action: Failed, Err: err})
		return err
	}
	existing := map[string]*rbacv1.RoleBinding{}
	for _, item := range list.Items {
		if item.Name == b.binding.Name { // fake clients ignore field selectors
			existing[item.Namespace] = &item
		}
	}
	names, err := b.selected.Get()
	if err != nil {
		record(Outcome{Action: Failed, Err: fmt.Errorf("pruning nothing: %w", err)})
	}
	wanted := sets.New(names...)
	reconcileAll := func(names []string) {
		for batch := range slices.Chunk(names, parallelWrites) {
			results := make([]Outcome, len(batch))
			var wg sync.WaitGroup
			for i, namespace := range batch {
				wg.Go(func() { results[i] = b.reconcile(ctx, namespace, wanted.Has(namespace), existing[namespace]) })
			}
			wg.Wait()
			for _, outcome := range results {
				record(outcome)
			}
		}
	}
	reconcileAll(names)
	if err == nil {
		unselected := sets.New[string]()
		for namespace, binding := range existing {
			if !wanted.Has(namespace) && b.binding.owns(binding) {
				unselected.Insert(namespace)
			}
		}
		missing := slices.DeleteFunc(names, func(name string) bool { return existing[name] != nil || !mayBeMissing(outcomes[name]) })
		kept, err := b.typos.protect(missing, sets.List(unselected))
		if err != nil {
			record(Outcome{Action: Failed, Err: err})
		}
		reconcileAll(sets.List(unselected.Delete(kept...)))
	}
	return errors.Join(append(errs, ctx.Err())...)
}

// repeats reports whether outcome tells nothing new after last.
func (b *binder) repeats(outcome, last Outcome) bool {
	if outcome.Action == Unchanged {
		return last.Err == nil
	}
	wrote := outcome.Err == nil && b.dryRun == nil
	return !wrote && outcome.Action == last.Action && fmt.Sprint(outcome.Err) == fmt.Sprint(last.Err)
}

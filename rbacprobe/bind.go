package rbacprobe

import (
	"context"
	"errors"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/klog/v2"

	"github.com/nsinformer/nsinformer/internal/listwatch"
	"github.com/nsinformer/nsinformer/internal/mailbox"
	"github.com/nsinformer/nsinformer/namespaces"
	"github.com/nsinformer/nsinformer/rbacprobe/internal/selection"
)

const (
	parallelWrites    = 16
	finalizerPatience = 15 * time.Second
	finalizerPoll     = 250 * time.Millisecond
)

// BindOptions shape [Bind]. The zero value makes one pass and logs its changes.
type BindOptions struct {
	// Watch keeps going until the context ends: it follows the source, repairs
	// bindings that others edit or delete, and retries failures at least every 15 s.
	Watch bool
	// DryRun has the server check each write and store none.
	DryRun bool
	// Report gets each Outcome, one call at a time. With Watch, repeats are left out.
	// The default logs through the context's logger.
	Report func(Outcome)
	// AfterPass, if set, is called after each round over all namespaces. The next round waits for it.
	AfterPass func(Pass)
}

// Bind gives each namespace of source a RoleBinding, and deletes those it made in other namespaces.
// It never changes a binding that it does not own, keeps finalizers and other metadata, and prunes
// nothing while the source has a problem or no answer. A pattern or selector that has never
// matched is such a problem. A selected name that does not exist may be mistyped, so the bindings
// that left the selection as it came are kept until it is created or dropped. A source that is
// empty on purpose, or whose last namespace leaves during a Watch, prunes everything.
//
// Changing the role takes deleting the binding and making it again, which waits for its finalizers.
// A second binding grants the new role meanwhile, so the subjects are never without one.
// The same goes for a selected namespace whose binding is deleted but still held.
//
// The source must have all the namespaces, so one from [namespaces.Share] is refused.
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
	b := &binder{client: client, binding: binding, selected: selected, report: options.Report, afterPass: options.AfterPass, chosen: sets.New[string]()}
	if b.report == nil {
		b.report = func(outcome Outcome) { logOutcome(klog.FromContext(ctx), outcome) }
	}
	if options.DryRun {
		b.dryRun = []string{metav1.DryRunAll}
	}
	select {
	case <-selected.Changed:
	case <-ctx.Done():
		if options.Watch {
			return nil
		}
		return ctx.Err()
	}
	if _, err := selected.Get(); errors.Is(err, selection.ErrShared) {
		return err
	}
	if options.Watch {
		return b.watch(ctx)
	}
	b.patience = finalizerPatience
	return b.pass(ctx)
}

func logOutcome(logger klog.Logger, outcome Outcome) {
	logger = logger.WithValues("roleBinding", klog.KRef(outcome.Namespace, outcome.Name))
	if outcome.Action == Failed {
		logger.Error(outcome.Err, "Cannot reconcile RoleBinding")
	} else if outcome.Action != Unchanged {
		logger.Info("Reconciled RoleBinding", "action", outcome.Action)
	}
}

type binder struct {
	client    kubernetes.Interface
	binding   Binding
	selected  *selection.Selection
	dryRun    []string
	report    func(Outcome)
	afterPass func(Pass)
	// patience is how long a pass waits for finalizers to let go of the bindings that it replaces.
	// A watch has none, because the end of a binding starts another pass.
	patience time.Duration
	// last holds the outcomes of the previous pass by binding, to leave out repeats.
	last  map[types.NamespacedName]Outcome
	typos typos
	// chosen holds the selected namespaces and, while the source has a problem, those that were selected before.
	chosen sets.Set[string]
}

func (b *binder) byName() string {
	return fields.OneTermEqualSelector("metadata.name", b.binding.Name).String()
}

// watch makes a pass whenever the selection or a binding changes, and repeats one that fails.
func (b *binder) watch(ctx context.Context) error {
	pacer, err := listwatch.NewPacer(nil, listwatch.DefaultGrace)
	if err != nil {
		return err
	}
	// The loop only wakes us. Each pass lists afresh, so that it never acts on a cache that lags behind the pass before.
	edited := make(alarm, 1)
	loop := listwatch.Loop{
		Retrier: listwatch.Retrier{Pacer: pacer, Kind: &listwatch.Kind{}, Failed: func(failure listwatch.Failure) {
			if failure.Verdict != listwatch.NoVerdict {
				klog.FromContext(ctx).Error(failure.Err, "Cannot watch RoleBindings, so edits to them are not repaired")
			}
		}},
		Source:  listwatch.Selected(b.client.RbacV1().RoleBindings(metav1.NamespaceAll), "", b.byName()),
		Sink:    edited,
		Current: func() {},
	}
	var wg sync.WaitGroup
	defer wg.Wait()
	wg.Go(func() { loop.RunThroughDenials(ctx) })

	for backoff := listwatch.Backoff(); ctx.Err() == nil; {
		var retry <-chan time.Time
		if err := b.pass(ctx); err != nil {
			retry = time.After(backoff.Step())
		} else {
			backoff = listwatch.Backoff()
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

// An alarm is a listwatch.Sink that only signals that something has changed.
type alarm chan struct{}

func (a alarm) Replace([]runtime.Object, string) error {
	mailbox.Signal(a)
	return nil
}

func (a alarm) Apply(event watch.Event, _ string) {
	if event.Type != watch.Bookmark {
		mailbox.Signal(a)
	}
}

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
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

// A tenant is what one namespace has of a Binding. Reconciling keeps it up to date.
type tenant struct {
	namespace string
	// current has the Binding's name, whoever owns it. It is nil if there is none.
	current *rbacv1.RoleBinding
	// superseded are ours under other names: the bridge, and former names.
	superseded []*rbacv1.RoleBinding
	// replacing is set when current has been deleted and is to be made again, and a finalizer still holds it.
	replacing bool
	outcomes  []Outcome
}

// ours returns the bindings that may be pruned.
func (t *tenant) ours(b Binding) []*rbacv1.RoleBinding {
	if t.current != nil && b.owns(t.current) {
		return append([]*rbacv1.RoleBinding{t.current}, t.superseded...)
	}
	return t.superseded
}

func (t *tenant) bound(b Binding) bool {
	return len(t.ours(b)) > 0 || t.current != nil && b.metBy(t.current)
}

// tenants holds a tenant by namespace.
type tenants map[string]*tenant

func (ts tenants) get(namespace string) *tenant {
	if ts[namespace] == nil {
		ts[namespace] = &tenant{namespace: namespace}
	}
	return ts[namespace]
}

// each works on the named tenants, a few at a time.
func (ts tenants) each(names []string, work func(*tenant)) {
	for batch := range slices.Chunk(names, parallelWrites) {
		var wg sync.WaitGroup
		for _, namespace := range batch {
			t := ts.get(namespace)
			wg.Go(func() { work(t) })
		}
		wg.Wait()
	}
}

func (b *binder) list(ctx context.Context) (tenants, error) {
	// The first list leaves out the binding's own name, so it is short.
	others := metav1.ListOptions{LabelSelector: OwnerLabel + "=" + b.binding.Owner, FieldSelector: fields.OneTermNotEqualSelector("metadata.name", b.binding.Name).String()}
	named := metav1.ListOptions{FieldSelector: b.byName()}
	ts := tenants{}
	for _, options := range []metav1.ListOptions{others, named} {
		list, err := b.client.RbacV1().RoleBindings(metav1.NamespaceAll).List(ctx, options)
		if err != nil {
			return nil, fmt.Errorf("listing RoleBindings: %w", err)
		}
		for _, item := range list.Items { // fake clients ignore field selectors
			if options == named && item.Name == b.binding.Name {
				ts.get(item.Namespace).current = &item
			} else if options == others && b.binding.supersedes(&item) {
				ts.get(item.Namespace).superseded = append(ts.get(item.Namespace).superseded, &item)
			}
		}
	}
	return ts, nil
}

// pass reconciles every namespace that is selected or has a binding of ours.
func (b *binder) pass(ctx context.Context) error {
	var errs []error
	outcomes := map[types.NamespacedName]Outcome{}
	record := func(outcome Outcome) {
		if outcome.Action == Failed && ctx.Err() != nil {
			return
		}
		if outcome.Action == Failed {
			errs = append(errs, outcome.Err)
		}
		key := types.NamespacedName{Namespace: outcome.Namespace, Name: outcome.Name}
		if last, ok := b.last[key]; !ok || !b.repeats(outcome, last) {
			b.report(outcome)
		}
		outcomes[key] = outcome
	}
	pass := b.reconcileAll(ctx, record)
	if pass.Err != nil {
		record(Outcome{Name: b.binding.Name, Action: Failed, Err: pass.Err})
	}
	b.last = outcomes
	if b.afterPass != nil && ctx.Err() == nil {
		b.afterPass(pass)
	}
	return errors.Join(append(errs, ctx.Err())...)
}

func (b *binder) reconcileAll(ctx context.Context, record func(Outcome)) Pass {
	ts, err := b.list(ctx)
	if err != nil {
		return Pass{Err: err}
	}
	names, err := b.selected.Get()
	ts.each(names, func(t *tenant) { b.grant(ctx, t) })
	b.awaitReplacements(ctx, ts, names)

	wanted, bound, unselected := sets.New(names...), sets.New[string](), sets.New[string]()
	var missing []string
	for _, name := range names {
		for _, outcome := range ts[name].outcomes {
			record(outcome)
			if ts[name].current == nil && !ts[name].bound(b.binding) && mayBeMissing(outcome) {
				missing = append(missing, name)
			}
		}
	}
	if err == nil {
		clear(b.chosen)
	}
	b.chosen.Insert(names...)
	for name, t := range ts {
		// Someone else's binding, such as the controller's own at home, does not show that a namespace was ever selected.
		if b.chosen.Has(name) && t.bound(b.binding) || err != nil && len(t.ours(b.binding)) > 0 {
			bound.Insert(name)
		}
		if !wanted.Has(name) && len(t.ours(b.binding)) > 0 {
			unselected.Insert(name)
		}
	}
	if err != nil {
		return Pass{Selected: names, Bound: sets.List(bound), Err: fmt.Errorf("pruning nothing: %w", err)}
	}
	kept, err := b.typos.protect(missing, sets.List(unselected))
	leaving := sets.List(unselected.Delete(kept...))
	ts.each(leaving, func(t *tenant) { b.revoke(ctx, t) })
	for _, name := range leaving {
		for _, outcome := range ts[name].outcomes {
			record(outcome)
		}
	}
	return Pass{Selected: names, Bound: sets.List(bound.Insert(kept...)), Err: err}
}

// awaitReplacements finishes the replacements that finalizers hold up, until none has moved for b.patience.
func (b *binder) awaitReplacements(ctx context.Context, ts tenants, names []string) {
	waiting := slices.Clone(names)
	for deadline := time.Now().Add(b.patience); time.Now().Before(deadline); {
		before := len(waiting)
		if waiting = slices.DeleteFunc(waiting, func(name string) bool { return !ts[name].replacing }); len(waiting) == 0 {
			return
		} else if len(waiting) < before {
			deadline = time.Now().Add(b.patience)
		}
		select {
		case <-time.After(finalizerPoll):
		case <-ctx.Done():
			return
		}
		ts.each(waiting, func(t *tenant) { b.resume(ctx, t) })
	}
}

// repeats reports whether outcome tells nothing new after last.
func (b *binder) repeats(outcome, last Outcome) bool {
	if outcome.Action == Unchanged {
		return last.Err == nil
	}
	wrote := outcome.Err == nil && b.dryRun == nil
	return !wrote && outcome.Action == last.Action && fmt.Sprint(outcome.Err) == fmt.Sprint(last.Err)
}

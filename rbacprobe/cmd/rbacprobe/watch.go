package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nsinformer/nsinformer/internal/listwatch"
	"github.com/nsinformer/nsinformer/internal/mailbox"
	"github.com/nsinformer/nsinformer/internal/problems"
	"github.com/nsinformer/nsinformer/namespaces"
	"github.com/nsinformer/nsinformer/rbacprobe"
)

const (
	// republishPeriod is how soon an edited or deleted ConfigMap is repaired.
	republishPeriod = 30 * time.Second
	// strayPause is the least time between searches for stray bindings, each of which lists every RoleBinding in the cluster.
	strayPause = 10 * time.Second
)

var errStarting = errors.New("the first pass has not ended")

// A watchState is what the goroutines of bind --watch share.
type watchState struct {
	// toPublish and toSearch are signalled after each pass.
	toPublish, toSearch chan struct{}

	mu     sync.Mutex
	passes []rbacprobe.Pass // the latest of each binding
	// problems are what makes the command unready. A failure in one namespace does not.
	problems problems.Set[struct{}]
}

func (w *watchState) afterPass(i int, pass rbacprobe.Pass) {
	w.mu.Lock()
	w.passes[i] = pass
	w.problems.Put(struct{}{}, "binding", combine(w.passes).Err)
	w.mu.Unlock()
	mailbox.Signal(w.toPublish)
	mailbox.Signal(w.toSearch)
}

func (w *watchState) latest() rbacprobe.Pass {
	w.mu.Lock()
	defer w.mu.Unlock()
	return combine(w.passes)
}

func (w *watchState) setProblem(subject string, err error) (changed bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.problems.Put(struct{}{}, subject, err)
}

// serveReadiness names what fails, but not why: anyone in the cluster may ask, and errors name tenants.
func (w *watchState) serveReadiness(response http.ResponseWriter, _ *http.Request) {
	w.mu.Lock()
	failing := slices.Sorted(maps.Keys(maps.Collect(w.problems.All())))
	w.mu.Unlock()
	if len(failing) > 0 {
		http.Error(response, "not up to date, see the log: "+strings.Join(failing, ", "), http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(response, "ok")
}

// keepBinding is bind --watch. It returns when ctx ends.
func (b *bindCommand) keepBinding(ctx context.Context, source namespaces.Source) error {
	w := &watchState{
		toPublish: make(chan struct{}, 1), toSearch: make(chan struct{}, 1),
		passes: slices.Repeat([]rbacprobe.Pass{{Err: errStarting}}, len(b.bindings)),
	}
	w.setProblem("binding", errStarting)
	if b.publisher != nil {
		w.setProblem("publishing", errStarting)
	}
	group, ctx := errgroup.WithContext(ctx)
	if b.listen != "" {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", b.listen)
		if err != nil {
			return err
		}
		fmt.Fprintln(b.cmd.ErrOrStderr(), "Serving health checks at", listener.Addr())
		group.Go(func() error { return serveHealth(ctx, listener, w) })
	}
	for i := range b.bindings {
		group.Go(func() error { return b.bind(ctx, source, i, func(pass rbacprobe.Pass) { w.afterPass(i, pass) }) })
	}
	if b.publisher != nil {
		group.Go(func() error { b.keepPublishing(ctx, w); return nil })
	}
	group.Go(func() error { b.keepSearching(ctx, w); return nil })
	return group.Wait()
}

func serveHealth(ctx context.Context, listener net.Listener, w *watchState) error {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(response http.ResponseWriter, _ *http.Request) { fmt.Fprintln(response, "ok") })
	mux.HandleFunc("GET /readyz", w.serveReadiness)
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (b *bindCommand) keepPublishing(ctx context.Context, w *watchState) {
	var published []string // nil until a write has succeeded
	var due <-chan time.Time
	for backoff := listwatch.Backoff(); ; {
		select {
		case <-w.toPublish:
		case <-due:
			published = nil
		case <-ctx.Done():
			return
		}
		bound := w.latest().Bound
		if bound == nil || published != nil && slices.Equal(bound, published) {
			continue
		}
		err := b.publisher.publish(ctx, bound)
		if w.setProblem("publishing", err) && ctx.Err() == nil {
			b.printError(err)
		}
		if err != nil {
			published, due = nil, time.After(backoff.Step())
		} else {
			published, due, backoff = bound, time.After(republishPeriod), listwatch.Backoff()
		}
	}
}

// keepSearching reports each stray binding once. It looks at the start, and when a namespace has left the selection.
func (b *bindCommand) keepSearching(ctx context.Context, w *watchState) {
	var reported, selected sets.Set[string] // nil until a search has succeeded
	for {
		select {
		case <-w.toSearch:
		case <-ctx.Done():
			return
		}
		pass := w.latest()
		if pass.Err != nil {
			continue
		}
		if now := sets.New(pass.Selected...); selected != nil && now.IsSuperset(selected) {
			selected = now
			continue
		}
		if strays, err := b.findStrays(ctx, pass.Selected); err == nil {
			b.printStrays(slices.DeleteFunc(slices.Clone(strays), reported.Has))
			reported, selected = sets.New(strays...), sets.New(pass.Selected...)
		} else if ctx.Err() == nil {
			b.printError(err)
		}
		listwatch.Sleep(ctx, strayPause)
	}
}

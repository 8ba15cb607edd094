package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"os"
	"runtime"
	"runtime/pprof"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/nsinformer/nsinformer/informers"
	"github.com/nsinformer/nsinformer/namespaces"
)

// jobVariable holds a child process's job. The child then answers each order on its standard input with a sample.
const jobVariable = "NSINFORMER_BENCH_JOB"

type job struct {
	Shape      shape
	Contender  contender
	Kubeconfig string
	Profile    string // the start of the profiles' paths, if any are wanted
}

type order struct {
	Do      string
	Changes int
}

// drainPeriod is the scope's default.
const drainPeriod = 5 * time.Second

// A runner is a contender, in its child process.
type runner struct {
	job
	config    *rest.Config
	clientset kubernetes.Interface
	wanted    *namespaces.Set  // only for ours
	scope     *informers.Scope // only for ours
	reader    reader
	unsynced  []cache.ResourceEventHandlerRegistration
	tally     tally
	marked    time.Duration // the CPU time at the last mark
}

// A tally is the handler. It also counts dials, and the watches that have been opened.
type tally struct{ adds, updates, deletes, dials, watches atomic.Int64 }

func (t *tally) OnAdd(any, bool) { t.adds.Add(1) }
func (t *tally) OnDelete(any)    { t.deletes.Add(1) }

func (t *tally) OnUpdate(old, obj any) {
	if old.(metav1.Object).GetResourceVersion() != obj.(metav1.Object).GetResourceVersion() {
		t.updates.Add(1)
	}
}

// network stands between a contender and the server. It delays requests, and counts watches and dials.
type network struct {
	next    http.RoundTripper
	runner  *runner
	trace   *httptrace.ClientTrace
	tracing *atomic.Bool
}

func (n network) RoundTrip(r *http.Request) (*http.Response, error) {
	if n.tracing.Load() {
		r = r.WithContext(httptrace.WithClientTrace(r.Context(), n.trace))
	}
	time.Sleep(n.runner.Shape.Delay)
	response, err := n.next.RoundTrip(r)
	if err == nil && response.StatusCode == http.StatusOK && strings.Contains(r.URL.RawQuery, "watch=true") {
		n.runner.tally.watches.Add(1)
	}
	return response, err
}

func serve(ctx context.Context, encoded string) (err error) {
	klog.SetLogger(logr.Discard())
	log.SetLogger(logr.Discard())
	r := &runner{}
	if err := json.Unmarshal([]byte(encoded), &r.job); err != nil {
		return err
	}
	if r.config, err = clientcmd.BuildConfigFromFlags("", r.Kubeconfig); err != nil {
		return err
	}
	if r.config.QPS, r.config.Burst = r.Shape.QPS, int(2*r.Shape.QPS); r.Shape.QPS == 0 {
		r.config.QPS = -1
	}
	if r.Profile != "" {
		file, err := os.Create(r.Profile + ".cpu")
		if err := errors.Join(err, pprof.StartCPUProfile(file)); err != nil {
			return err
		}
		defer file.Close()
		defer pprof.StopCPUProfile()
	}
	var tracing atomic.Bool // a trace takes memory, so it starts at the first mark
	trace := &httptrace.ClientTrace{ConnectStart: func(string, string) { r.tally.dials.Add(1) }}
	r.config.Wrap(func(next http.RoundTripper) http.RoundTripper { return network{next, r, trace, &tracing} })

	for orders := json.NewDecoder(os.Stdin); ; {
		var o order
		if err := orders.Decode(&o); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		tracing.Store(tracing.Load() || o.Do == "mark")
		s := sample{}
		if err := errors.Join(r.obey(ctx, o, s), json.NewEncoder(os.Stdout).Encode(s)); err != nil {
			return err
		}
	}
}

func (r *runner) obey(ctx context.Context, o order, s sample) error {
	switch o.Do {
	case "sync":
		return r.sync(ctx, s)
	case "settle":
		settle()
	case "memory":
		return r.memory(s)
	case "reads":
		return r.reads(s)
	case "wake":
		return r.wake(ctx, s)
	case "change":
		return r.change(ctx, s)
	case "mark":
		runtime.GC()
		r.tally.updates.Store(0)
		r.marked = cpuTime()
	case "events":
		err := r.awaitUpdates(ctx, o.Changes)
		s[eventCPU] = (cpuTime() - r.marked).Seconds() / float64(o.Changes)
		return err
	case "recovery":
		err := r.awaitUpdates(ctx, o.Changes)
		s[dials], s[deletes] = float64(r.tally.dials.Load()), float64(r.tally.deletes.Load())
		return err
	}
	return nil
}

// settle lets the last watches open. A stock informer reports that it has synced before then.
func settle() { time.Sleep(1200 * time.Millisecond) }

// sync times the way from nothing until every handler has had every object.
func (r *runner) sync(ctx context.Context, s sample) error {
	began, syncLimit := time.Now(), 45*time.Second
	if r.Shape.QPS > 0 {
		syncLimit = 25 * time.Second // lists that wait for the limiter take 50 s or more
	}
	if err := r.start(ctx); err != nil {
		return err
	}
	renewing, stopRenewing := context.WithCancel(ctx)
	longest := make(chan time.Duration, 1)
	go func() { longest <- r.renew(renewing) }()
	_ = wait.PollUntilContextTimeout(ctx, 500*time.Microsecond, syncLimit, true, func(context.Context) (bool, error) {
		for len(r.unsynced) > 0 && r.unsynced[0].HasSynced() {
			r.unsynced = r.unsynced[1:]
		}
		return len(r.unsynced) == 0 && (r.Shape.Delay == 0 || r.tally.watches.Load() >= int64(r.Shape.Namespaces)), nil
	})
	s[syncTime] = min(time.Since(began), syncLimit).Seconds()
	s[watches] = float64(r.tally.watches.Load())
	s[unfinished] = float64(len(r.unsynced))
	stopRenewing()
	if waited := <-longest; waited > 0 {
		s[leaseWait] = waited.Seconds()
	}
	if found, err := r.reader.list(""); !s.gaveUp() && found < r.Shape.objects(r.Shape.Kinds[0]) {
		return errors.Join(err, fmt.Errorf("synced with %d objects", found))
	}
	return nil
}

// renew writes through the informers' rate-limited clientset as leader election does, and returns the longest wait.
func (r *runner) renew(ctx context.Context) (longest time.Duration) {
	if r.Shape.QPS == 0 || r.Contender.Entry != typed {
		return 0
	}
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-time.After(250 * time.Millisecond):
			began := time.Now()
			// Only the wait matters, so the Lease need not exist.
			_, _ = r.clientset.CoordinationV1().Leases(namespaceName(0)).Patch(ctx, "leader", types.MergePatchType, []byte("{}"), metav1.PatchOptions{})
			longest = max(longest, time.Since(began))
		}
	}
	return longest
}

func (r *runner) memory(s sample) error {
	settle()
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // pools take two collections to empty
	runtime.ReadMemStats(&stats)
	s[bytesHeld], s[goroutines] = float64(stats.HeapAlloc+stats.StackInuse), float64(runtime.NumGoroutine())
	s[watches] = float64(r.tally.watches.Load())
	if r.Profile == "" {
		return nil
	}
	file, err := os.Create(r.Profile + ".heap")
	if err != nil {
		return err
	}
	return errors.Join(pprof.WriteHeapProfile(file), file.Close())
}

func (r *runner) awaitUpdates(ctx context.Context, changes int) error {
	return wait.PollUntilContextTimeout(ctx, 5*time.Millisecond, 3*time.Minute, true, func(context.Context) (bool, error) {
		return r.tally.updates.Load() >= int64(changes*r.Shape.Handlers), nil
	})
}

// change times the removal of 19 namespaces, and their return after the drain period.
func (r *runner) change(ctx context.Context, s sample) error {
	settle()
	var removals, additions []float64
	for i := range 19 {
		began := time.Now()
		r.wanted.Remove(namespaceName(i))
		removals = append(removals, time.Since(began).Seconds())
	}
	time.Sleep(drainPeriod)
	for i := range 19 {
		began := time.Now()
		if err := errors.Join(r.wanted.Add(namespaceName(i)), r.scope.WaitActive(ctx, namespaceName(i))); err != nil {
			return err
		}
		additions = append(additions, time.Since(began).Seconds())
	}
	s[removal], s[addition] = median(removals), median(additions)
	return nil
}

// wake times the way from creating an object in a sleeping namespace until the handlers have had all that is there.
func (r *runner) wake(ctx context.Context, s sample) error {
	if w := r.Contender.Way; w != onDemand && w != onDemandAll {
		return nil
	}
	objects := 1
	for _, kind := range r.Shape.Kinds[1:] {
		objects += kinds[kind].perNamespace
	}
	var times []float64
	for i := 1; i < 6; i++ {
		templates, object := r.clientset.CoreV1().PodTemplates(namespaceName(i)), kinds["PodTemplate"].object().(*corev1.PodTemplate)
		object.Name = "first"
		began, awaited := time.Now(), r.tally.adds.Load()+int64(objects*r.Shape.Handlers)
		if _, err := templates.Create(ctx, object, metav1.CreateOptions{}); err != nil {
			return err
		}
		err := wait.PollUntilContextTimeout(ctx, 500*time.Microsecond, time.Minute, true, func(context.Context) (bool, error) {
			return r.tally.adds.Load() >= awaited, nil
		})
		times = append(times, time.Since(began).Seconds())
		if err := errors.Join(err, templates.Delete(ctx, object.Name, metav1.DeleteOptions{})); err != nil {
			return err
		}
	}
	s[wakeTime] = median(times)
	return nil
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only on bad arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

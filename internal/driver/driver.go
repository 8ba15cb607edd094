// Package driver runs one scope's life cycle. It gives package lifecycle's state machine a lock and
// a clock, tells it what the source and the feeds report, and carries out the actions that follow.
//
//   - An event and all its actions happen under one lock, so nobody sees half of a withdrawal.
//   - That lock is taken before any store's, and no caller's code runs under it.
//   - Once the scope's context has ended, the caches stay as they are, so that a reconcile in flight ends on the truth.
package driver

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	authorizationv1 "k8s.io/client-go/kubernetes/typed/authorization/v1"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/nsinformer/nsinformer/internal/fence"
	"github.com/nsinformer/nsinformer/internal/lifecycle"
	"github.com/nsinformer/nsinformer/internal/listwatch"
	"github.com/nsinformer/nsinformer/internal/mailbox"
	"github.com/nsinformer/nsinformer/internal/problems"
	"github.com/nsinformer/nsinformer/internal/rights"
	"github.com/nsinformer/nsinformer/internal/store"
	"github.com/nsinformer/nsinformer/namespaces"
)

// Options shape a Driver. Package informers documents them, and sets their defaults.
type Options struct {
	// Lifecycle holds the state machine's settings. The Driver supplies its functions.
	Lifecycle lifecycle.Config
	// ClusterWide says that each informer makes one watch, and the state machine stays empty.
	ClusterWide         bool
	Rules               []rbacv1.PolicyRule
	AnnounceWithdrawals bool
	FenceExempt         []string
	ProbeQPS, PollQPS   float64
	DenialGrace         time.Duration
	// Fenced returns the error for work in a namespace that is out.
	Fenced func(namespace string) error
}

// A Driver holds the state of one scope.
type Driver struct {
	Options Options
	Pacer   *listwatch.Pacer
	// Config is for the scope's own clients: paced, but neither fenced nor rate-limited. It is nil with fake clients.
	Config *rest.Config
	// Throttled says that clients built from the controller's config have a rate limiter.
	Throttled bool
	// PathPrefix is the path in the server's address.
	PathPrefix string
	// MayDrop becomes true when the controller first calls Reconcile, which may drop its work.
	MayDrop atomic.Bool

	ctx            context.Context
	schedule       *rights.Schedule
	reviewer       *rights.Reviewer // nil with fake clients
	errors, fenced atomic.Int64
	background     sync.WaitGroup

	mu       sync.RWMutex // guards the rest
	machine  *lifecycle.Machine
	members  map[*lifecycle.Member]*membership
	tasks    map[*lifecycle.Feed]*Task   // one for each feed that the machine has running
	guards   map[string]sets.Set[*Guard] // by fixed namespace
	alarms   map[string]*time.Timer
	running  sets.Set[Informer]
	ended    sets.Set[Informer] // stopped with the scope; workers that are draining still read them
	share    *namespaces.Membership
	moved    sets.Set[string]     // namespaces that were handed over to another replica
	problems problems.Set[Member] // the scope's own have a nil owner
	logs     []func(klog.Logger)  // written once the lock is released
	stranded map[string]int       // for parked namespaces: how many objects were left half deleted

	work        map[string]sets.Set[*work] // by namespace; sweeps are under ""
	subscribers sets.Set[*mailbox.Mailbox[transition]]
	changed     chan struct{} // closed and replaced after each transition, and when interrupted work ends
}

// New returns a Driver that runs until ctx ends. It wraps config, which may be nil, in place.
func New(ctx context.Context, config *rest.Config, options Options) (*Driver, error) {
	d := &Driver{
		Options: options, ctx: ctx, schedule: rights.NewSchedule(options.ProbeQPS, options.PollQPS),
		members: map[*lifecycle.Member]*membership{}, tasks: map[*lifecycle.Feed]*Task{}, alarms: map[string]*time.Timer{},
		guards: map[string]sets.Set[*Guard]{}, running: sets.New[Informer](), ended: sets.New[Informer](),
		moved: sets.New[string](), stranded: map[string]int{}, work: map[string]sets.Set[*work]{},
		subscribers: sets.New[*mailbox.Mailbox[transition]](), changed: make(chan struct{}),
	}
	settings := options.Lifecycle
	settings.Now, settings.Busy = time.Now, d.busy
	settings.WasRead = func(f *lifecycle.Feed) bool { return d.tasks[f].Partition.TakeRead() }
	settings.Contents = func(f *lifecycle.Feed) (bool, bool) { return d.tasks[f].Partition.Contents() }
	d.machine = lifecycle.New(settings)

	var err error
	if d.Pacer, err = listwatch.NewPacer(config, options.DenialGrace); err != nil {
		return nil, err
	}
	if config != nil {
		if err := d.connect(config); err != nil {
			return nil, err
		}
	}
	d.Subscribe(ctx, d.logTransition)
	checker := &rights.Checker{Schedule: d.schedule, Reviewer: d.reviewer, Needs: d.needs}
	d.background.Go(func() { checker.Run(ctx) })
	if config != nil && len(options.Rules) > 0 && !options.ClusterWide {
		d.Join(newRulesCheck(d), &lifecycle.Member{Role: lifecycle.Rights})
	}
	context.AfterFunc(ctx, d.shutDown)
	return d, nil
}

func (d *Driver) connect(config *rest.Config) error {
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return err
	}
	d.PathPrefix, d.Throttled = server.Path, config.QPS >= 0 || config.RateLimiter != nil
	d.Config = rest.CopyConfig(config)
	d.Config.Wrap(d.Pacer.Wrap)
	d.Config.QPS, d.Config.RateLimiter, d.Config.Timeout = -1, nil, 0
	reviews, err := authorizationv1.NewForConfig(d.QuickConfig())
	if err != nil {
		return err
	}
	d.reviewer = &rights.Reviewer{Client: reviews, Problem: func(err error) { d.SetProblem(nil, "checks of rights", err) }}
	config.Wrap(d.Pacer.Wrap)
	config.Wrap(fence.Wrap(keeper{d}, d.PathPrefix))
	return nil
}

// QuickConfig returns a copy of Config for clients that do not watch.
func (d *Driver) QuickConfig() *rest.Config {
	config := rest.CopyConfig(d.Config)
	config.Timeout = 10 * time.Second
	return config
}

// do gives the machine an event, and carries out what follows before anyone can look.
func (d *Driver) do(event func()) {
	d.mu.Lock()
	defer d.unlock()
	if d.ctx.Err() == nil {
		event()
		d.carryOut(d.machine.Take())
	}
}

// unlock releases the lock, and then writes what was logged under it, as a logger is a caller's code.
func (d *Driver) unlock() {
	logs := d.logs
	d.logs = nil
	d.mu.Unlock()
	for _, log := range logs {
		log(d.Logger())
	}
}

func (d *Driver) carryOut(actions lifecycle.Actions) {
	d.interrupt(actions)
	for _, feed := range actions.Start {
		d.tasks[feed] = d.start(feed)
	}
	store.Show(d.partitions(actions.Show)...)
	d.noteFinalizers(actions.Hide)
	d.hide(actions.Hide)
	store.Purge(d.partitions(actions.Purge)...)
	for _, p := range d.partitions(actions.Replay) {
		p.Replay()
	}
	for _, feed := range actions.Stop {
		d.tasks[feed].cancel()
		d.tasks[feed].setUnserved(false)
		delete(d.tasks, feed)
	}
	if len(actions.Deleted)+len(actions.Forget) > 0 {
		for informer := range d.running {
			for _, namespace := range actions.Deleted {
				informer.Store().NamespaceDeleted(namespace)
			}
			for _, namespace := range actions.Forget {
				informer.Store().Forget(namespace)
			}
		}
	}
	for _, member := range actions.Judged {
		d.judged(member)
	}
	for namespace, at := range actions.Revisit {
		d.setAlarm(namespace, at)
	}
	d.announce(actions.Changed)
}

func (d *Driver) hide(feeds []*lifecycle.Feed) {
	var withdrawn, asleep []*store.Partition
	for _, feed := range feeds {
		if d.machine.Access(feed.Namespace) == lifecycle.Asleep {
			asleep = append(asleep, d.tasks[feed].Partition)
		} else {
			withdrawn = append(withdrawn, d.tasks[feed].Partition)
		}
	}
	store.Hide(withdrawn...)
	store.Rest(asleep...)
}

func (d *Driver) partitions(feeds []*lifecycle.Feed) (partitions []*store.Partition) {
	for _, feed := range feeds {
		partitions = append(partitions, d.tasks[feed].Partition)
	}
	return partitions
}

func (d *Driver) setAlarm(namespace string, at time.Time) {
	if old := d.alarms[namespace]; old != nil {
		old.Stop()
		delete(d.alarms, namespace)
	}
	if at.IsZero() || d.ctx.Err() != nil {
		return
	}
	var alarm *time.Timer
	alarm = time.AfterFunc(time.Until(at), func() {
		d.do(func() {
			if d.alarms[namespace] == alarm {
				delete(d.alarms, namespace)
			}
			d.machine.Revisit(namespace)
		})
	})
	d.alarms[namespace] = alarm
}

func (d *Driver) shutDown() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, alarm := range d.alarms {
		alarm.Stop()
	}
	for _, works := range d.work {
		for w := range works {
			if w.kind != write {
				w.cancel(context.Cause(d.ctx))
			}
		}
	}
}

// Within returns a context that also ends with the scope.
func (d *Driver) Within(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(d.ctx, cancel)
	return ctx, func() { stop(); cancel() }
}

// Go runs a function in the background with the scope's context. Wait waits for it.
func (d *Driver) Go(run func(context.Context)) { d.background.Go(func() { run(d.ctx) }) }

// Wait returns when the scope's context has ended, and its background work with it.
func (d *Driver) Wait() {
	<-d.ctx.Done()
	d.background.Wait()
}

// Logger returns the scope's logger.
func (d *Driver) Logger() klog.Logger { return klog.FromContext(d.ctx).WithName("nsinformer") }

// CountError counts a failed list, watch or event.
func (d *Driver) CountError() { d.errors.Add(1) }

// Package metrics exposes a scope to Prometheus.
//
//   - The number of series does not grow with the number of namespaces.
//   - Nothing is registered globally, and scopes with different names can share a registry.
package metrics

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/nsinformer/nsinformer/informers"
)

// NewCollector returns a collector for the caller's registry, with name as its "scope" label.
// It counts transitions from now until ctx ends, so make it before the informers start.
func NewCollector(ctx context.Context, scope *informers.Scope, name string) prometheus.Collector {
	labels := prometheus.Labels{"scope": name}
	describe := func(name, help string, variable ...string) *prometheus.Desc {
		return prometheus.NewDesc("nsinformer_"+name, help, variable, labels)
	}
	c := &collector{
		scope: scope, waiting: map[string]time.Time{},
		namespaces: describe("namespaces", "Wanted namespaces, by state and reason.", "state", "reason"),
		unsynced:   describe("unsynced_informers", "Running informers that have not synced."),
		problems:   describe("problems", "Standing faults of the namespace source or of a whole informer."),
		members:    describe("share_members", "Live replicas in the group that shares the namespaces. The namespaces metric is this replica's share."),
		watches:    describe("watches", "Open watches."),
		errors:     describe("errors_total", "Failed lists, watches and checks of rights that were retried."),
		probes:     describe("probe_requests_total", "Rules reviews and access reviews made."),
		fenced:     describe("fenced_writes_total", "Writes refused because their namespace was withdrawn."),
		transitions: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "nsinformer_transitions_total", Help: "Changes of a namespace's state.", ConstLabels: labels,
		}, []string{"from", "to"}),
		activation: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "nsinformer_activation_seconds", Help: "Time from when a namespace starts to load until it is active.", ConstLabels: labels,
			Buckets: prometheus.ExponentialBuckets(0.01, 3, 9),
		}),
	}
	// An alert on an increase needs the series before the first withdrawal.
	for _, to := range []informers.State{informers.StateParked, informers.StateRemoved} {
		c.transitions.WithLabelValues(string(informers.StateActive), string(to))
	}
	scope.Subscribe(ctx, c.observe)
	return c
}

type collector struct {
	scope                                                                    *informers.Scope
	namespaces, unsynced, problems, members, watches, errors, probes, fenced *prometheus.Desc
	transitions                                                              *prometheus.CounterVec
	activation                                                               prometheus.Histogram
	waiting                                                                  map[string]time.Time // since when each is loading; only observe uses it
}

func (c *collector) observe(t informers.Transition) {
	if t.From != "" && t.From != t.State {
		c.transitions.WithLabelValues(string(t.From), string(t.State)).Inc()
	}
	since, waiting := c.waiting[t.Namespace]
	switch {
	case t.State == informers.StatePending && t.Reason != informers.ReasonNoInformer:
		if !waiting {
			c.waiting[t.Namespace] = time.Now()
		}
		return
	case t.State == informers.StateActive && waiting:
		c.activation.Observe(time.Since(since).Seconds())
	}
	delete(c.waiting, t.Namespace)
}

func (c *collector) Describe(out chan<- *prometheus.Desc) {
	prometheus.DescribeByCollect(c, out)
	out <- c.members // the group may not be known yet
}

func (c *collector) Collect(out chan<- prometheus.Metric) {
	type series struct {
		state  informers.State
		reason informers.Reason
	}
	counts := map[series]int{
		{informers.StateActive, informers.ReasonWatching}: 0, {informers.StateActive, informers.ReasonStale}: 0,
		{informers.StatePending, informers.ReasonLoading}: 0, {informers.StateParked, informers.ReasonDenied}: 0,
		{informers.StateSleeping, informers.ReasonUnoccupied}: 0,
	}
	status := c.scope.Status()
	for _, n := range status.Namespaces {
		counts[series{n.State, n.Reason}]++
	}
	for s, count := range counts {
		out <- prometheus.MustNewConstMetric(c.namespaces, prometheus.GaugeValue, float64(count), string(s.state), string(s.reason))
	}
	out <- prometheus.MustNewConstMetric(c.unsynced, prometheus.GaugeValue, float64(len(status.Unsynced)))
	out <- prometheus.MustNewConstMetric(c.problems, prometheus.GaugeValue, float64(len(status.Problems)))
	out <- prometheus.MustNewConstMetric(c.watches, prometheus.GaugeValue, float64(status.Watches))
	out <- prometheus.MustNewConstMetric(c.errors, prometheus.CounterValue, float64(status.Errors))
	out <- prometheus.MustNewConstMetric(c.probes, prometheus.CounterValue, float64(status.Probes))
	out <- prometheus.MustNewConstMetric(c.fenced, prometheus.CounterValue, float64(status.FencedWrites))
	if status.Share != nil {
		out <- prometheus.MustNewConstMetric(c.members, prometheus.GaugeValue, float64(len(status.Share.Members)))
	}
	c.transitions.Collect(out)
	c.activation.Collect(out)
}

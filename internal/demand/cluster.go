package demand

import (
	"context"
	"errors"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nsinformer/nsinformer/internal/driver"
	"github.com/nsinformer/nsinformer/internal/listwatch"
	"github.com/nsinformer/nsinformer/namespaces"
)

// A cluster joins what the cluster-wide triggers see.
type cluster struct {
	driver *driver.Driver

	mu        sync.Mutex         // guards the rest, and is held while reporting
	occupants map[string]int     // for each occupied namespace, how many triggers see objects there
	awaited   sets.Set[*trigger] // the first answer is given when this becomes empty
}

func watchCluster(d *driver.Driver, triggers []*trigger) {
	c := &cluster{driver: d, occupants: map[string]int{}, awaited: sets.New(triggers...)}
	for _, t := range triggers {
		d.Go(func(ctx context.Context) { c.follow(ctx, t) })
	}
}

func (c *cluster) follow(ctx context.Context, t *trigger) {
	report := &driver.SingleReport{Driver: c.driver, Member: t}
	loop := t.loop("", &occupants{onEvent: func() {}, changed: func(namespace string, occupied bool) {
		if namespace != "" {
			c.changed(namespace, occupied)
		} else {
			c.driver.SetProblem(t, "OnDemand resource "+t.needs.String(), errors.New("it is cluster-scoped, so it wakes no namespace"))
		}
	}})
	loop.Pacer = c.driver.Pacer
	loop.Current = func() {
		report.Set(nil)
		c.answered(t)
	}
	loop.Failed = func(failure listwatch.Failure) {
		c.driver.CountError()
		// A resource that is not served has no objects, and must not hold up the others.
		if report.Set(failure.Err); loop.Listed() || failure.Verdict == listwatch.Unserved {
			c.answered(t)
		}
	}
	loop.RunThroughDenials(ctx)
}

func (c *cluster) changed(namespace string, occupied bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if occupied {
		c.occupants[namespace]++
	} else if c.occupants[namespace]--; c.occupants[namespace] == 0 {
		delete(c.occupants, namespace)
	}
	c.driver.Occupy(namespace, c.occupants[namespace] > 0)
}

func (c *cluster) answered(t *trigger) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.awaited.Has(t) && len(c.awaited.Delete(t)) == 0 {
		c.driver.SourceChanged(namespaces.Change{})
	}
}

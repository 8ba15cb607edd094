package namespaces

import (
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nsinformer/nsinformer/internal/problems"
)

// A shareConsumer is one call of a Share's Watch, and what has been reported to it.
type shareConsumer struct {
	report   func(Change)
	until    time.Time
	problems problems.Set[struct{}]
	// lastOwned holds the names that the source removed from this consumer, and that have not moved since.
	// Only their deletion is reported: a former owner's handlers would act on it beside the new owner's.
	lastOwned sets.Set[string]
}

func newShareConsumer(report func(Change)) *shareConsumer {
	return &shareConsumer{report: report, lastOwned: sets.New[string]()}
}

// tell reports the part of a change that is news to the consumer, if any is.
// regrouped says that the members have changed, and owns whether a name is the replica's now.
func (c *shareConsumer) tell(change Change, regrouped bool, owns func(name string) bool) {
	c.lastOwned.Insert(change.Removed...).Delete(change.Added...)
	if regrouped {
		maps.DeleteFunc(c.lastOwned, func(name string, _ sets.Empty) bool { return !owns(name) })
	}
	deleted := change.Deleted
	change.Deleted = nil
	for _, name := range deleted {
		if c.lastOwned.Has(name) {
			c.lastOwned.Delete(name)
			change.Deleted = append(change.Deleted, name)
		}
	}

	change.Problems = maps.Clone(change.Problems)
	maps.DeleteFunc(change.Problems, func(subject string, err error) bool { return !c.problems.Put(struct{}{}, subject, err) })

	if change.hasNews() || regrouped || !change.Share.Until.Equal(c.until) {
		c.until = change.Share.Until
		c.report(change)
	}
}

package namespaces_test

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nsinformer/nsinformer/internal/dev/testbed"
	"github.com/nsinformer/nsinformer/namespaces"
)

// lagging is a source whose first watch follows stale, while later ones read the truth.
type lagging struct {
	stale, truth namespaces.Source
	watched      atomic.Bool
}

func (*lagging) Validate() error { return nil }

func (l *lagging) Watch(ctx context.Context, report func(namespaces.Change)) {
	if l.watched.Swap(true) {
		l.truth.Watch(ctx, report)
	} else {
		l.stale.Watch(ctx, report)
	}
}

func TestExceptPassesNothingWhileAPartLags(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := &lagging{stale: namespaces.NewSet("a", "early"), truth: namespaces.NewSet("a", "early", "b", "new")}
		b := &lagging{stale: namespaces.NewSet(), truth: namespaces.NewSet("early", "new")}
		c := consume(t, namespaces.Except(a, b))
		assert.Equal(t, []string{"a"}, c.after(time.Minute).first)

		require.NoError(t, a.stale.(*namespaces.Set).Add("b", "new"))
		assert.Equal(t, []string{"a", "b"}, c.after(time.Minute).names, "only the source has seen the creation")
		assert.Equal(t, []string{"b"}, c.view().touched)

		require.NoError(t, b.stale.(*namespaces.Set).Add("early", "new"))
		for _, part := range []namespaces.Source{a.truth, b.truth, b.stale} {
			part.(*namespaces.Set).Remove("new")
		}
		assert.Equal(t, []string{"a", "b"}, c.after(time.Minute).names, "only the exclusion has seen the deletion")
		assert.Empty(t, c.view().removed)
	})
}

func TestExceptSaysWhyItHoldsNamesBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, broken := namespaces.NewSet(), make(testbed.Script)
		c := consume(t, namespaces.Except(a, &lagging{stale: namespaces.Static(), truth: broken}))
		require.True(t, c.after(time.Second).answered)
		require.NoError(t, a.Add("a"))
		broken <- namespaces.Change{Pending: true, Problems: map[string]error{"list": errors.New("denied")}}
		assert.ErrorContains(t, c.after(3*time.Minute).problems, "list: denied")
		assert.Empty(t, c.view().names)

		broken <- namespaces.Change{}
		assert.Equal(t, []string{"a"}, c.after(0).names)
		assert.NoError(t, c.view().problems)
	})
}

func TestExceptKeepsTheProblemOfANestedOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := namespaces.NewSet()
		inner := namespaces.Except(a, &lagging{stale: namespaces.Static(), truth: make(testbed.Script)})
		c := consume(t, namespaces.Except(inner, namespaces.Static()))
		require.True(t, c.after(2*time.Second).answered)
		require.NoError(t, a.Add("a"))
		assert.ErrorContains(t, c.after(3*time.Minute).problems, "held back")
	})
}

func TestExceptLeavesOutAnUnreadableCandidateAndRereadsOnlyNewOnes(t *testing.T) {
	for _, outcome := range []int{http.StatusForbidden, http.StatusInternalServerError} {
		synctest.Test(t, func(t *testing.T) {
			server, candidates := newFakeServer(only("closed", outcome)), namespaces.NewSet("a", "b", "c", "closed")
			c := consume(t, namespaces.Except(candidates, namespaces.Select(server.config(), candidates, onboarded("no"))))
			assert.Equal(t, []string{"a", "b", "c"}, c.after(time.Minute).first)
			assert.ErrorContains(t, c.view().problems, `"closed"`)

			candidates.Remove("closed")
			assert.NoError(t, c.after(time.Second).problems, "an exclusion need not match")
			server.count()
			require.NoError(t, candidates.Add("d"))
			assert.Equal(t, []string{"a", "b", "c", "d"}, c.after(time.Minute).names)
			assert.LessOrEqual(t, server.count(), 4, "a get and a watch to follow it, and the same to confirm it")
		})
	}
}

func TestExceptLeavesOutWhatAWrappedOrNestedPartCannotDecide(t *testing.T) {
	type wrapper struct{ namespaces.Source }
	synctest.Test(t, func(t *testing.T) {
		server, candidates := newFakeServer(only("closed", http.StatusForbidden)), namespaces.Static("a", "closed")
		labelled := func(value string) namespaces.Source {
			return wrapper{namespaces.Select(server.config(), candidates, onboarded(value))}
		}
		both := []*consumer{
			consume(t, namespaces.Except(candidates, namespaces.Union(labelled("no")))),
			consume(t, namespaces.Except(candidates, namespaces.Except(candidates, labelled("yes")))),
		}
		for _, c := range both {
			assert.Equal(t, []string{"a"}, c.after(20*time.Second).first)
		}
		server.restart(allow)
		for _, c := range both {
			assert.Equal(t, []string{"a", "closed"}, c.after(time.Minute).names)
			assert.NoError(t, c.view().problems)
		}
	})
}

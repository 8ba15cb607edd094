package namespaces_test

import (
	"errors"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nsinformer/nsinformer/internal/dev/testbed"
	"github.com/nsinformer/nsinformer/namespaces"
)

func TestCombinationsAgreeWithSetAlgebra(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		random, names := rand.New(rand.NewPCG(3, 4)), numbered("n", 6)
		a, b := namespaces.NewSet(), namespaces.NewSet()
		union, intersect := consume(t, namespaces.Union(a, b)), consume(t, namespaces.Intersect(a, b))
		except, within := consume(t, namespaces.Except(a, b)), consume(t, namespaces.Within(a, b))
		except.after(time.Second)
		model := map[*namespaces.Set]sets.Set[string]{a: {}, b: {}}
		for range 500 {
			set, name := []*namespaces.Set{a, b}[random.IntN(2)], names[random.IntN(len(names))]
			if random.IntN(2) == 0 {
				require.NoError(t, set.Add(name))
				model[set].Insert(name)
			} else {
				set.Remove(name)
				model[set].Delete(name)
			}
			// Nothing waits here: a change has arrived when Add or Remove returns.
			require.Equal(t, sets.List(model[a].Union(model[b])), union.view().names)
			require.Equal(t, sets.List(model[a].Intersection(model[b])), intersect.view().names)
			require.Subset(t, sets.List(model[a].Difference(model[b])), except.view().names)
			require.Equal(t, sets.List(model[a].Difference(model[b])), except.after(time.Second).names)
			require.Equal(t, intersect.view().names, within.view().names)
			require.Equal(t, model[b].IsSuperset(model[a]), within.view().problems == nil)
			for name := range model[a].Difference(model[b]) {
				require.ErrorContains(t, within.view().problems, name)
			}
		}
	})
}

func TestCombinationWaitsForAllParts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		late := make(testbed.Script)
		c := consume(t, namespaces.Intersect(namespaces.Static("a", "b"), late))
		late <- namespaces.Change{Pending: true, Problems: map[string]error{"late": errors.New("not yet")}}
		assert.False(t, c.after(0).answered)
		assert.ErrorContains(t, c.view().problems, "not yet")

		late <- namespaces.Change{Added: []string{"a"}, Problems: map[string]error{"late": nil}}
		assert.Equal(t, []string{"a"}, c.after(0).first)
		assert.NoError(t, c.view().problems)
	})
}

func TestCombinationPassesOnTouchesAndSharedProblems(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b := make(testbed.Script), make(testbed.Script)
		c := consume(t, namespaces.Intersect(a, b))
		a <- namespaces.Change{Added: []string{"x", "y"}, Problems: map[string]error{"same": errors.New("from a")}}
		b <- namespaces.Change{Added: []string{"x"}, Problems: map[string]error{"same": errors.New("from b")}}
		synctest.Wait()
		a <- namespaces.Change{Touched: []string{"x", "y"}, Problems: map[string]error{"same": nil}}
		assert.Equal(t, []string{"x"}, c.after(0).touched)
		assert.EqualError(t, c.view().problems, "same: from b")
	})
}

func TestAllInCombinations(t *testing.T) {
	all, some := namespaces.All(), namespaces.Static("a")
	for _, source := range []namespaces.Source{namespaces.Union(some, all), namespaces.Intersect(all, all), namespaces.Within(all, all)} {
		assert.True(t, namespaces.IsAll(source))
	}
	consume(t, namespaces.Intersect(all, some)).awaitWanted("a")
	consume(t, namespaces.Within(some, all)).awaitWanted("a")
	consume(t, namespaces.Union()).awaitWanted()
}

func TestWrappedAllNeverAnswers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		type wrapper struct{ namespaces.Source }
		c := consume(t, namespaces.Union(wrapper{namespaces.All()}))
		assert.False(t, c.after(time.Hour).answered)
		assert.ErrorContains(t, c.view().problems, "pass All itself")
	})
}

func TestAWrappedShareIsNoPartEither(t *testing.T) {
	for _, build := range []func(namespaces.Source) namespaces.Source{
		func(s namespaces.Source) namespaces.Source { return namespaces.Union(s) },
		func(s namespaces.Source) namespaces.Source { return namespaces.Except(namespaces.Static("b"), s) },
		func(s namespaces.Source) namespaces.Source {
			return namespaces.Select(newFakeServer(allow).config(), s, onboarded("yes"))
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			wrapped := make(testbed.Script)
			c := consume(t, build(wrapped))
			wrapped <- namespaces.Change{Added: []string{"a"}, Share: &namespaces.Membership{}}
			assert.False(t, c.after(time.Minute).answered)
			assert.ErrorContains(t, c.view().problems, "outermost")
		})
	}
}

func TestValidateNamesTheMistake(t *testing.T) {
	all, some, star := namespaces.All(), namespaces.Static("a"), namespaces.Filter{Pattern: parse(t, "*")}
	config, group := newFakeServer(allow).config(), types.NamespacedName{Namespace: "home", Name: "web"}
	share := namespaces.Share(config, some, group)
	for _, test := range []struct {
		source  namespaces.Source
		message string
	}{
		{namespaces.Except(all, some), "Except cannot take All"},
		{namespaces.Except(some, all), "Except cannot take All"},
		{namespaces.Within(all, some), "Within cannot take All"},
		{namespaces.Union(share, some), "outermost"},
		{namespaces.Union(share, all), "outermost"},
		{namespaces.Intersect(share, all), "outermost"},
		{namespaces.Within(share, all), "outermost"},
		{namespaces.Except(some, share), "outermost"},
		{namespaces.Select(nil, share, star), "outermost"},
		{namespaces.Share(config, share, group), "outermost"},
		{namespaces.Select(nil, all, star), "Select cannot take All"},
		{namespaces.Union(all, namespaces.Static("Bad")), `"Bad"`},
		{namespaces.Union(some, nil), "nil source"},
		{namespaces.Intersect(), "at least one"},
		{namespaces.Discover(nil, star), "needs a cluster"},
		{namespaces.Select(nil, some, onboarded("yes")), "needs a cluster"},
		{namespaces.Discover(nil, namespaces.Filter{}), "neither"},
		{namespaces.Discover(nil, namespaces.Filter{Selector: labels.Everything()}), "neither"},
		{namespaces.Discover(nil, namespaces.Filter{Selector: labels.Nothing()}), "labels.Nothing"},
		{namespaces.Discover(nil, namespaces.Filter{Pattern: new(namespaces.Pattern)}), "empty"},
		{namespaces.File(nil, ""), "empty"},
		{namespaces.ConfigMap(nil, types.NamespacedName{Name: "a"}, "k"), `namespace name ""`},
		{namespaces.ConfigMap(nil, types.NamespacedName{Namespace: "a"}, "k"), `ConfigMap name ""`},
		{namespaces.ConfigMap(nil, types.NamespacedName{Namespace: "a", Name: "b"}, ""), `key ""`},
	} {
		assert.ErrorContains(t, test.source.Validate(), test.message)
		assert.False(t, namespaces.IsAll(test.source))
	}
}

package informers_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"

	"github.com/nsinformer/nsinformer/informers"
	"github.com/nsinformer/nsinformer/namespaces"
)

func TestErrorsThatQuoteAnObjectReachOnlyTheLog(t *testing.T) {
	onBench(t, informers.ScopeOptions{}, func(b *bench) {
		// This is what all namespaces get once a conversion webhook has failed on one tenant's object.
		for _, namespace := range tenants {
			b.fail(place{namespace, "pods"}, apierrors.NewTooManyRequests("storage is (re)initializing: cannot convert hunter2", 1))
		}
		b.start("configmaps")
		informer := b.start("pods")
		pass(time.Hour)
		_, _, err := informer.GetStore().GetByKey("a/x")
		assert.NotContains(b, fmt.Sprint(b.scope.Status(), b.scope.Ready(nil), err), "hunter2")
		assert.Equal(b, 2, strings.Count(strings.Join(b.logs.all(), ""), "hunter2"), "once for each namespace")
	})
}

func TestObjectThatCannotBeDecodedParksItsTenantWithinSeconds(t *testing.T) {
	onBench(t, informers.ScopeOptions{}, func(b *bench) {
		b.fail(place{"b", "pods"}, errors.New(`time: unknown unit "d" in duration "1d"`))
		b.start("configmaps")
		late := b.start("pods")
		pass(3 * time.Second)
		assert.True(b, late.HasSynced())
		assert.NotContains(b, b.is("b", informers.StateParked, informers.ReasonFailing).Message, "1d")
		assert.Contains(b, strings.Join(b.logs.all(), ""), "1d")
	})
}

func TestRejectedEventIsSkippedEvenAcrossARelist(t *testing.T) {
	onBench(t, informers.ScopeOptions{}, func(b *bench) {
		at, informer := place{"a", "pods"}, b.informer(b.scope, "pods", informers.WithTransform(rejectPoisoned))
		events := watchEvents(b, informer)
		run(b, informer)
		pass(time.Minute)
		b.write(at, "x", watch.Modified, poison)
		b.write(at, "bad", watch.Added, poison)
		b.write(at, "good", watch.Added)
		synctest.Wait()
		b.drop(everywhere)
		b.write(at, "better", watch.Added)
		b.change(func() { b.compacted = b.version })
		pass(time.Minute)
		b.shows(informer, "a/x", "a/good", "a/better", "b/x")
		_, _, err := informer.GetStore().GetByKey("a/bad")
		assert.ErrorContains(b, err, "rejected")
		b.is("a", informers.StateActive, informers.ReasonStale)

		b.write(at, "x", watch.Deleted, poison)
		b.write(at, "bad", watch.Deleted, poison)
		synctest.Wait()
		assert.Contains(b, events.all(), "missed a/x=4")
		b.is("a", informers.StateActive, informers.ReasonWatching)
	})
}

func TestFactoryOfOptionalInformers(t *testing.T) {
	t.Parallel()
	user := newUser(t)
	a, config := user.Bound(), user.Config()
	scope := newScope(t, config, namespaces.Static(a), informers.ScopeOptions{})
	factory := informers.NewDynamicSharedInformerFactory(scope, dynamic.NewForConfigOrDie(config), 0, informers.WithOptional())
	for _, resource := range []schema.GroupVersionResource{configMaps, nodes, corev1.SchemeGroupVersion.WithResource("pods")} {
		factory.ForResource(resource)
	}
	start(t, factory)
	assert.NotContains(t, slices.Collect(maps.Values(factory.WaitForCacheSync(t.Context().Done()))), false)
	awaitReason(t, scope, a, informers.StateActive, informers.ReasonPartial)
	assert.Empty(t, scope.Status().Problems)
}

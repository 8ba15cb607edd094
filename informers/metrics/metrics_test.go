package metrics_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/nsinformer/nsinformer/informers"
	"github.com/nsinformer/nsinformer/informers/metrics"
	"github.com/nsinformer/nsinformer/internal/dev/testbed"
	"github.com/nsinformer/nsinformer/namespaces"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// watch registers a scope of the given number of namespaces, and one more that is denied.
func watch(t *testing.T, registry *prometheus.Registry, name string, count int) (*namespaces.Set, prometheus.Collector) {
	set, client := namespaces.NewSet("denied"), fake.NewClientset()
	for i := range count {
		require.NoError(t, set.Add(fmt.Sprint("team-", i)))
	}
	client.PrependReactor("list", "*", func(action clienttesting.Action) (bool, runtime.Object, error) {
		return action.GetNamespace() == "denied", nil, apierrors.NewForbidden(action.GetResource().GroupResource(), "", assert.AnError)
	})
	scope, err := informers.NewScope(t.Context(), nil, set, informers.ScopeOptions{DenialGrace: 1})
	require.NoError(t, err)
	collector := metrics.NewCollector(t.Context(), scope, name)
	require.NoError(t, registry.Register(collector))
	factory := informers.NewSharedInformerFactory(scope, client, 0)
	factory.Core().V1().Pods().Informer()
	factory.Start(t.Context().Done())
	t.Cleanup(factory.Shutdown)
	factory.WaitForCacheSync(t.Context().Done())
	return set, collector
}

func TestTwoScopesShareARegistry(t *testing.T) {
	registry := prometheus.NewPedanticRegistry()
	set, small := watch(t, registry, "small", 3)
	_, large := watch(t, registry, "large", 200)
	set.Remove("team-0")

	testbed.Eventually(t, func(c *assert.CollectT) {
		families, err := registry.Gather()
		require.NoError(c, err)
		values := map[string]float64{}
		for _, family := range families {
			for _, metric := range family.GetMetric() {
				series := strings.TrimPrefix(family.GetName(), "nsinformer_")
				for _, label := range metric.GetLabel() {
					series += " " + label.GetValue()
				}
				values[series] = metric.GetGauge().GetValue() + metric.GetCounter().GetValue() + float64(metric.GetHistogram().GetSampleCount())
			}
		}
		assert.Subset(c, values, map[string]float64{
			"namespaces Watching small Active": 2, "namespaces Watching large Active": 200, "namespaces Denied small Parked": 1,
			"transitions_total Pending small Active": 3, "transitions_total Active small Removed": 1, "transitions_total Active large Removed": 0,
			"activation_seconds large": 200, "watches small": 2, "unsynced_informers small": 0, "problems small": 0,
			"probe_requests_total small": 0, "fenced_writes_total small": 0,
		})
		assert.Positive(c, values["errors_total small"])
	})
	assert.Equal(t, testutil.CollectAndCount(small), testutil.CollectAndCount(large), "series do not grow with namespaces")
	faults, err := testutil.GatherAndLint(registry)
	require.NoError(t, err)
	assert.Empty(t, faults)
}

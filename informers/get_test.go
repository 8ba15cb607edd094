package informers_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/tools/cache"
	ctrl "sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsinformer/nsinformer/informers"
	"github.com/nsinformer/nsinformer/informers/ctrlcache"
	"github.com/nsinformer/nsinformer/internal/dev/testbed"
	"github.com/nsinformer/nsinformer/namespaces"
)

// BenchmarkGet divides the time of our Get by that of a cluster-wide informer's, at 2,000 namespaces of five objects.
// The two take turns in one process, a batch at a time, as a machine's speed drifts by more than they differ.
func BenchmarkGet(b *testing.B) {
	user := newUser(b)
	var names []string
	var keys []client.ObjectKey
	for range 2000 {
		namespace := user.Unbound()
		names = append(names, namespace)
		for i := range 5 {
			put(b, user.Plane.Admin, namespace, strconv.Itoa(i), "1")
			keys = append(keys, client.ObjectKey{Namespace: namespace, Name: strconv.Itoa(i)})
		}
	}
	rand.Shuffle(len(keys), func(i, j int) { keys[i], keys[j] = keys[j], keys[i] })
	user.GrantRules("", testbed.Rule("", "configmaps", "list,watch"))

	type getter func(client.ObjectKey) error
	ofLister := func(b *testing.B, informer subject) getter {
		informer.start(b)
		lister := cache.NewGenericLister(informer.GetIndexer(), configMaps.GroupResource())
		return func(key client.ObjectKey) error {
			_, err := lister.ByNamespace(key.Namespace).Get(key.Name)
			return err
		}
	}
	ofCache := func(b *testing.B, r request, newCache ctrl.NewCacheFunc) getter {
		c, err := newCache(r.config, ctrl.Options{})
		require.NoError(b, err)
		subject{run: func(ctx context.Context) { assert.NoError(b, c.Start(ctx)) }}.start(b)
		ctx := b.Context()
		return func(key client.ObjectKey) error { return c.Get(ctx, key, &corev1.ConfigMap{}) }
	}
	for name, pair := range map[string]func(*testing.B, request) [2]getter{
		"typed": func(b *testing.B, r request) [2]getter {
			return [2]getter{ofLister(b, entries["typed"](b, r)), ofLister(b, ofTypedFactory(b, stockFactory(r), r))}
		},
		"dynamic": func(b *testing.B, r request) [2]getter {
			stock := dynamicinformer.NewDynamicSharedInformerFactory(dynamic.NewForConfigOrDie(r.config), 0)
			return [2]getter{ofLister(b, entries["dynamic"](b, r)), ofLister(b, ofFactory(stock, stock.ForResource(r.resource)))}
		},
		"controller-runtime": func(b *testing.B, r request) [2]getter {
			return [2]getter{ofCache(b, r, ctrlcache.New(r.scope)), ofCache(b, r, ctrl.New)}
		},
	} {
		b.Run(name, func(b *testing.B) {
			config := user.Config()
			getters := pair(b, request{scope: newScope(b, config, namespaces.Static(names...), informers.ScopeOptions{}), config: config, resource: configMaps})
			batch := func(get getter) (_ time.Duration, err error) {
				began := time.Now()
				for _, key := range keys {
					if failure := get(key); failure != nil {
						err = failure
					}
				}
				return time.Since(began), err
			}
			ratio := func() (float64, error) {
				ours, ourErr := batch(getters[0])
				stock, stockErr := batch(getters[1])
				return float64(ours) / float64(stock), errors.Join(ourErr, stockErr)
			}
			testbed.Eventually(b, func(c *assert.CollectT) {
				_, err := ratio()
				assert.NoError(c, err)
			})
			var ratios []float64
			for b.Loop() {
				r, err := ratio()
				require.NoError(b, err)
				ratios = append(ratios, r)
			}
			slices.Sort(ratios)
			b.ReportMetric(ratios[len(ratios)/2], "ours/cluster-wide")
			b.ReportMetric(0, "ns/op")
		})
	}
}

package controller

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientinformers "k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"

	"github.com/nsinformer/nsinformer/examples/rollouts/apis/rollouts/v1alpha1"
	"github.com/nsinformer/nsinformer/examples/rollouts/generated/clientset"
	rolloutinformers "github.com/nsinformer/nsinformer/examples/rollouts/generated/informers"
	"github.com/nsinformer/nsinformer/informers"
	"github.com/nsinformer/nsinformer/internal/dev/testbed"
	"github.com/nsinformer/nsinformer/namespaces"
)

func number(n int32) *int32 { return &n }

// inMidCanary returns a Rollout that has just been told to go to 20%, and its stable ReplicaSet.
func inMidCanary() (*v1alpha1.Rollout, *appsv1.ReplicaSet) {
	rollout := &v1alpha1.Rollout{
		ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "web", UID: "uid", ResourceVersion: "1"},
		Spec: v1alpha1.RolloutSpec{
			Replicas: number(5), RevisionHistoryLimit: number(3),
			Steps: []v1alpha1.Step{{Weight: number(20)}, {Pause: &v1alpha1.Pause{Seconds: number(60)}}},
		},
		Status: v1alpha1.RolloutStatus{Position: v1alpha1.Position{Revision: 1, Current: "old", Stable: "old"}},
	}
	stable := ready(newReplicaSet(rollout), 5)
	rollout.Status.Position = advance(rollout, nil, time.Now())
	return rollout, stable
}

func ready(set *appsv1.ReplicaSet, pods int32) *appsv1.ReplicaSet {
	set = set.DeepCopy()
	*set.Spec.Replicas, set.Status.AvailableReplicas = pods, pods
	return set
}

func TestAWeightStepEndsOnlyOnThisRevisionsPods(t *testing.T) {
	rollout, stable := inMidCanary()
	canary := ready(newReplicaSet(rollout), 1)
	step := func(stable, canary *appsv1.ReplicaSet) int32 {
		return advance(rollout, replicaSets{"old": stable, rollout.Status.Current: canary}, time.Now()).Step
	}
	assert.EqualValues(t, 1, step(ready(stable, 4), canary))
	assert.Zero(t, step(nil, nil), "an empty cache")
	assert.Zero(t, step(stable, canary), "the stable Pods have made no room")

	unready, unobserved, earlier := canary.DeepCopy(), canary.DeepCopy(), canary.DeepCopy()
	unready.Status.AvailableReplicas = 0
	unobserved.Generation++
	earlier.Annotations[v1alpha1.RevisionAnnotation] = "1"
	for name, canary := range map[string]*appsv1.ReplicaSet{"unready": unready, "unobserved": unobserved, "earlier": earlier} {
		assert.Zero(t, step(ready(stable, 4), canary), name)
	}
}

func TestATimedPauseLastsItsTime(t *testing.T) {
	rollout, _ := inMidCanary()
	rollout.Status.Step = 1
	start := rollout.Status.StepStarted
	assert.EqualValues(t, 1, advance(rollout, nil, start.Add(59*time.Second)).Step)
	assert.EqualValues(t, 2, advance(rollout, nil, start.Add(60*time.Second)).Step)
}

func TestChangingTheStepsStartsOver(t *testing.T) {
	rollout, _ := inMidCanary()
	rollout.Status.Step = 1
	rollout.Spec.Steps = rollout.Spec.Steps[1:]
	next := advance(rollout, nil, time.Now())
	assert.EqualValues(t, 3, next.Revision)
	assert.Zero(t, next.Step)
}

func TestSizes(t *testing.T) {
	rollout, stable := inMidCanary()
	current, canary := rollout.Status.Current, ready(newReplicaSet(rollout), 1)
	broken := stable.DeepCopy()
	broken.Status.AvailableReplicas = 0
	assert.Equal(t, map[string]int32{"old": 4, current: 1}, replicaSets{"old": broken, current: canary}.sizes(rollout),
		"a broken stable template does not block its fix")

	rollout.Spec.Replicas = number(1)
	assert.Equal(t, map[string]int32{"old": 1, current: 1}, replicaSets{"old": ready(stable, 1), current: canary}.sizes(rollout),
		"a small weight does not replace the only Pod")
}

func TestWhatAReconcileSends(t *testing.T) {
	rollout, stable := inMidCanary()
	newer := rollout.DeepCopy()
	newer.ResourceVersion = "2"
	for name, test := range map[string]struct {
		cached, live *v1alpha1.Rollout
		fenced       bool
		methods      []string
		retries      int
	}{
		"a Rollout that left the cache is not cleaned up": {},
		"a stale Rollout is not acted on":                 {cached: rollout, live: newer, methods: []string{"GET"}, retries: 1},
		"a fenced write is not recorded as a fault":       {cached: rollout, live: rollout, fenced: true, methods: []string{"GET", "POST"}, retries: 1},
	} {
		t.Run(name, func(t *testing.T) {
			var methods []string
			config := &rest.Config{Host: "http://127.0.0.1", Transport: testbed.RoundTripper(func(r *http.Request) (*http.Response, error) {
				if methods = append(methods, r.Method); test.fenced && r.Method != http.MethodGet {
					return nil, &informers.FencedError{Namespace: "team"}
				}
				response := httptest.NewRecorder()
				response.Header().Set("Content-Type", "application/json")
				err := json.NewEncoder(response).Encode(test.live)
				return response.Result(), err
			})}
			kube, client := kubernetes.NewForConfigOrDie(config), clientset.NewForConfigOrDie(config)
			factory := clientinformers.NewSharedInformerFactory(kube, 0)
			rollouts := rolloutinformers.NewSharedInformerFactory(client, 0).Rollouts().V1alpha1().Rollouts()
			scope, err := informers.NewScope(t.Context(), nil, namespaces.All(), informers.ScopeOptions{})
			require.NoError(t, err)
			c, err := New(scope, kube, client, &record.FakeRecorder{}, rollouts, factory.Apps().V1().ReplicaSets(), factory.Core().V1().Services())
			require.NoError(t, err)
			defer c.queue.ShutDown()
			require.NoError(t, factory.Apps().V1().ReplicaSets().Informer().GetIndexer().Add(stable))
			if test.cached != nil {
				require.NoError(t, rollouts.Informer().GetIndexer().Add(test.cached))
			}

			c.enqueue(cache.DeletedFinalStateUnknown{Obj: stable})
			require.Equal(t, 1, c.queue.Len())
			c.processNext(t.Context())
			assert.Equal(t, test.methods, methods)
			assert.Equal(t, test.retries, c.queue.NumRequeues(cache.MetaObjectToName(rollout)))
		})
	}
}

func TestAPromotionEndsOnlyThePauseThatItNames(t *testing.T) {
	rollout, _ := inMidCanary()
	rollout.Status.Step = 1
	for promotion, step := range map[v1alpha1.Promotion]int32{{Revision: 2, Step: 1}: 2, {Revision: 1, Step: 1}: 1, {Revision: 2, Step: 0}: 1} {
		rollout.Spec.Promote = &promotion
		assert.Equal(t, step, advance(rollout, nil, rollout.Status.StepStarted.Time).Step, promotion)
	}
}

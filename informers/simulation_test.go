package informers_test

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/nsinformer/nsinformer/informers"
)

// A simulation is an API server in memory, for tests on a fake clock. Like a real one, it
// authorises a watch only when that opens, and serves version "0" from a cache that lags.
type simulation struct {
	mu        sync.Mutex
	random    *rand.Rand
	version   int
	compacted int
	shelves   map[place]*shelf
	// Until lying, everything is forbidden. Until unready, /readyz fails.
	lying, unready time.Time
	opaque         bool // otherwise /readyz is forbidden
	// latency delays lists, which ignore their context meanwhile.
	latency  time.Duration
	lagging  bool
	requests int
}

type place struct{ namespace, resource string }

type shelf struct {
	history  []watch.Event
	watchers []*watch.RaceFreeFakeWatcher
	failure  error // of every request; a 403 is a true denial
}

var errForbidden = apierrors.NewForbidden(schema.GroupResource{}, "", io.EOF)

func newSimulation(seed uint64) *simulation {
	return &simulation{random: rand.New(rand.NewPCG(seed, 1)), version: 1, shelves: map[place]*shelf{}}
}

func (s *simulation) shelf(at place) *shelf {
	if s.shelves[at] == nil {
		s.shelves[at] = &shelf{}
	}
	return s.shelves[at]
}

func (s *simulation) change(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

func versionOf(obj any) int {
	version, _ := strconv.Atoi(obj.(metav1.Object).GetResourceVersion())
	return version
}

func (h *shelf) at(version int) map[string]*corev1.ConfigMap {
	objects := map[string]*corev1.ConfigMap{}
	for _, event := range h.history {
		if object := event.Object.(*corev1.ConfigMap); versionOf(object) <= version {
			if objects[object.Name] = object; event.Type == watch.Deleted {
				delete(objects, object.Name)
			}
		}
	}
	return objects
}

// truth returns the version of each object in a place, by key.
func (s *simulation) truth(at place) map[string]int {
	s.mu.Lock()
	defer s.mu.Unlock()
	versions := map[string]int{}
	for name, object := range s.shelf(at).at(s.version) {
		versions[at.namespace+"/"+name] = versionOf(object)
	}
	return versions
}

func (s *simulation) write(at place, name string, kind watch.EventType) {
	s.mu.Lock()
	defer s.mu.Unlock()
	h := s.shelf(at)
	if kind == watch.Deleted && h.at(s.version)[name] == nil {
		return
	}
	s.version++
	object := configMap(at.namespace, name, strconv.Itoa(s.version))
	object.ResourceVersion = strconv.Itoa(s.version)
	h.history = append(h.history, watch.Event{Type: kind, Object: object})
	for _, w := range h.watchers {
		w.Action(kind, object)
	}
}

func (s *simulation) fail(at place, err error) { s.change(func() { s.shelf(at).failure = err }) }

// drop ends the watches of the places that match.
func (s *simulation) drop(match func(place) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for at, h := range s.shelves {
		if match(at) {
			for _, w := range h.watchers {
				w.Stop()
			}
			h.watchers = nil
		}
	}
}

func everywhere(place) bool { return true }

func (s *simulation) refusal(at place) error {
	s.requests++
	if time.Now().Before(s.lying) {
		return errForbidden
	}
	return s.shelf(at).failure
}

func (s *simulation) list(at place, options metav1.ListOptions) (runtime.Object, error) {
	s.mu.Lock()
	version, latency, err := s.version, s.latency, s.refusal(at)
	if least, _ := strconv.Atoi(options.ResourceVersion); s.lagging && options.ResourceVersion != "" {
		version = max(version-s.random.IntN(10), least, s.compacted, 1)
	}
	list := &corev1.ConfigMapList{ListMeta: metav1.ListMeta{ResourceVersion: strconv.Itoa(version)}}
	for object := range maps.Values(s.shelf(at).at(version)) {
		list.Items = append(list.Items, *object)
	}
	s.mu.Unlock()
	time.Sleep(latency)
	return list, err
}

func (s *simulation) watch(at place, options metav1.ListOptions) (watch.Interface, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.refusal(at); err != nil {
		return nil, err
	}
	w, h := watch.NewRaceFreeFake(), s.shelf(at)
	from, _ := strconv.Atoi(options.ResourceVersion)
	if from < s.compacted {
		w.Error(&apierrors.NewResourceExpired("too old").ErrStatus)
		return w, nil
	}
	for _, event := range h.history {
		if versionOf(event.Object) > from {
			w.Action(event.Type, event.Object)
		}
	}
	h.watchers = append(slices.DeleteFunc(h.watchers, (*watch.RaceFreeFakeWatcher).IsStopped), w)
	return w, nil
}

// informer returns an informer for one of the built-in resources. All of them hold ConfigMaps here.
func (s *simulation) informer(scope *informers.Scope, resource string, options ...informers.Option) cache.SharedIndexInformer {
	return informers.NewInformer(scope, corev1.SchemeGroupVersion.WithResource(resource), func(namespace string) cache.ListerWatcher {
		at := place{namespace, resource}
		return &cache.ListWatch{
			ListWithContextFunc: func(_ context.Context, o metav1.ListOptions) (runtime.Object, error) { return s.list(at, o) },
			WatchFuncWithContext: func(_ context.Context, o metav1.ListOptions) (watch.Interface, error) {
				if o.SendInitialEvents != nil {
					return nil, apierrors.NewBadRequest("no streaming lists")
				}
				return s.watch(at, o)
			},
		}
	}, 1000*time.Hour, options...) // without a period, client-go 0.34 waits on a global channel, which stops a fake clock
}

// config serves /readyz and rules reviews, and accepts any other request.
func (s *simulation) config() *rest.Config {
	return &rest.Config{Host: "http://simulation.invalid", Transport: s, QPS: -1}
}

var simulated = []string{"configmaps", "secrets", "pods"}

func (s *simulation) RoundTrip(r *http.Request) (*http.Response, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	response := respond(http.StatusOK)
	switch {
	case r.URL.Path == "/readyz" && time.Now().Before(s.unready):
		response.StatusCode = http.StatusInternalServerError
	case r.URL.Path == "/readyz" && s.opaque:
		response.StatusCode = http.StatusForbidden
	case strings.HasSuffix(r.URL.Path, "/selfsubjectrulesreviews"):
		s.requests++
		var review authorizationv1.SelfSubjectRulesReview
		body, _ := io.ReadAll(r.Body)
		if _, _, err := scheme.Codecs.UniversalDeserializer().Decode(body, nil, &review); err != nil {
			return nil, err
		}
		for _, resource := range simulated {
			if !time.Now().Before(s.lying) && !apierrors.IsForbidden(s.shelf(place{review.Spec.Namespace, resource}).failure) {
				review.Status.ResourceRules = append(review.Status.ResourceRules,
					authorizationv1.ResourceRule{APIGroups: []string{""}, Resources: []string{resource}, Verbs: []string{"list", "watch"}})
			}
		}
		body, _ = json.Marshal(review)
		response.Header.Set("Content-Type", "application/json")
		response.Body = io.NopCloser(bytes.NewReader(body))
	}
	return response, nil
}

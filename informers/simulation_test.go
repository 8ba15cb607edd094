package informers_test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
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
	latency time.Duration
	lagging bool
	// webhook makes rules reviews incomplete, and blind to denials. While webhookDown, denials are errors.
	webhook, webhookDown bool
	// These count lists, watches and reviews, and the 403s among them.
	requests, forbidden int
}

type place struct{ namespace, resource string }

type shelf struct {
	history  []watch.Event
	watchers []*watch.RaceFreeFakeWatcher
	failure  error // of every request; a 403 is a true denial
	// watchFailure is the failure of watches alone.
	watchFailure error
}

var (
	errForbidden   = apierrors.NewForbidden(schema.GroupResource{}, "", io.EOF)
	errUnserved    = apierrors.NewNotFound(schema.GroupResource{}, "")
	errUnavailable = apierrors.NewServiceUnavailable("down")
)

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

func (s *simulation) write(at place, name string, kind watch.EventType, changes ...func(*corev1.ConfigMap)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	h := s.shelf(at)
	if kind == watch.Deleted && h.at(s.version)[name] == nil {
		return
	}
	s.version++
	object := configMap(at.namespace, name, strconv.Itoa(s.version))
	object.ResourceVersion, object.UID = strconv.Itoa(s.version), types.UID(strconv.Itoa(s.version))
	if before := h.at(s.version)[name]; before != nil {
		object.UID = before.UID
	}
	for _, change := range changes {
		change(object)
	}
	h.history = append(h.history, watch.Event{Type: kind, Object: object})
	for _, w := range h.watchers {
		w.Action(kind, object)
	}
}

// restore takes the storage back to an earlier version, and ends all watches.
func (s *simulation) restore(version int) {
	s.change(func() {
		s.version = version
		for _, h := range s.shelves {
			h.history = slices.DeleteFunc(h.history, func(e watch.Event) bool { return versionOf(e.Object) > version })
		}
	})
	s.drop(everywhere)
}

// object returns the present state of an object, or nil.
func (s *simulation) object(at place, name string) *corev1.ConfigMap {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.shelf(at).at(s.version)[name]
}

// count returns the requests and the 403s that a function causes.
func (s *simulation) count(during func()) (requests, forbidden int) {
	s.change(func() { s.requests, s.forbidden = 0, 0 })
	during()
	s.change(func() { requests, forbidden = s.requests, s.forbidden })
	return requests, forbidden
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
	switch {
	case !s.denies(at):
		return s.shelf(at).failure
	case s.webhookDown:
		return apierrors.NewInternalError(io.EOF)
	}
	s.forbidden++
	return errForbidden
}

func (s *simulation) denies(at place) bool {
	return time.Now().Before(s.lying) || apierrors.IsForbidden(s.shelf(at).failure)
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
	if err := cmp.Or(s.refusal(at), s.shelf(at).watchFailure); err != nil {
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

// listWatch serves one of the built-in resources. All of them hold ConfigMaps here.
func (s *simulation) listWatch(at place) cache.ListerWatcher {
	return &cache.ListWatch{
		ListWithContextFunc: func(_ context.Context, o metav1.ListOptions) (runtime.Object, error) { return s.list(at, o) },
		WatchFuncWithContext: func(_ context.Context, o metav1.ListOptions) (watch.Interface, error) {
			if o.SendInitialEvents != nil {
				return nil, apierrors.NewBadRequest("no streaming lists")
			}
			return s.watch(at, o)
		},
	}
}

// Without a resync period, client-go 0.34 waits on a global channel, which stops a fake clock.
const rareResync = 30 * time.Hour

func (s *simulation) informer(scope *informers.Scope, resource string, options ...informers.Option) cache.SharedIndexInformer {
	return informers.NewInformer(scope, corev1.SchemeGroupVersion.WithResource(resource), func(namespace string) cache.ListerWatcher {
		return s.listWatch(place{namespace, resource})
	}, rareResync, options...)
}

// config serves /readyz, reviews, and the lists and watches of a metadata client. It accepts any write.
func (s *simulation) config() *rest.Config {
	return &rest.Config{Host: "http://simulation.invalid", Transport: s, QPS: -1}
}

var simulated = []string{"configmaps", "secrets", "pods"}

// declared is a right that a controller declares. Denying the resource denies it.
var declared = []rbacv1.PolicyRule{{APIGroups: []string{""}, Resources: []string{"endpoints"}, Verbs: []string{"create"}}}

func (s *simulation) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Method == http.MethodGet && r.URL.Path != "/readyz" {
		return s.serveMetadata(r), nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case r.URL.Path == "/readyz" && time.Now().Before(s.unready):
		return respond(http.StatusInternalServerError), nil
	case r.URL.Path == "/readyz" && s.opaque:
		return respond(http.StatusForbidden), nil
	case r.URL.Path == "/readyz":
		return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader("ok"))}, nil
	case !strings.HasSuffix(r.URL.Path, "reviews"):
		return respond(http.StatusOK), nil
	}
	s.requests++
	body, _ := io.ReadAll(r.Body)
	review, _, err := scheme.Codecs.UniversalDeserializer().Decode(body, nil, nil)
	switch review := review.(type) {
	case *authorizationv1.SelfSubjectRulesReview:
		review.Status.Incomplete = s.webhook
		for _, resource := range append([]string{"endpoints"}, simulated...) {
			if s.webhook || !s.denies(place{review.Spec.Namespace, resource}) {
				review.Status.ResourceRules = append(review.Status.ResourceRules,
					authorizationv1.ResourceRule{APIGroups: []string{""}, Resources: []string{resource}, Verbs: []string{"*"}})
			}
		}
	case *authorizationv1.SelfSubjectAccessReview:
		asked := review.Spec.ResourceAttributes
		if review.Status.Allowed = !s.denies(place{asked.Namespace, asked.Resource}); !review.Status.Allowed && s.webhookDown {
			review.Status.EvaluationError = "the webhook is down"
		}
	}
	return respondJSON(http.StatusOK, review), err
}

func respondJSON[T any](code int, content T) *http.Response {
	body, _ := json.Marshal(content)
	return &http.Response{StatusCode: code, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(bytes.NewReader(body))}
}

// serveMetadata serves what OnDemand asks for, in one namespace.
func (s *simulation) serveMetadata(r *http.Request) *http.Response {
	at, query := place{path.Base(path.Dir(r.URL.Path)), path.Base(r.URL.Path)}, r.URL.Query()
	options := metav1.ListOptions{ResourceVersion: query.Get("resourceVersion")}
	kind := func(kind string) metav1.TypeMeta { return metav1.TypeMeta{APIVersion: "meta.k8s.io/v1", Kind: kind} }
	fail := func(err error) *http.Response {
		status := err.(apierrors.APIStatus).Status()
		status.APIVersion, status.Kind = "v1", "Status"
		return respondJSON(int(status.Code), status)
	}
	if !query.Has("watch") {
		found, err := s.list(at, options)
		if err != nil {
			return fail(err)
		}
		list := metav1.PartialObjectMetadataList{TypeMeta: kind("PartialObjectMetadataList"), ListMeta: found.(*corev1.ConfigMapList).ListMeta}
		for _, item := range found.(*corev1.ConfigMapList).Items {
			list.Items = append(list.Items, metav1.PartialObjectMetadata{ObjectMeta: item.ObjectMeta})
		}
		return respondJSON(http.StatusOK, list)
	}
	w, err := s.watch(at, options)
	if err != nil {
		return fail(err)
	}
	response := respondJSON(http.StatusOK, "")
	reader, writer := io.Pipe()
	response.Body = closeHook{reader, w.Stop}
	go func() {
		defer writer.Close()
		for event := range w.ResultChan() {
			object, ok := event.Object.(*corev1.ConfigMap)
			if !ok {
				return
			}
			raw, _ := json.Marshal(metav1.PartialObjectMetadata{TypeMeta: kind("PartialObjectMetadata"), ObjectMeta: object.ObjectMeta})
			_ = json.NewEncoder(writer).Encode(metav1.WatchEvent{Type: string(event.Type), Object: runtime.RawExtension{Raw: raw}})
		}
	}()
	return response
}

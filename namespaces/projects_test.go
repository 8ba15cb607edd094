package namespaces_test

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	"github.com/nsinformer/nsinformer/internal/dev/testbed"
	"github.com/nsinformer/nsinformer/namespaces"
)

// An openShift stands in for openshift-apiserver, as a user with no cluster-wide right sees it:
//
//   - A list of Projects has no resource version, and applies a label selector.
//   - A watch starts with the existing Projects if its version is "0", and at the present for any other.
//   - A watch applies its selector to each event's object, so it says nothing when a label is lost.
//   - A lost right and a deletion are the same event, whose object has only a name.
type openShift struct {
	mu      sync.Mutex
	version int
	visible map[string]metav1.ObjectMeta
	watches []*projectWatch
	onWatch func() // runs once, just before the next watch opens
}

type projectWatch struct {
	selector labels.Selector
	events   chan metav1.WatchEvent
	end      context.CancelFunc
}

func newOpenShift() *openShift { return &openShift{visible: map[string]metav1.ObjectMeta{}} }

func (o *openShift) config() *rest.Config {
	return &rest.Config{Host: "http://127.0.0.1", Transport: testbed.RoundTripper(o.serve)}
}

func (o *openShift) show(name, label string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	event := watch.Added
	if _, known := o.visible[name]; known {
		event = watch.Modified
	}
	o.version++
	o.visible[name] = metav1.ObjectMeta{Name: name, ResourceVersion: strconv.Itoa(o.version), Labels: map[string]string{"onboarded": label}}
	for _, w := range o.watches {
		w.emit(event, o.visible[name])
	}
}

func (o *openShift) hide(name string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	delete(o.visible, name)
	for _, w := range o.watches {
		w.emit(watch.Deleted, metav1.ObjectMeta{Name: name})
	}
}

// reconnect ends the watches, and runs change after any list that precedes the next.
func (o *openShift) reconnect(change func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, w := range o.watches {
		w.end()
	}
	o.watches, o.onWatch = nil, change
}

func partial(project metav1.ObjectMeta) metav1.PartialObjectMetadata {
	return metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "meta.k8s.io/v1", Kind: "PartialObjectMetadata"}, ObjectMeta: project}
}

func (w *projectWatch) emit(kind watch.EventType, project metav1.ObjectMeta) {
	if w.selector.Matches(labels.Set(project.Labels)) {
		object, event := partial(project), metav1.WatchEvent{Type: string(kind)}
		event.Object.Object = &object
		w.events <- event
	}
}

func (o *openShift) serve(r *http.Request) (*http.Response, error) {
	if r.URL.Path != "/apis/project.openshift.io/v1/projects" {
		return newFakeServer(only("namespaces", http.StatusForbidden)).serve(r)
	}
	selector, err := labels.Parse(r.URL.Query().Get("labelSelector"))
	if err != nil {
		return nil, err
	}
	if isWatch(r) {
		return respond(http.StatusOK, o.watch(r, selector)), nil
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	list := metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "meta.k8s.io/v1", Kind: "PartialObjectMetadataList"}}
	for _, project := range o.visible {
		if selector.Matches(labels.Set(project.Labels)) {
			list.Items = append(list.Items, partial(project))
		}
	}
	text, err := json.Marshal(list)
	return respond(http.StatusOK, strings.NewReader(string(text))), err
}

func (o *openShift) watch(r *http.Request, selector labels.Selector) io.Reader {
	o.mu.Lock()
	change := o.onWatch
	o.onWatch = nil
	o.mu.Unlock()
	if change != nil {
		change()
	}

	o.mu.Lock()
	defer o.mu.Unlock()
	ctx, end := context.WithCancel(r.Context())
	w := &projectWatch{selector, make(chan metav1.WatchEvent, 100), end}
	o.watches = append(o.watches, w)
	if r.URL.Query().Get("resourceVersion") == "0" {
		for _, project := range o.visible {
			w.emit(watch.Added, project)
		}
	}
	body, writer := io.Pipe()
	context.AfterFunc(ctx, func() { _ = writer.Close() })
	go func() {
		for {
			select {
			case event := <-w.events:
				if json.NewEncoder(writer).Encode(event) != nil {
					return
				}
			case <-ctx.Done():
				return
			}
		}
	}()
	return body
}

func TestDiscoverProjects(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster, filter := newOpenShift(), onboarded("yes")
		filter.Pattern = parse(t, "team-*")
		for _, name := range []string{"team-a", "team-b", "team-c", "other"} {
			cluster.show(name, "yes")
		}
		cluster.show("team-d", "no")
		c := consume(t, namespaces.Discover(cluster.config(), filter, namespaces.WithProjects()))
		assert.Equal(t, []string{"team-a", "team-b", "team-c"}, c.after(time.Minute).first)

		cluster.show("team-a", "no")
		cluster.hide("team-b")
		cluster.show("team-d", "yes")
		assert.Equal(t, []string{"team-c", "team-d"}, c.after(0).names)

		cluster.reconnect(func() {
			cluster.hide("team-c")
			cluster.show("team-e", "yes")
		})
		assert.Equal(t, []string{"team-d", "team-e"}, c.after(time.Minute).names)
		assert.Equal(t, []string{"team-d", "team-e"}, c.view().touched)
		assert.Empty(t, c.view().deleted, "a lost right looks the same")
		assert.NoError(t, c.view().problems)
	})
}

func TestProjectsFlag(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "globs", "team-*")
	write(t, "names", "team-a team-b")
	for line, want := range map[string]string{
		"--namespaces=*":                     "other team-a team-b",
		"--namespace-selector=onboarded=yes": "other team-a",
		"--namespaces=team-{a,b} --namespace-selector=onboarded=yes": "team-a",
		"--namespaces=a --extra-namespaces=o*":                       "a other",
		"--namespaces-file=globs":                                    "team-a team-b",
		"--namespaces-file=names --namespace-selector=onboarded=yes": "team-a",
	} {
		synctest.Test(t, func(t *testing.T) {
			cluster := newOpenShift()
			cluster.show("team-a", "yes")
			cluster.show("team-b", "no")
			cluster.show("other", "yes")
			source, err := fromFlags(t, cluster.config(), line+" --openshift-projects")
			require.NoError(t, err, line)
			assert.Equal(t, want, strings.Join(consume(t, source).after(time.Minute).names, " "), line)
		})
	}
}

func TestProjectsCannotExclude(t *testing.T) {
	projects := namespaces.Discover(newOpenShift().config(), onboarded("closed"), namespaces.WithProjects())
	assert.ErrorContains(t, namespaces.Except(namespaces.Static("a"), namespaces.Union(projects)).Validate(), "negated selector")
	assert.NoError(t, namespaces.Except(projects, namespaces.Static("a")).Validate())
}

func TestProjectsOnPlainKubernetes(t *testing.T) {
	t.Parallel()
	user := testbed.NewUser(t, testbed.Shared(t), candidateRule)
	c := consume(t, namespaces.Discover(user.Config(), onboarded("yes"), namespaces.WithProjects()))
	c.awaitProblem("only OpenShift serves")
	assert.False(t, c.view().answered)
}

package namespaces

import (
	"context"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/nsinformer/nsinformer/internal/listwatch"
	"github.com/nsinformer/nsinformer/internal/mailbox"
)

const discoveryRemedy = `grant {apiGroups: [""], resources: [namespaces], verbs: [list, watch]} through a ClusterRoleBinding, ` +
	`or list the candidates by name in a flag, a file or a ConfigMap, which a pattern or a label selector can filter with no cluster-wide right, ` +
	`or on OpenShift use --openshift-projects`

// Discover wants the cluster's namespaces that pass the filter. It follows their metadata, which takes
// list and watch on namespaces, cluster-wide. Without that right it reports a problem that gives the
// rule, and does not answer. On OpenShift, [WithProjects] needs no such right.
//
// A pattern that includes only plain names, such as "a,team-{b,c}", leaves nothing to
// discover. Discover is then [Select] over those names, and needs only what that does.
func Discover(config *rest.Config, filter Filter, options ...DiscoveryOption) Source {
	filter, err := filter.checked()
	if err != nil {
		return invalid{err}
	}
	resource, projects := corev1.SchemeGroupVersion.WithResource("namespaces"), asksForProjects(options)
	if projects {
		resource = projectsResource
	}
	if names, known := filter.Pattern.names(); known && (!projects || filter.Selector == nil) {
		return Select(config, names, filter)
	}
	client, pacer, err := newPacedClient(config, "finding "+filter.describe(), metadata.NewForConfig)
	if err != nil {
		return invalid{err}
	}
	return discovery{client.Resource(resource), pacer, filter, projects}
}

type discovery struct {
	client   metadata.ResourceInterface
	pacer    *listwatch.Pacer
	filter   Filter
	projects bool // client reads OpenShift's Projects, and not Namespaces
}

func (discovery) Validate() error { return nil }

func (d discovery) Watch(ctx context.Context, report func(Change)) {
	w := &discoveryWatch{
		discovery: d, checkDue: make(chan struct{}, 1), deletionSeen: make(chan struct{}, 1),
		out: newReporter(report), match: newMatchCheck(d.filter), versions: map[string]string{},
		departed: sets.New[string](), checking: sets.New[string](),
	}
	sink := &observerSink{observer: w}
	if d.projects {
		observe(ctx, d.pacer, projectSource(d.client, sink), sink)
		return
	}
	var checks sync.WaitGroup
	defer checks.Wait()
	checks.Go(func() { w.checkDeletions(ctx) })
	// The server applies the selector. Its watch reports a Namespace that stops matching as deleted.
	var selector string
	if d.filter.Selector != nil {
		selector = d.filter.Selector.String()
		checks.Go(func() { w.watchForRecreations(ctx) })
	}
	observe(ctx, d.pacer, listwatch.Selected(d.client, selector, ""), sink)
}

type discoveryWatch struct {
	discovery
	checkDue     chan struct{} // signalled when departed has gained a name
	deletionSeen chan struct{} // signalled when a check has found a deletion

	mu       sync.Mutex // guards the rest, and is held while reporting
	out      *reporter
	match    matchCheck
	versions map[string]string // of each Namespace that has the labels
	departed sets.Set[string]  // names that the server no longer lists, and that may have been deleted
	checking sets.Set[string]  // names that have been in departed ever since the last check began
	retrying bool              // the last check failed, so a removal does not wait for the next
}

func (w *discoveryWatch) listed(objects []runtime.Object) {
	w.mu.Lock()
	defer w.mu.Unlock()
	missing := sets.KeySet(w.versions)
	for _, object := range objects {
		if namespace, ok := object.(metav1.Object); ok {
			missing.Delete(namespace.GetName())
			w.see(namespace)
		}
	}
	for name := range missing {
		w.forget(name, true)
	}
	w.flush()
}

func (w *discoveryWatch) changed(object runtime.Object, deleted bool) {
	namespace, ok := object.(metav1.Object)
	if !ok {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if deleted {
		// A Namespace is always Terminating before it is deleted, so any other has only lost its labels.
		w.forget(namespace.GetName(), w.filter.Selector == nil || namespace.GetDeletionTimestamp() != nil)
	} else {
		w.see(namespace)
	}
	w.flush()
}

func (w *discoveryWatch) setStatus(err error) {
	if w.projects {
		err = explainProjectsFailure(err)
	} else {
		err = explainDenial(err, discoveryRemedy)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.out.setProblem(self, w.filter.describe(), err)
	w.out.flush(false)
}

func (w *discoveryWatch) flush() {
	w.match.update(w.out, true)
	w.out.flush(true)
}

// see takes a Namespace that exists.
func (w *discoveryWatch) see(namespace metav1.Object) {
	name, subject := namespace.GetName(), namespaceSubject(namespace.GetName())
	w.out.markExisting(name)
	if w.filter.Selector != nil && !w.filter.Selector.Matches(labels.Set(namespace.GetLabels())) {
		w.forget(name, false)
		return
	}
	if version, seen := w.versions[name]; seen && version == namespace.GetResourceVersion() {
		return
	}
	w.versions[name] = namespace.GetResourceVersion()
	w.departed.Delete(name)
	w.checking.Delete(name)
	w.out.markTouched(name)
	// A name that has matched is not tried again, so a slow regex cannot drop it.
	if w.filter.Pattern == nil || w.out.wanted.Has(name) {
		w.out.setWanted(name, true)
		return
	}
	matched, err := w.filter.Pattern.match(name)
	w.out.setWanted(name, matched)
	w.out.setProblem(self, subject, err)
}

// forget takes a name that is no longer listed with the labels. One that may have been deleted
// stays wanted until that is checked, so that the consumer hears of both in one Change.
func (w *discoveryWatch) forget(name string, maybeDeleted bool) {
	delete(w.versions, name)
	w.out.setProblem(self, namespaceSubject(name), nil)
	// A Project also vanishes when the controller loses its rights there, and nothing tells that from a deletion.
	if maybeDeleted && !w.projects && w.out.wanted.Has(name) {
		w.departed.Insert(name)
		mailbox.Signal(w.checkDue)
	}
	if !w.departed.Has(name) || w.retrying {
		w.out.setWanted(name, false)
	}
}

package namespaces

import (
	"context"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
)

const discoveryRemedy = `grant {apiGroups: [""], resources: [namespaces], verbs: [list, watch]} through a ClusterRoleBinding, ` +
	`or list the candidates by name in a flag, a file or a ConfigMap, which a pattern or a label selector can filter with no cluster-wide right`

// Discover wants the cluster's namespaces that pass the filter. It follows them with one
// metadata-only watch, which takes list and watch on namespaces, cluster-wide. Without that
// right it reports a problem that gives the rule, and does not answer.
//
// A pattern that includes only plain names, such as "a,team-{b,c}", leaves nothing to
// discover. Discover is then [Select] over those names, and needs only what that does.
func Discover(config *rest.Config, filter Filter) Source {
	filter, err := filter.checked()
	if err != nil {
		return invalid{err}
	}
	if names, known := filter.Pattern.names(); known {
		return Select(config, names, filter)
	}
	client, err := newClient(config, "finding "+filter.describe(), metadata.NewForConfig)
	if err != nil {
		return invalid{err}
	}
	return discovery{client.Resource(corev1.SchemeGroupVersion.WithResource("namespaces")), filter}
}

type discovery struct {
	client metadata.ResourceInterface
	filter Filter
}

func (discovery) Validate() error { return nil }

func (d discovery) Watch(ctx context.Context, report func(Change)) {
	w := &discoveryWatch{discovery: d, excluding: excluding(ctx), ledger: newLedger(report), match: newMatchCheck(ctx, d.filter), versions: map[string]string{}}
	if d.filter.Selector != nil {
		w.selector = d.filter.Selector.String()
	}
	w.departed, w.checking, w.checkDue = sets.New[string](), sets.New[string](), make(chan struct{}, 1)
	var checks sync.WaitGroup
	defer checks.Wait()
	checks.Go(func() { w.checkDeletions(ctx) })
	feed{timeout: listTimeout, read: w.list, watch: w.watch, event: w.event, status: w.status}.run(ctx)
}

type discoveryWatch struct {
	discovery
	selector  string        // applied by the server, which reports an unlabelled namespace as deleted
	excluding bool          // so a name that cannot be judged is wanted, which leaves it out
	checkDue  chan struct{} // holds a token when departed has gained a name

	mu       sync.Mutex       // guards the rest, and is held while reporting
	departed sets.Set[string] // names that the server no longer lists, and that may have been deleted
	checking sets.Set[string] // names that have been in departed ever since the check under way began
	retrying bool             // the last check failed, so a removal does not wait for the next
	ledger   *ledger
	match    matchCheck
	versions map[string]string // of each namespace that has the labels
}

func (w *discoveryWatch) list(ctx context.Context) (string, error) {
	list, err := w.client.List(ctx, metav1.ListOptions{LabelSelector: w.selector})
	if err != nil {
		return "", err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	gone := sets.KeySet(w.versions)
	for i := range list.Items {
		gone.Delete(list.Items[i].Name)
		w.see(&list.Items[i])
	}
	for name := range gone {
		w.forget(name, true)
	}
	w.flush()
	return list.ResourceVersion, nil
}

func (w *discoveryWatch) watch(ctx context.Context, version string) (watch.Interface, error) {
	return w.client.Watch(ctx, metav1.ListOptions{LabelSelector: w.selector, ResourceVersion: version, AllowWatchBookmarks: true})
}

func (w *discoveryWatch) event(object runtime.Object, deleted bool) {
	namespace, ok := object.(metav1.Object)
	if !ok {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if deleted {
		// A Namespace is always Terminating before it is deleted. Any other has lost its labels.
		w.forget(namespace.GetName(), w.selector == "" || namespace.GetDeletionTimestamp() != nil)
	} else {
		w.see(namespace)
	}
	w.flush()
}

func (w *discoveryWatch) flush() {
	w.match.update(w.ledger, true)
	w.ledger.flush(true)
}

func (w *discoveryWatch) status(err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.ledger.problem(w.filter.describe(), explainDenial(err, discoveryRemedy))
	w.ledger.flush(false)
}

func (w *discoveryWatch) see(namespace metav1.Object) {
	name := namespace.GetName()
	if version, seen := w.versions[name]; seen && version == namespace.GetResourceVersion() {
		return
	}
	w.versions[name] = namespace.GetResourceVersion()
	w.departed.Delete(name)
	w.checking.Delete(name)
	w.ledger.touch(name)
	// A name that has matched is not tried again, so a slow regex cannot drop it.
	if w.filter.Pattern == nil || w.ledger.wanted.Has(name) && !w.ledger.stands(namespaceSubject(name)) {
		w.ledger.want(name, true)
		return
	}
	matched, err := w.filter.Pattern.match(name)
	w.ledger.want(name, matched || err != nil && w.excluding)
	w.ledger.problem(namespaceSubject(name), err)
}

// forget takes a name that the server no longer lists. One that may have been deleted stays
// wanted until that is checked, so that the consumer hears of both in one Change.
func (w *discoveryWatch) forget(name string, maybeDeleted bool) {
	delete(w.versions, name)
	w.ledger.problem(namespaceSubject(name), nil)
	if maybeDeleted && w.ledger.wanted.Has(name) {
		w.departed.Insert(name)
		signal(w.checkDue)
	}
	if !w.departed.Has(name) || w.retrying {
		w.ledger.want(name, false)
	}
}

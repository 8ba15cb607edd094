package namespaces

import (
	"context"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/nsinformer/nsinformer/internal/listwatch"
	"github.com/nsinformer/nsinformer/internal/mailbox"
)

// DeletionLasts is how long a consumer may take a name in [Change.Deleted] for deleted. A source looks out for
// the Namespace's re-creation for that long. It outlasts the longest back-off of client-go's default workqueue.
const DeletionLasts = time.Hour

// watchForRecreations runs until ctx ends. The selector hides a Namespace that is created again
// without the labels, so a second watch follows all Namespaces while the last deletion lasts.
func (w *discoveryWatch) watchForRecreations(ctx context.Context) {
	for mailbox.AwaitSignal(ctx, w.deletionSeen) {
		watchCtx, stop := context.WithCancel(ctx)
		var watching sync.WaitGroup
		watching.Go(func() {
			observe(watchCtx, w.pacer, listwatch.Selected(w.client, "", ""), &observerSink{observer: recreationWatch{w}})
		})
		for again := true; again; {
			lasting, cancel := context.WithTimeout(ctx, DeletionLasts)
			again = mailbox.AwaitSignal(lasting, w.deletionSeen)
			cancel()
		}
		stop()
		watching.Wait()
	}
}

// A recreationWatch observes all Namespaces, whatever their labels.
type recreationWatch struct{ discovery *discoveryWatch }

func (r recreationWatch) listed(objects []runtime.Object) {
	w := r.discovery
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, object := range objects {
		// This watch may lag behind the other, so a Terminating Namespace can be the one whose deletion was reported.
		namespace, ok := object.(metav1.Object)
		if !ok || namespace.GetDeletionTimestamp() != nil {
			continue
		}
		name := namespace.GetName()
		if w.out.markExisting(name); w.checking.Has(name) {
			w.checking.Delete(name) // the check under way may have come too early to find it
			mailbox.Signal(w.checkDue)
		}
	}
	w.out.flush(false)
}

func (r recreationWatch) changed(object runtime.Object, deleted bool) {
	if !deleted {
		r.listed([]runtime.Object{object})
	}
}

// setStatus does nothing: the other watch needs the same rights on the same server, and reports the same failures.
func (recreationWatch) setStatus(error) {}

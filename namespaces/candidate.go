package namespaces

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
	authorizationv1client "k8s.io/client-go/kubernetes/typed/authorization/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"

	"github.com/nsinformer/nsinformer/internal/listwatch"
)

const (
	// candidateDeadline is how long a candidate may fail before the answer goes without it.
	candidateDeadline = 30 * time.Second
	getTimeout        = candidateDeadline / 2

	candidateRemedy = `if the namespace exists, grant {apiGroups: [""], resources: [namespaces], verbs: [get, watch]} through a RoleBinding in it`
)

type candidateClients struct {
	core    rest.Interface
	reviews authorizationv1client.SelfSubjectAccessReviewInterface
}

func newCandidateClients(config *rest.Config) (candidateClients, error) {
	core, err := corev1client.NewForConfig(config)
	if err != nil {
		return candidateClients{}, err
	}
	authorization, err := authorizationv1client.NewForConfig(config)
	if err != nil {
		return candidateClients{}, err
	}
	return candidateClients{core.RESTClient(), authorization.SelfSubjectAccessReviews()}, nil
}

// A candidateReader keeps a candidate up to date with the requests that a RoleBinding
// can authorise. It is both the source and the sink of a [listwatch.Loop].
type candidateReader struct {
	*candidate
	ctx context.Context

	// The loop's attempts run in goroutines of their own, and write these three.
	firstGet     atomic.Pointer[time.Time] // when that began
	serverWorked atomic.Bool               // another candidate worked when the latest get began, so a failure is this one's own
	watchIsNew   atomic.Bool               // the open watch has delivered nothing yet

	denial denial // zero unless a denial is confirmed
}

// run reads until the context ends.
func (r *candidateReader) run() {
	for loop := r.newLoop(); ; {
		err := loop.Run(r.ctx)
		if err == nil {
			return
		}
		verb := deniedVerb(err)
		if r.denial.verb == verb {
			r.watch.grants.deniedAgain()
		} else {
			r.denial = denial{namespace: r.name, verb: verb, since: time.Now()}
		}
		if verb == "get" {
			r.denied()
		} else {
			loop = r.newLoop() // the old one would take a first 403 for the get as confirmed
		}
		r.awaitGrant()
	}
}

// awaitGrant returns when a real request is worth making. Meanwhile it polls a Namespace that it may get but not watch.
func (r *candidateReader) awaitGrant() {
	grants := r.watch.grants
	for grants.awaitTurn(r.ctx, &r.denial, r.touched) && grants.stillDenied(r.ctx, &r.denial) {
		if r.denial.verb == "watch" {
			namespace, err := r.get(r.ctx)
			if err != nil {
				return
			}
			r.take(namespace)
		}
	}
}

// deniedVerb returns the verb that a loop's error is about. The loop's list is a get here.
func deniedVerb(err error) string {
	if failed := (*listwatch.Error)(nil); errors.As(err, &failed) && failed.Verb == "watch" {
		return "watch"
	}
	return "get"
}

func (r *candidateReader) newLoop() *listwatch.Loop {
	return &listwatch.Loop{
		Retrier: listwatch.Retrier{Pacer: r.watch.pacer, Kind: &r.watch.kind, Failed: r.failed},
		Source:  r,
		Sink:    r,
		Current: func() {
			r.denial = denial{}
			r.setStatus(nil, true)
		},
	}
}

func (r *candidateReader) failed(failure listwatch.Failure) {
	polled := failure.Verdict != listwatch.NoVerdict && deniedVerb(failure.Err) == "watch"
	r.setStatus(explainDenial(failure.Err, candidateRemedy), polled)
	if r.serverWorked.Load() && time.Since(*r.firstGet.Load()) >= candidateDeadline {
		r.giveUpWaiting()
	}
}

// ListWithContext gets the Namespace, as a list of one or none.
func (r *candidateReader) ListWithContext(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
	r.firstGet.CompareAndSwap(nil, ptr.To(time.Now()))
	r.serverWorked.Store(r.watch.serverWorks())
	namespace, err := r.get(ctx)
	if err != nil || namespace == nil {
		return &corev1.NamespaceList{}, err
	}
	return &corev1.NamespaceList{Items: []corev1.Namespace{*namespace}}, nil
}

// WatchWithContext uses the older path, as a RoleBinding authorises no other. A get gives no version
// that a watch could resume from, so each watch starts with the present state: an Added event, or none.
func (r *candidateReader) WatchWithContext(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	r.watchIsNew.Store(true)
	options.ResourceVersion = ""
	return r.watch.clients.core.Get().AbsPath("/api/v1/watch/namespaces", r.name).
		SpecificallyVersionedParams(&options, scheme.ParameterCodec, corev1.SchemeGroupVersion).MaxRetries(0).Watch(ctx)
}

// Replace implements [listwatch.Sink].
func (r *candidateReader) Replace(objects []runtime.Object, _ string) error {
	var namespace *corev1.Namespace
	if len(objects) > 0 {
		namespace = objects[0].(*corev1.Namespace)
	}
	r.take(namespace)
	return nil
}

// Apply implements [listwatch.Sink].
func (r *candidateReader) Apply(event watch.Event, _ string) {
	first := r.watchIsNew.Swap(false)
	namespace, isNamespace := event.Object.(*corev1.Namespace)
	switch {
	case event.Type == watch.Deleted:
		r.checkDeletion()
	case event.Type == watch.Bookmark:
		if first && r.exists() { // no Added event came, so the Namespace went before the watch opened
			r.checkDeletion()
		}
	case isNamespace:
		r.found(namespace)
	}
}

// checkDeletion follows a watch's word that the Namespace is gone. That may be old, and the Namespace
// created again since. A RoleBinding goes with its namespace, so here a 403 bears the deletion out.
func (r *candidateReader) checkDeletion() {
	ctx, cancel := context.WithTimeout(r.ctx, deletionCheckTimeout)
	defer cancel()
	if namespace, err := r.get(ctx); err == nil {
		r.take(namespace)
	} else {
		r.foundMissing(apierrors.IsForbidden(err))
	}
}

// take takes the result of a successful get.
func (r *candidateReader) take(namespace *corev1.Namespace) {
	if namespace == nil {
		r.foundMissing(true)
	} else {
		r.found(namespace)
	}
}

// get returns nil, and no error, for a Namespace that does not exist.
func (r *candidateReader) get(ctx context.Context) (*corev1.Namespace, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, getTimeout, listwatch.ErrNoAnswer)
	defer cancel()
	namespace := &corev1.Namespace{}
	err := r.watch.clients.core.Get().Resource("namespaces").Name(r.name).MaxRetries(0).Do(ctx).Into(namespace)
	if saysNotFound(err, r.name) {
		return nil, nil
	}
	return namespace, err
}

// saysNotFound tells the API server's 404 for a Namespace from that of a proxy, which says nothing about it.
func saysNotFound(err error, name string) bool {
	var status *apierrors.StatusError
	return errors.As(err, &status) && apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err) &&
		status.ErrStatus.Details != nil && status.ErrStatus.Details.Name == name
}

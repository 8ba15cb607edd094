package namespaces

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	"github.com/nsinformer/nsinformer/internal/pace"
	"github.com/nsinformer/nsinformer/internal/readyz"
)

const (
	// patience is how long a candidate may fail before the first answer goes without it.
	patience = 30 * time.Second
	// startHold is how long a slow start keeps others waiting.
	startHold = time.Second
	// retryHold is the cost of one request in a retry that fails.
	retryHold = time.Second / 5

	candidateRemedy = `if the namespace exists, grant {apiGroups: [""], resources: [namespaces], verbs: [get, watch]} through a RoleBinding in it`
)

// A candidateReader follows Namespace objects one by one, on a budget that they share.
type candidateReader struct {
	client rest.Interface
	server *readyz.Reader
	starts pace.Turnstile
	// A retry that fails keeps its place for as long as it may. One that succeeds
	// leaves at once, so recovery from an outage is not slowed to that rate.
	retries pace.Turnstile
}

func newCandidateReader(client rest.Interface) candidateReader {
	return candidateReader{
		client:  client,
		server:  readyz.New(client),
		starts:  make(pace.Turnstile, 16),
		retries: make(pace.Turnstile, 1),
	}
}

// follow keeps a candidate up to date until ctx ends.
func (r candidateReader) follow(ctx context.Context, c *candidate) {
	var (
		failingSince time.Time // zero unless every read since has failed
		othersAnswer bool      // was so before this round, so that a failure is the candidate's own
		suspicion    pace.Suspicion
		decisive     bool // a denial in this round confirms the suspicion
		confirmed    bool // it has been, and every read since has been denied
	)
	for queue, hold := r.starts, startHold; ; {
		leave, ok := queue.Enter(ctx, hold)
		if !ok {
			return
		}
		started := time.Now()
		read, err := r.round(ctx, c, leave)
		ended := time.Now()
		if queue == r.starts {
			leave()
		}
		switch {
		case read:
			failingSince = time.Time{}
		case failingSince.IsZero():
			failingSince = started
		case othersAnswer && ended.Sub(failingSince) >= patience:
			c.overdue()
		}
		denied := !read && apierrors.IsForbidden(err)
		suspicion.Observe(denied)
		if denied && decisive {
			c.verdict(nil, false)
		}
		confirmed = denied && (decisive || confirmed)

		if !pace.Sleep(ctx, wait.Jitter(retryPause, 0.5)) {
			return
		}
		decisive = !confirmed && suspicion.Decisive(ctx, r.server, retryPause)
		awaited, othersWatched := c.holdsUpOthers()
		othersAnswer = awaited && (othersWatched || r.server.After(ctx, ended).Up())
		switch {
		case err == nil, decisive: // the first answer waits for confirmations, so they skip the retries
			queue, hold = r.starts, startHold
		case read:
			queue, hold = r.retries, 2*retryHold
		default:
			queue, hold = r.retries, retryHold
		}
	}
}

// round reads and then watches a namespace. It calls opened when the watch is open.
func (r candidateReader) round(ctx context.Context, c *candidate, opened func()) (read bool, err error) {
	err = feed{
		timeout: patience / 2,
		read: func(ctx context.Context) (string, error) {
			namespace, err := r.get(ctx, c.name)
			if read = err == nil; read {
				c.verdict(namespace, namespace == nil)
			}
			return "", err
		},
		// Only this older path is authorised by a RoleBinding. With no version, it starts with the present state.
		watch: func(ctx context.Context, _ string) (watch.Interface, error) {
			return r.client.Get().AbsPath("/api/v1/watch/namespaces", c.name).MaxRetries(0).Watch(ctx)
		},
		event: func(object runtime.Object, deleted bool) {
			if deleted {
				c.verdict(nil, r.stillDeleted(ctx, c.name))
			} else if namespace, ok := object.(*corev1.Namespace); ok {
				c.verdict(namespace, false)
			}
		},
		status: func(err error) {
			if err == nil {
				opened()
			}
			c.status(explainDenial(err, candidateRemedy))
		},
	}.round(ctx)
	return read, err
}

// stillDeleted reports whether a Namespace whose deletion a watch has delivered has not been
// created again, as the event may be old. The RoleBinding goes with its namespace, so a 403 is to be expected.
func (r candidateReader) stillDeleted(ctx context.Context, name string) bool {
	ctx, cancel := context.WithTimeout(ctx, deletionCheckTimeout)
	defer cancel()
	namespace, err := r.get(ctx, name)
	return namespace == nil || apierrors.IsForbidden(err)
}

// get returns nil for a namespace that does not exist.
func (r candidateReader) get(ctx context.Context, name string) (*corev1.Namespace, error) {
	namespace := &corev1.Namespace{}
	err := r.client.Get().Resource("namespaces").Name(name).MaxRetries(0).Do(ctx).Into(namespace)
	if saysNotFound(err, name) {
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

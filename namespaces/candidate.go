package namespaces

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
)

const (
	// patience is how long a candidate may fail before the first answer goes without it,
	// and how long a denial must last where /readyz cannot be read.
	patience = 30 * time.Second

	candidateRemedy = `if the namespace exists, grant {apiGroups: [""], resources: [namespaces], verbs: [get, watch]} through a RoleBinding in it`
)

// A candidateReader follows Namespace objects one by one, on a budget that they share.
type candidateReader struct {
	client    rest.Interface
	readiness *readiness
	starts    turnstile
	// A retry that fails keeps its place, which allows five a second. One that succeeds
	// leaves at once, so recovery from an outage is not slowed to that rate.
	retries turnstile
}

func newCandidateReader(client rest.Interface) candidateReader {
	return candidateReader{
		client:    client,
		readiness: &readiness{client: client, lock: make(chan struct{}, 1)},
		starts:    newTurnstile(16, time.Second),
		retries:   newTurnstile(1, time.Second/5),
	}
}

// follow keeps a candidate up to date until ctx ends.
func (r candidateReader) follow(ctx context.Context, c *candidate) {
	var (
		failingSince time.Time // zero unless every read since has failed
		denial       denial
	)
	for queue := r.starts; ; {
		leave, ok := queue.enter(ctx)
		if !ok {
			return
		}
		started := time.Now()
		read, err := r.round(ctx, c, leave)
		ended := time.Now()
		if queue == r.starts {
			leave()
		} else if read && err != nil {
			r.retries.enter(ctx) // pays for the round's second request
		}
		if read {
			failingSince = time.Time{}
		} else if failingSince.IsZero() {
			failingSince = started
		}
		if denial.observe(!read && apierrors.IsForbidden(err), ended) {
			c.verdict(nil)
		}

		if !sleep(ctx, wait.Jitter(retryPause, 0.5)) {
			return
		}
		if denial.inDoubt() {
			denial.weigh(r.readiness.since(ctx, ended), ended)
		}
		if !read && ended.Sub(failingSince) >= patience && c.holdsUpAnswer() {
			c.overdue(r.readiness.since(ctx, ended) != serverUnready)
		}
		// The first answer waits for confirmations, so they do not queue behind retries.
		if queue = r.retries; err == nil || denial.nextCounts {
			queue = r.starts
		}
	}
}

// round reads and then watches a namespace. It calls opened when the watch is open.
func (r candidateReader) round(ctx context.Context, c *candidate, opened func()) (read bool, err error) {
	err = feed{
		read: func(ctx context.Context) (string, error) {
			namespace, err := r.get(ctx, c.name)
			if read = err == nil; read {
				c.verdict(namespace)
			}
			return "", err
		},
		// Only this older path is authorised by a RoleBinding. With no version, it starts with the present state.
		watch: func(ctx context.Context, _ string) (watch.Interface, error) {
			return r.client.Get().AbsPath("/api/v1/watch/namespaces", c.name).MaxRetries(0).Watch(ctx)
		},
		event: func(object runtime.Object, deleted bool) {
			if deleted {
				c.verdict(nil)
			} else if namespace, ok := object.(*corev1.Namespace); ok {
				c.verdict(namespace)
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

// get returns nil for a namespace that does not exist.
func (r candidateReader) get(ctx context.Context, name string) (*corev1.Namespace, error) {
	namespace := &corev1.Namespace{}
	err := r.client.Get().Resource("namespaces").Name(name).MaxRetries(0).Do(ctx).Into(namespace)
	// A 404 that is no Status comes from a proxy, and says nothing about the namespace.
	if apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err) {
		return nil, nil
	}
	return namespace, err
}

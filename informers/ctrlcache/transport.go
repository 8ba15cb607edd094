package ctrlcache

import (
	"cmp"
	"context"
	"net/http"
	"path"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"
)

// The stock cache builds a cluster-wide ListerWatcher for each kind. The namespace
// travels through that in the context, and the transport puts it into the URL.
type namespaceKey struct{}

func in(namespace string, source toolscache.ListerWatcher) toolscache.ListerWatcher {
	whole := toolscache.ToListerWatcherWithContext(source)
	return &toolscache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return whole.ListWithContext(context.WithValue(ctx, namespaceKey{}, namespace), options)
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return whole.WatchWithContext(context.WithValue(ctx, namespaceKey{}, namespace), options)
		},
	}
}

func confine(client *http.Client) *http.Client {
	confined := *client
	confined.Transport = transport{cmp.Or(client.Transport, http.DefaultTransport)}
	return &confined
}

type transport struct{ next http.RoundTripper }

func (t transport) RoundTrip(r *http.Request) (*http.Response, error) {
	namespace, _ := r.Context().Value(namespaceKey{}).(string)
	if namespace == "" {
		return t.next.RoundTrip(r)
	}
	root, resource := path.Dir(r.URL.Path), path.Base(r.URL.Path)
	// A field selector on metadata.namespace has put that namespace into the path. It still filters without.
	if parent := path.Dir(root); path.Base(parent) == "namespaces" {
		root = path.Dir(parent)
	}
	url := *r.URL
	url.Path, url.RawPath = path.Join(root, "namespaces", namespace, resource), ""
	r = r.WithContext(r.Context())
	r.URL = &url
	return t.next.RoundTrip(r)
}

func (t transport) WrappedRoundTripper() http.RoundTripper { return t.next }

package ctrlcache

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"path"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/nsinformer/nsinformer/namespaces"
)

// The stock cache builds each ListerWatcher itself, and only a context gets through that to the transport.
type (
	// namespaceKey holds the namespace that the transport puts into a cluster-wide URL.
	namespaceKey struct{}
	// dryRunKey holds a *string, in which the transport notes the request's path instead of sending it.
	dryRunKey struct{}
)

// fixedNamespace returns the namespace to which the stock cache has confined the ListerWatcher of a namespaced
// kind, or "". The stock cache does not say which of a kind's namespaces an informer is for, so this reads the
// path of a list that is never sent. That also finds the namespace of a field selector on metadata.namespace.
func fixedNamespace(source toolscache.ListerWatcher) (string, error) {
	var listed string
	_, err := toolscache.ToListerWatcherWithContext(source).ListWithContext(context.WithValue(context.Background(), dryRunKey{}, &listed), metav1.ListOptions{})
	if listed == "" {
		return "", fmt.Errorf("cannot tell the namespace of the cache's list: %w", err)
	}
	root := path.Dir(listed)
	if path.Base(path.Dir(root)) != "namespaces" {
		return "", nil
	}
	return path.Base(root), namespaces.ValidateNames(path.Base(root))
}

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
	if listed, ok := r.Context().Value(dryRunKey{}).(*string); ok {
		*listed = r.URL.Path
		return &http.Response{Request: r, StatusCode: http.StatusOK, Body: http.NoBody}, nil // an error would count in client-go's metrics
	}
	namespace, _ := r.Context().Value(namespaceKey{}).(string)
	if namespace == "" {
		return t.next.RoundTrip(r)
	}
	root, resource := path.Dir(r.URL.Path), path.Base(r.URL.Path)
	url := *r.URL
	url.Path, url.RawPath = path.Join(root, "namespaces", namespace, resource), ""
	r = r.WithContext(r.Context())
	r.URL = &url
	return t.next.RoundTrip(r)
}

func (t transport) WrappedRoundTripper() http.RoundTripper { return t.next }

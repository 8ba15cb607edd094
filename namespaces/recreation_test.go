package namespaces_test

import (
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"github.com/nsinformer/nsinformer/internal/dev/testbed"
	"github.com/nsinformer/nsinformer/namespaces"
)

// An emptyCluster lists no Namespace, and lets a test write to the latest watch with each label selector.
type emptyCluster struct {
	mu      sync.Mutex
	watches map[string]*io.PipeWriter
}

func (c *emptyCluster) serve(r *http.Request) (*http.Response, error) {
	if !isWatch(r) {
		return respond(http.StatusOK, strings.NewReader(`{"apiVersion":"meta.k8s.io/v1","kind":"PartialObjectMetadataList","metadata":{"resourceVersion":"1"}}`)), nil
	}
	body, writer := io.Pipe()
	go func() {
		<-r.Context().Done()
		_ = writer.Close()
	}()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.watches[r.URL.Query().Get("labelSelector")] = writer
	return respond(http.StatusOK, body), nil
}

// send reports whether a watch with the selector was open to take the event.
func (c *emptyCluster) send(selector, event, metadata string) bool {
	synctest.Wait()
	c.mu.Lock()
	watch := c.watches[selector]
	c.mu.Unlock()
	if watch == nil {
		return false
	}
	_, err := io.WriteString(watch, `{"type":"`+event+`","object":{"apiVersion":"meta.k8s.io/v1","kind":"PartialObjectMetadata","metadata":{`+metadata+`}}}`)
	return err == nil
}

func TestAllNamespacesAreWatchedOnlyWhileADeletionLasts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const (
			selected, all = "onboarded=yes", ""
			unlabelled    = `"name":"a","resourceVersion":"2"`
			labelled      = unlabelled + `,"labels":{"onboarded":"yes"}`
			terminating   = labelled + `,"deletionTimestamp":"2000-01-01T00:00:00Z"`
		)
		cluster := &emptyCluster{watches: map[string]*io.PipeWriter{}}
		c := consume(t, namespaces.Discover(&rest.Config{Host: "http://127.0.0.1", Transport: testbed.RoundTripper(cluster.serve)}, onboarded("yes")))
		createAndDelete := func() {
			require.True(t, cluster.send(selected, "ADDED", labelled))
			require.True(t, cluster.send(selected, "DELETED", terminating))
		}
		assert.False(t, cluster.send(all, "BOOKMARK", ""))

		createAndDelete()
		require.True(t, cluster.send(all, "MODIFIED", terminating))
		assert.Equal(t, []string{"a"}, c.after(time.Second).deleted)
		assert.Empty(t, c.view().recreated, "that was a late event of the old Namespace")
		require.True(t, cluster.send(all, "ADDED", unlabelled))
		assert.Equal(t, []string{"a"}, c.after(namespaces.DeletionLasts/2).recreated)
		assert.Empty(t, c.view().names)

		createAndDelete()
		c.after(namespaces.DeletionLasts - time.Second)
		assert.True(t, cluster.send(all, "BOOKMARK", ""), "the second deletion still lasts")
		c.after(2 * time.Second)
		assert.False(t, cluster.send(all, "BOOKMARK", ""))
	})
}

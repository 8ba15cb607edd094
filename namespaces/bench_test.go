package namespaces_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/nsinformer/nsinformer/internal/dev/testbed"
	"github.com/nsinformer/nsinformer/namespaces"
)

// BenchmarkMatch tries 10,000 names against 100 terms. Few match, so nearly every term is tried.
func BenchmarkMatch(b *testing.B) {
	const name, glob, regex = "team-%d", "team-%d-*", `/^team-%d-\d+$/`
	names := numbered("team", 10_000)
	for _, kind := range []struct {
		name    string
		formats []string
	}{
		{"names", []string{name}},
		{"globs", []string{glob}},
		{"mixed", []string{name, name, name, glob, glob, glob, "*-%d-{dev,prod}", "*-%d-*", "!" + glob, regex}},
		{"regexes", []string{regex}},
	} {
		b.Run(kind.name, func(b *testing.B) {
			terms := make([]string, 100)
			for i := range terms {
				terms[i] = fmt.Sprintf(kind.formats[i%len(kind.formats)], i)
			}
			pattern := parse(b, strings.Join(terms, ","))
			for b.Loop() {
				for _, name := range names {
					pattern.Match(name)
				}
			}
		})
	}
}

// BenchmarkBurst times creations from the watch stream, through discovery and two combinations, to the consumer.
func BenchmarkBurst(b *testing.B) {
	for _, size := range [][2]int{{0, 1000}, {10_000, 1000}, {0, 10_000}} {
		existing, created := size[0], size[1]
		b.Run(fmt.Sprintf("existing=%d/created=%d", existing, created), func(b *testing.B) {
			const object = `{"apiVersion":"meta.k8s.io/v1","kind":"PartialObjectMetadata","metadata":{"name":%q,"resourceVersion":"1"}}`
			var items []string
			for _, name := range numbered("team-old", existing) {
				items = append(items, fmt.Sprintf(object, name))
			}
			list := `{"apiVersion":"meta.k8s.io/v1","kind":"PartialObjectMetadataList","items":[` + strings.Join(items, ",") + "]}"
			var events strings.Builder
			for _, name := range numbered("team-new", created) {
				fmt.Fprintf(&events, `{"type":"ADDED","object":`+object+"}\n", name)
			}
			config := &rest.Config{Host: "http://127.0.0.1", Transport: testbed.RoundTripper(func(r *http.Request) (*http.Response, error) {
				body := io.Reader(strings.NewReader(list))
				if r.URL.Query().Has("watch") {
					body = strings.NewReader(events.String())
				}
				return respond(http.StatusOK, body), nil
			})}
			source := namespaces.Union(namespaces.Intersect(namespaces.Discover(config, namespaces.Filter{Pattern: parse(b, "team-*")})))
			b.StopTimer()
			b.ResetTimer()
			for range b.N {
				ctx, cancel := context.WithCancel(b.Context())
				seen := 0
				source.Watch(ctx, func(change namespaces.Change) {
					switch seen += len(change.Added); seen {
					case existing:
						b.StartTimer()
					case existing + created:
						b.StopTimer()
						cancel()
					}
				})
				cancel()
			}
		})
	}
}

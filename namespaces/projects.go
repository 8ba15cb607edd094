package namespaces

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/cache"

	"github.com/nsinformer/nsinformer/internal/listwatch"
)

var projectsResource = schema.GroupVersionResource{Group: "project.openshift.io", Version: "v1", Resource: "projects"}

// A DiscoveryOption changes how [Discover], [File] and [ConfigMap] find namespaces.
type DiscoveryOption struct{ projects bool }

// WithProjects finds namespaces among OpenShift's Projects, which every user may list and watch.
// OpenShift shows a user the Projects in which that user has get on namespaces, so a RoleBinding with
// that rule makes a namespace visible. A Project that vanishes is removed, but never reported as deleted.
func WithProjects() DiscoveryOption { return DiscoveryOption{projects: true} }

func asksForProjects(options []DiscoveryOption) bool { return slices.Contains(options, WithProjects()) }

// projectSource lists and watches Projects, whose watch differs from others in two ways.
//
// It applies a label selector to each event by itself, and so drops both the event of a lost
// label and that of a deletion, whose object has only a name. So no selector is sent.
//
// It cannot resume from a version, and starts at the present. So the sink gets a list that is
// made once the watch is open, and that covers whatever happened before.
func projectSource(client metadata.ResourceInterface, sink listwatch.Sink) *cache.ListWatch {
	list := func(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
		return client.List(ctx, metav1.ListOptions{})
	}
	catchUp := func(ctx context.Context) error {
		projects, err := list(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		objects, err := meta.ExtractList(projects)
		if err != nil {
			return err
		}
		return sink.Replace(objects, "")
	}
	return &cache.ListWatch{
		ListWithContextFunc: list,
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			watcher, err := client.Watch(ctx, metav1.ListOptions{TimeoutSeconds: options.TimeoutSeconds})
			if err != nil {
				return nil, err
			}
			if err := catchUp(ctx); err != nil {
				watcher.Stop()
				return nil, err
			}
			return watcher, nil
		},
	}
}

func explainProjectsFailure(err error) error {
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		return fmt.Errorf(`%w: only OpenShift serves Projects, so elsewhere do without --openshift-projects; on OpenShift, `+
			`grant {apiGroups: [project.openshift.io], resources: [projects], verbs: [list, watch]} through a ClusterRoleBinding, which every user has by default`, err)
	}
	return err
}

// readsProjects reports whether a source, or any part of it, may find its names among Projects.
func readsProjects(source Source) bool {
	switch s := source.(type) {
	case discovery:
		return s.projects
	case file:
		return asksForProjects(s.options)
	case configMap:
		return asksForProjects(s.options)
	case labelled:
		return readsProjects(s.candidates)
	case except:
		return readsProjects(s.difference)
	case combination:
		return slices.ContainsFunc(s.parts, readsProjects)
	}
	return false
}

// Package demand finds the namespaces that are occupied: those that have any of the controller's own resources.
//
// A trigger watches the metadata of one such resource, and keeps nothing but names. With named namespaces it makes
// one watch in each, as a member of the life cycle. With all namespaces it makes one watch, and stands in for the source.
package demand

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/metadata"

	"github.com/nsinformer/nsinformer/internal/driver"
	"github.com/nsinformer/nsinformer/internal/lifecycle"
	"github.com/nsinformer/nsinformer/internal/listwatch"
)

// Start starts a trigger for each resource, which runs until the scope ends.
func Start(ctx context.Context, d *driver.Driver, resources []schema.GroupVersionResource) error {
	client, err := metadata.NewForConfig(d.Config)
	if err != nil {
		return err
	}
	var triggers []*trigger
	for _, resource := range resources {
		triggers = append(triggers, &trigger{ctx: ctx, client: client.Resource(resource), needs: driver.ReadNeeds(resource.GroupResource(), "")})
	}
	if d.Options.Lifecycle.Everywhere {
		watchCluster(d, triggers)
		return nil
	}
	for _, t := range triggers {
		d.Join(t, &lifecycle.Member{Role: lifecycle.Trigger})
	}
	return nil
}

type trigger struct {
	ctx    context.Context
	client metadata.Getter
	needs  *driver.Needs
	kind   listwatch.Kind
}

func (t *trigger) Needs() *driver.Needs { return t.needs }

func (t *trigger) loop(namespace string, sink listwatch.Sink) *listwatch.Loop {
	client := t.client.Namespace(namespace)
	return &listwatch.Loop{Retrier: listwatch.Retrier{Kind: &t.kind}, Sink: sink, Source: listwatch.Of(client.List, client.Watch)}
}

func (t *trigger) Start(task *driver.Task) context.CancelFunc {
	ctx, cancel := context.WithCancel(t.ctx)
	go func() {
		names := &occupants{onEvent: task.Event, changed: func(_ string, occupied bool) { task.Occupied(occupied) }}
		loop := t.loop(task.Feed.Namespace, names)
		task.Prepare(loop, task.Loaded)
		_ = loop.Run(ctx) // the task has heard of the denial
	}()
	return cancel
}

// occupants is a listwatch.Sink that keeps the names of objects, by namespace.
type occupants struct {
	// changed hears of a namespace's first object, and of the deletion of its last.
	changed func(namespace string, occupied bool)
	onEvent func()

	names map[string]sets.Set[string] // no set is empty
}

func (o *occupants) Replace(objects []runtime.Object, _ string) error {
	before := o.names
	o.names = nil
	for _, object := range objects {
		o.add(object.(metav1.Object))
	}
	for namespace := range o.names {
		if before[namespace] == nil {
			o.changed(namespace, true)
		}
	}
	for namespace := range before {
		if o.names[namespace] == nil {
			o.changed(namespace, false)
		}
	}
	return nil
}

func (o *occupants) Apply(event watch.Event, _ string) {
	if event.Type == watch.Bookmark {
		return
	}
	object := event.Object.(metav1.Object)
	namespace := object.GetNamespace()
	was := o.names[namespace] != nil
	if event.Type != watch.Deleted {
		o.add(object)
	} else if delete(o.names[namespace], object.GetName()); len(o.names[namespace]) == 0 {
		delete(o.names, namespace)
	}
	if occupied := o.names[namespace] != nil; occupied != was {
		o.changed(namespace, occupied)
	}
	o.onEvent()
}

func (o *occupants) add(object metav1.Object) {
	if o.names == nil {
		o.names = map[string]sets.Set[string]{}
	}
	if o.names[object.GetNamespace()] == nil {
		o.names[object.GetNamespace()] = sets.New[string]()
	}
	o.names[object.GetNamespace()].Insert(object.GetName())
}

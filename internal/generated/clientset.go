// Package generated works with code from Kubernetes' generators, for any API
// group, by its shape. All of the module's reflection on that code is here.
package generated

import (
	"context"
	"reflect"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
)

// A Kind is a type that a clientset can list and watch, as in client.AppsV1().Deployments(namespace).
type Kind struct {
	Namespaced bool

	group, accessor string // the names of those two methods
	list            reflect.Type
}

// Kinds returns the kinds of the clientset interface C, by pointer type.
func Kinds[C any]() map[reflect.Type]Kind {
	kinds, clientset := map[reflect.Type]Kind{}, reflect.TypeFor[C]()
	for _, group := range getters(clientset) {
		for _, accessor := range getters(group.Type.Out(0)) {
			list, canList := accessor.Type.Out(0).MethodByName("List")
			if _, canWatch := accessor.Type.Out(0).MethodByName("Watch"); !canList || !canWatch {
				continue
			}
			listType := list.Type.Out(0).Elem()
			items, _ := listType.FieldByName("Items")
			item := items.Type.Elem()
			if item.Kind() != reflect.Pointer {
				item = reflect.PointerTo(item)
			}
			kinds[item] = Kind{Namespaced: accessor.Type.NumIn() == 1, group: group.Name, accessor: accessor.Name, list: listType}
		}
	}
	return kinds
}

// getters returns the methods of an interface that return just another interface.
func getters(of reflect.Type) (methods []reflect.Method) {
	for i := range of.NumMethod() {
		if m := of.Method(i); m.Type.NumOut() == 1 && m.Type.Out(0).Kind() == reflect.Interface {
			methods = append(methods, m)
		}
	}
	return methods
}

// BuiltIn returns the kinds of client-go's clientset.
var BuiltIn = sync.OnceValue(Kinds[kubernetes.Interface])

// BuiltInFor returns an object of the built-in kind that a resource serves, or nil.
func BuiltInFor(resource schema.GroupVersionResource) (runtime.Object, Kind) {
	for _, t := range scheme.Scheme.KnownTypes(resource.GroupVersion()) {
		if kind, ok := BuiltIn()[reflect.PointerTo(t)]; ok && strings.ToLower(kind.accessor) == resource.Resource {
			return reflect.New(t).Interface().(runtime.Object), kind
		}
	}
	return nil, Kind{}
}

// A Client is a Kind of one clientset, real or fake.
type Client struct {
	// Resource is a guess for a clientset from before generics, where a tag may have renamed it.
	Resource schema.GroupVersionResource

	kind     Kind
	accessor reflect.Value
	// direct is set for client-go's generic client, whose List we can make without the rate limiter.
	direct rest.Interface
}

// Client binds the kind to a clientset.
func (k Kind) Client(clientset any) *Client {
	group := reflect.ValueOf(clientset).MethodByName(k.group).Call(nil)[0]
	c := &Client{kind: k, accessor: group.MethodByName(k.accessor)}
	c.Resource.Resource = strings.ToLower(k.accessor)
	// A fake's REST client is a nil pointer.
	if client := group.Interface().(interface{ RESTClient() rest.Interface }).RESTClient(); client != nil && !reflect.ValueOf(client).IsNil() {
		c.Resource = client.APIVersion().WithResource(c.Resource.Resource)
	}
	// The generic client, and its fake, know their resource, even where a tag renames it.
	typed := c.typed("").Elem()
	if generic, ok := typed.Interface().(interface{ GetClient() rest.Interface }); ok {
		if name := field(typed, "resource"); name.Kind() == reflect.String {
			c.Resource.Resource, c.direct = name.String(), generic.GetClient()
		}
	} else if resource := field(typed, "resource"); resource.IsValid() && resource.Type() == reflect.TypeFor[schema.GroupVersionResource]() {
		c.Resource = schema.GroupVersionResource{Group: resource.Field(0).String(), Version: resource.Field(1).String(), Resource: resource.Field(2).String()}
	}
	return c
}

// Unthrottled reports whether the client's lists pass its rate limiter by.
func (c *Client) Unthrottled() bool { return c.direct != nil }

func (c *Client) typed(namespace string) reflect.Value {
	if c.kind.Namespaced {
		return c.accessor.Call([]reflect.Value{reflect.ValueOf(namespace)})[0]
	}
	return c.accessor.Call(nil)[0]
}

// ListWatch lists and watches the kind in a namespace.
func (c *Client) ListWatch(namespace string) cache.ListerWatcher {
	typed := c.typed(namespace)
	return &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			if c.direct != nil {
				return c.listUnthrottled(ctx, namespace, options)
			}
			out := typed.MethodByName("List").Call([]reflect.Value{reflect.ValueOf(ctx), reflect.ValueOf(options)})
			err, _ := out[1].Interface().(error)
			return out[0].Interface().(runtime.Object), err
		},
		WatchFuncWithContext: typed.Interface().(interface {
			Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
		}).Watch,
	}
}

// listUnthrottled leaves the clientset's rate limiter to the controller, as
// watches and streaming lists do. The scope paces these lists itself.
func (c *Client) listUnthrottled(ctx context.Context, namespace string, options metav1.ListOptions) (runtime.Object, error) {
	list := reflect.New(c.kind.list).Interface().(runtime.Object)
	return list, c.direct.Get().Throttle(nil).
		UseProtobufAsDefaultIfPreferred(strings.HasPrefix(c.kind.list.PkgPath(), "k8s.io/api/")).
		NamespaceIfScoped(namespace, namespace != "").Resource(c.Resource.Resource).
		SpecificallyVersionedParams(&options, scheme.ParameterCodec, schema.GroupVersion{Version: "v1"}).
		Do(ctx).Into(list)
}

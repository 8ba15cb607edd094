package generated

import (
	"net/http"
	"reflect"

	"k8s.io/client-go/rest"
)

// Unthrottled returns a twin of client-go's dynamic or metadata client, with the same server, credentials and
// connections but no rate limiter. For any other client, such as a fake or a wrapper, it returns that and false.
func Unthrottled[Client, Concrete any](client Client, build func(*rest.Config, *http.Client) (Concrete, error)) (_ Client, ok bool) {
	inner := field(reflect.ValueOf(client), "client")
	if inner.Kind() == reflect.Interface {
		inner = inner.Elem()
	}
	if !inner.IsValid() || inner.Type() != reflect.TypeFor[*rest.RESTClient]() || inner.IsNil() {
		return client, false
	}
	original := (*rest.RESTClient)(inner.UnsafePointer())
	server := original.Get().AbsPath("/").URL()
	server.RawQuery = ""
	twin, err := build(&rest.Config{Host: server.String(), QPS: -1}, original.Client)
	if err != nil || reflect.TypeOf(twin) != reflect.TypeOf(client) {
		return client, false
	}
	return any(twin).(Client), true
}

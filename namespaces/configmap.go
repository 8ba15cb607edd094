package namespaces

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/watch"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
)

var errNoConfigMap = errors.New("the ConfigMap does not exist")

// ConfigMap wants what one key of a ConfigMap lists, in the syntax of [Parse]. It needs list
// and watch on that one ConfigMap. While the value is missing, blank, malformed or unreadable,
// that is a problem and the last good set stands; "[]" means none.
//
// Globs and regexes in the value are resolved by [Discover].
func ConfigMap(config *rest.Config, name types.NamespacedName, key string) Source {
	if err := ValidateNames(name.Namespace); err != nil {
		return invalid{fmt.Errorf("ConfigMap %q: %w", name, err)}
	}
	if faults := validation.IsDNS1123Subdomain(name.Name); len(faults) > 0 {
		return invalid{fmt.Errorf("invalid ConfigMap name %q: %s", name.Name, strings.Join(faults, "; "))}
	}
	if faults := validation.IsConfigMapKey(key); len(faults) > 0 {
		return invalid{fmt.Errorf("invalid ConfigMap key %q: %s", key, strings.Join(faults, "; "))}
	}
	client, err := newClient(config, fmt.Sprintf("reading ConfigMap %q", name), corev1client.NewForConfig)
	if err != nil {
		return invalid{err}
	}
	return configMap{rest.CopyConfig(config), client.ConfigMaps(name.Namespace), name, key}
}

type configMap struct {
	config *rest.Config
	client corev1client.ConfigMapInterface
	name   types.NamespacedName
	key    string
}

func (configMap) Validate() error { return nil }

func (c configMap) Watch(ctx context.Context, report func(Change)) {
	subject := fmt.Sprintf("ConfigMap %q", c.name)
	remedy := fmt.Sprintf(`grant {apiGroups: [""], resources: [configmaps], resourceNames: [%s], verbs: [list, watch]} through a RoleBinding in %q`, c.name.Name, c.name.Namespace)
	// RBAC takes this selector for the name, so a rule with resourceNames is enough.
	byName := fields.OneTermEqualSelector("metadata.name", c.name.Name).String()

	l := newListing(c.config, fmt.Sprintf("key %q of %s", c.key, subject), report)
	defer func() { l.stop() }()
	take := func(object *corev1.ConfigMap) {
		text, err := c.value(object)
		l.update(ctx, text, err)
	}
	feed{
		timeout: listTimeout,
		read: func(ctx context.Context) (string, error) {
			list, err := c.client.List(ctx, metav1.ListOptions{FieldSelector: byName})
			if err != nil {
				return "", err
			}
			if len(list.Items) == 0 {
				take(nil)
			} else {
				take(&list.Items[0])
			}
			return list.ResourceVersion, nil
		},
		watch: func(ctx context.Context, version string) (watch.Interface, error) {
			return c.client.Watch(ctx, metav1.ListOptions{FieldSelector: byName, ResourceVersion: version, AllowWatchBookmarks: true})
		},
		event: func(object runtime.Object, deleted bool) {
			if deleted {
				take(nil)
			} else if object, ok := object.(*corev1.ConfigMap); ok {
				take(object)
			}
		},
		status: func(err error) { l.problem(subject, explainDenial(err, remedy)) },
	}.run(ctx)
}

func (c configMap) value(object *corev1.ConfigMap) (string, error) {
	if object == nil {
		return "", errNoConfigMap
	}
	if text, ok := object.Data[c.key]; ok {
		return text, nil
	}
	// kubectl puts a file here if it is not UTF-8.
	if content, ok := object.BinaryData[c.key]; ok {
		return string(content), nil
	}
	return "", fmt.Errorf("the key does not exist, only %q", slices.Sorted(maps.Keys(object.Data)))
}

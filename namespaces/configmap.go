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
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/nsinformer/nsinformer/internal/listwatch"
)

var errNoConfigMap = errors.New("the ConfigMap does not exist")

// ConfigMap wants what one key of a ConfigMap lists, in the syntax of [Parse]. It needs list
// and watch on that one ConfigMap. While the value is missing, blank, malformed or unreadable,
// that is a problem and the last good set stands; "[]" means none.
//
// Globs and regexes in the value are resolved by [Discover], with the options.
func ConfigMap(config *rest.Config, name types.NamespacedName, key string, options ...DiscoveryOption) Source {
	if err := ValidateNames(name.Namespace); err != nil {
		return invalid{fmt.Errorf("ConfigMap %q: %w", name, err)}
	}
	if faults := validation.IsDNS1123Subdomain(name.Name); len(faults) > 0 {
		return invalid{fmt.Errorf("invalid ConfigMap name %q: %s", name.Name, strings.Join(faults, "; "))}
	}
	if faults := validation.IsConfigMapKey(key); len(faults) > 0 {
		return invalid{fmt.Errorf("invalid ConfigMap key %q: %s", key, strings.Join(faults, "; "))}
	}
	client, pacer, err := newPacedClient(config, fmt.Sprintf("reading ConfigMap %q", name), corev1client.NewForConfig)
	if err != nil {
		return invalid{err}
	}
	return configMap{rest.CopyConfig(config), client.ConfigMaps(name.Namespace), pacer, name, key, options}
}

type configMap struct {
	config  *rest.Config
	client  corev1client.ConfigMapInterface
	pacer   *listwatch.Pacer
	name    types.NamespacedName
	key     string
	options []DiscoveryOption
}

func (configMap) Validate() error { return nil }

func (c configMap) Watch(ctx context.Context, report func(Change)) {
	list := newTextList(c.config, c.options, fmt.Sprintf("key %q of %s", c.key, c.subject()), report)
	defer func() { list.stop() }()
	// RBAC takes this selector for the name, so a rule with resourceNames is enough.
	byName := fields.OneTermEqualSelector(metav1.ObjectNameField, c.name.Name).String()
	observe(ctx, c.pacer, listwatch.Selected(c.client, "", byName), &observerSink{observer: configMapWatch{c, ctx, list}})
}

func (c configMap) subject() string { return fmt.Sprintf("ConfigMap %q", c.name) }

type configMapWatch struct {
	configMap
	ctx  context.Context
	list *textList
}

func (w configMapWatch) listed(objects []runtime.Object) {
	if len(objects) == 0 {
		w.changed(nil, true)
	} else {
		w.changed(objects[0], false)
	}
}

func (w configMapWatch) changed(object runtime.Object, deleted bool) {
	if deleted {
		w.list.update(w.ctx, "", errNoConfigMap)
	} else if object, ok := object.(*corev1.ConfigMap); ok {
		text, err := w.value(object)
		w.list.update(w.ctx, text, err)
	}
}

func (w configMapWatch) setStatus(err error) {
	remedy := fmt.Sprintf(`grant {apiGroups: [""], resources: [configmaps], resourceNames: [%s], verbs: [list, watch]} through a RoleBinding in %q`, w.name.Name, w.name.Namespace)
	w.list.setProblem(w.subject(), explainDenial(err, remedy))
}

func (c configMap) value(object *corev1.ConfigMap) (string, error) {
	if text, ok := object.Data[c.key]; ok {
		return text, nil
	}
	// kubectl puts a file here if it is not UTF-8.
	if content, ok := object.BinaryData[c.key]; ok {
		return string(content), nil
	}
	return "", fmt.Errorf("the key does not exist, only %q", slices.Sorted(maps.Keys(object.Data)))
}

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/nsinformer/nsinformer/namespaces"
)

// A publisher writes a list of namespaces to one key of a ConfigMap, as namespaces.ConfigMap reads it.
type publisher struct {
	client  kubernetes.Interface
	target  configMapKey
	options metav1.ApplyOptions
}

type configMapKey struct {
	types.NamespacedName
	key string
}

// parseConfigMapKey reads NAMESPACE/NAME[:KEY]. A bare name is in the namespace own.
func parseConfigMapKey(text, own string) (configMapKey, error) {
	reference, key, keyed := strings.Cut(text, ":")
	if !keyed {
		key = "namespaces"
	}
	name, err := namespaces.ParseQualified(reference, own)
	return configMapKey{name, key}, err
}

func (b *bindCommand) newPublisher() (*publisher, error) {
	target, err := parseConfigMapKey(b.publish, b.forTenants[0].home)
	if err != nil {
		return nil, err
	}
	config, err := b.cluster.config()
	if err := cmp.Or(err, namespaces.ConfigMap(config, target.NamespacedName, target.key).Validate()); err != nil {
		return nil, err
	}
	own, _ := namespaces.Own() // a bare name has been refused if this fails
	if source, err := parseConfigMapKey(b.configMapFlag, own); err == nil && source == target {
		return nil, errors.New("it would overwrite the selection in --namespaces-configmap: give another key or ConfigMap")
	}
	// The manager has the key in its name, because an apply removes the other keys that the same manager wrote.
	p := &publisher{client: b.client, target: target, options: metav1.ApplyOptions{FieldManager: fmt.Sprintf("rbacprobe-%.100s", target.key), Force: true}}
	if b.isDryRun() {
		p.options.DryRun = []string{metav1.DryRunAll}
	}
	return p, nil
}

// publish creates the ConfigMap if need be, and leaves its other keys alone.
func (p *publisher) publish(ctx context.Context, names []string) error {
	text := cmp.Or(strings.Join(names, "\n"), "[]") + "\n"
	object := corev1ac.ConfigMap(p.target.Name, p.target.Namespace).WithData(map[string]string{p.target.key: text})
	if _, err := p.client.CoreV1().ConfigMaps(p.target.Namespace).Apply(ctx, object, p.options); err != nil {
		return fmt.Errorf("publishing to ConfigMap %q: %w", p.target.NamespacedName, err)
	}
	return nil
}

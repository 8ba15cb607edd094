package main

import (
	"fmt"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A kind makes the objects of one resource, without their metadata.
type kind struct {
	resource schema.GroupVersionResource
	object   func() client.Object
	list     func() client.ObjectList // only for kinds that come first in a shape, which are the ones read
}

var core = corev1.SchemeGroupVersion.WithResource

var kinds = map[string]kind{
	"ConfigMap": {core("configmaps"),
		func() client.Object { return &corev1.ConfigMap{Data: map[string]string{"key": "value"}} },
		func() client.ObjectList { return &corev1.ConfigMapList{} }},
	"Secret": {core("secrets"),
		func() client.Object { return &corev1.Secret{Data: map[string][]byte{"key": []byte("value")}} },
		func() client.ObjectList { return &corev1.SecretList{} }},
	"Pod": {core("pods"),
		func() client.Object { return &corev1.Pod{Spec: podSpec()} },
		func() client.ObjectList { return &corev1.PodList{} }},
	"ServiceAccount": {core("serviceaccounts"), func() client.Object { return &corev1.ServiceAccount{} }, nil},
	"PodTemplate": {core("podtemplates"),
		func() client.Object { return &corev1.PodTemplate{Template: corev1.PodTemplateSpec{Spec: podSpec()}} }, nil},
	"Lease": {coordinationv1.SchemeGroupVersion.WithResource("leases"), func() client.Object { return &coordinationv1.Lease{} }, nil},
}

// podSpec is a web server with a sidecar.
func podSpec() corev1.PodSpec {
	spec := corev1.PodSpec{Volumes: []corev1.Volume{{Name: "scratch", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}}
	for i, name := range []string{"web", "proxy"} {
		port := int32(8080 + i)
		probe := &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: "/healthz", Port: intstr.FromInt32(port)}}}
		size := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("250m"), corev1.ResourceMemory: resource.MustParse("256Mi")}
		container := corev1.Container{
			Name: name, Image: "example.com/shop/" + name + ":v1.42.0", Args: []string{"--log-level=info", "--config=/etc/shop/config.yaml"},
			Ports: []corev1.ContainerPort{{Name: name, ContainerPort: port}}, LivenessProbe: probe, ReadinessProbe: probe,
			Resources:    corev1.ResourceRequirements{Requests: size, Limits: size},
			VolumeMounts: []corev1.VolumeMount{{Name: "scratch", MountPath: "/tmp"}},
		}
		for j := range 6 {
			container.Env = append(container.Env, corev1.EnvVar{Name: fmt.Sprint("SETTING_", j), Value: fmt.Sprint("https://service.example.com/", j)})
		}
		spec.Containers = append(spec.Containers, container)
	}
	return spec
}

// Objects of a kind are numbered. Each five in a row share a value of indexedLabel.
const (
	perNamespace = 5
	indexedLabel = "app"
)

func namespaceName(i int) string { return fmt.Sprint("team-", i) }

func labelOf(object int) string { return fmt.Sprint("app-", object/perNamespace) }

func keyOf(kind string, object int) client.ObjectKey {
	key := client.ObjectKey{Namespace: namespaceName(object / perNamespace), Name: fmt.Sprint("object-", object)}
	if kind == "Secret" {
		key.Namespace = namespaceName(0)
	}
	return key
}

func (s shape) objects(kind string) int {
	if kind == "Secret" {
		return 20000
	}
	return s.Namespaces * perNamespace
}

func (s shape) names() []string {
	names := make([]string, s.Namespaces)
	for i := range names {
		names[i] = namespaceName(i)
	}
	return names
}

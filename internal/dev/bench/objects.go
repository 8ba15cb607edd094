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

// A kind makes the objects of one resource, without their metadata. They are numbered.
type kind struct {
	resource schema.GroupVersionResource
	object   func() client.Object
	list     func() client.ObjectList // only for kinds that come first in a shape, which are the ones read
	// Each namespace whose number is a multiple of every has perNamespace objects.
	every, perNamespace int
}

var core = corev1.SchemeGroupVersion.WithResource

var kinds = map[string]kind{
	"ConfigMap": {core("configmaps"),
		func() client.Object { return &corev1.ConfigMap{Data: map[string]string{"key": "value"}} },
		func() client.ObjectList { return &corev1.ConfigMapList{} }, 1, 5},
	"Secret": {core("secrets"),
		func() client.Object { return &corev1.Secret{Data: map[string][]byte{"key": []byte("value")}} },
		func() client.ObjectList { return &corev1.SecretList{} }, 10_000, 20_000},
	"PodTemplate": {core("podtemplates"),
		func() client.Object { return &corev1.PodTemplate{Template: corev1.PodTemplateSpec{Spec: podSpec()}} },
		func() client.ObjectList { return &corev1.PodTemplateList{} }, 10, 1},
	"ServiceAccount": {core("serviceaccounts"), func() client.Object { return &corev1.ServiceAccount{} }, nil, 1, 2},
	"Lease":          {coordinationv1.SchemeGroupVersion.WithResource("leases"), func() client.Object { return &coordinationv1.Lease{} }, nil, 1, 2},
	"LimitRange":     {core("limitranges"), func() client.Object { return &corev1.LimitRange{} }, nil, 1, 1},
	"ResourceQuota":  {core("resourcequotas"), func() client.Object { return &corev1.ResourceQuota{} }, nil, 1, 1},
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

// Each five objects in a row share a value of this label.
const indexedLabel = "app"

func namespaceName(i int) string { return fmt.Sprint("team-", i) }

func labelOf(object int) string { return fmt.Sprint("app-", object/5) }

func keyOf(kind string, object int) client.ObjectKey {
	k := kinds[kind]
	return client.ObjectKey{Namespace: namespaceName(object / k.perNamespace * k.every), Name: fmt.Sprint("object-", object)}
}

func (s shape) objects(kind string) int {
	k := kinds[kind]
	return (s.Namespaces + k.every - 1) / k.every * k.perNamespace
}

func (s shape) names() []string {
	names := make([]string, s.Namespaces)
	for i := range names {
		names[i] = namespaceName(i)
	}
	return names
}

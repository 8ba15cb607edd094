package main

import (
	"context"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const countLabel, keysAnnotation = "example.com/count", "example.com/keys"

// A counter is an ordinary reconciler, which does not know which namespaces it serves.
type counter struct{ client client.Client }

func (c counter) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	var configMap corev1.ConfigMap
	if err := c.client.Get(ctx, request.NamespacedName, &configMap); err != nil {
		// NotFound means deleted. A withdrawn namespace gives another error.
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	keys := strconv.Itoa(len(configMap.Data) + len(configMap.BinaryData))
	if configMap.Labels[countLabel] != "true" || configMap.Annotations[keysAnnotation] == keys {
		return ctrl.Result{}, nil
	}
	metav1.SetMetaDataAnnotation(&configMap.ObjectMeta, keysAnnotation, keys)
	return ctrl.Result{}, c.client.Update(ctx, &configMap)
}

package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
)

func newKey(home, key string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: home, Name: keySecret}, Data: map[string][]byte{"key": []byte(key)}}
}

func newSettings(namespace, colour string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "settings"}, Data: map[string]string{"colour": colour}}
}

func newSignature(namespace string) *Signature {
	return &Signature{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "web"}, Spec: SignatureSpec{ConfigMap: "settings"}}
}

func TestTheReconcilerNeedsNoScope(t *testing.T) {
	signature := newSignature("team-a")
	objects := fake.NewClientBuilder().WithScheme(newScheme()).WithObjects(signature, newSettings("team-a", "red"), newKey("home", "k")).Build()
	reconciler := &signer{client: objects, home: "home"}
	_, err := reconciler.Reconcile(t.Context(), ctrl.Request{NamespacedName: client.ObjectKeyFromObject(signature)})
	require.NoError(t, err)

	result := resultOf(signature)
	require.NoError(t, objects.Get(t.Context(), client.ObjectKeyFromObject(result), result))
	assert.Len(t, result.Data["hmac"], 64)
}

func TestAConfigMapOfSomebodyElseIsLeftAlone(t *testing.T) {
	signature := newSignature("team-a")
	objects := fake.NewClientBuilder().WithScheme(newScheme()).WithObjects(signature, resultOf(signature)).Build()
	_, err := (&signer{objects, "home"}).Reconcile(t.Context(), ctrl.Request{NamespacedName: client.ObjectKeyFromObject(signature)})
	assert.ErrorContains(t, err, "does not belong")
}

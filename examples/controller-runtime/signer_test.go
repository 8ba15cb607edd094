package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/nsinformer/nsinformer/internal/dev/testbed"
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

// newAdmin installs the CRD. The tests use no fake client, as controller-runtime's does not build with client-go 0.38.
func newAdmin(t *testing.T) client.Client {
	config := testbed.Shared(t).AdminConfig()
	_, err := envtest.InstallCRDs(config, envtest.CRDInstallOptions{Paths: []string{"manifests/crd.yaml"}})
	require.NoError(t, err)
	admin, err := client.New(config, client.Options{Scheme: newScheme()})
	require.NoError(t, err)
	return admin
}

// create creates objects of one new namespace, and that namespace.
func create(t *testing.T, objects ...client.Object) client.Client {
	admin := newAdmin(t)
	require.NoError(t, testbed.Shared(t).CreateNamespace(t.Context(), objects[0].GetNamespace()))
	for _, object := range objects {
		require.NoError(t, admin.Create(t.Context(), object))
	}
	return admin
}

func TestTheReconcilerNeedsNoScope(t *testing.T) {
	signature := newSignature(testbed.Name("team"))
	objects := create(t, signature, newSettings(signature.Namespace, "red"), newKey(signature.Namespace, "k"))
	reconciler := &signer{client: objects, home: signature.Namespace}
	_, err := reconciler.Reconcile(t.Context(), ctrl.Request{NamespacedName: client.ObjectKeyFromObject(signature)})
	require.NoError(t, err)

	result := resultOf(signature)
	require.NoError(t, objects.Get(t.Context(), client.ObjectKeyFromObject(result), result))
	assert.Len(t, result.Data["hmac"], 64)
}

func TestAConfigMapOfSomebodyElseIsLeftAlone(t *testing.T) {
	signature := newSignature(testbed.Name("team"))
	objects := create(t, signature, resultOf(signature))
	_, err := (&signer{objects, signature.Namespace}).Reconcile(t.Context(), ctrl.Request{NamespacedName: client.ObjectKeyFromObject(signature)})
	assert.ErrorContains(t, err, "does not belong")
}

package main

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
)

const (
	// keySecret is the Secret at home whose entry "key" signs everything.
	keySecret = "signing-key"
	// finalizer deletes a Signature's record at home, which an owner reference cannot do across namespaces.
	finalizer = "signer.example.com/record"
	// configMapIndex finds the Signatures that name a ConfigMap.
	configMapIndex = "spec.configMap"
)

// A signer is an ordinary reconciler, which does not know which namespaces it serves. For each Signature it keeps
// the result in a ConfigMap beside it, and a record that tenants cannot change in a Secret at home.
type signer struct {
	client client.Client
	home   string
}

func resultOf(signature *Signature) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: signature.Namespace, Name: signature.Name + "-signature"}}
}

func (s *signer) recordOf(signature *Signature) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: s.home, Name: "record-" + string(signature.UID)}}
}

func (s *signer) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	signature := &Signature{}
	if err := s.client.Get(ctx, request.NamespacedName, signature); err != nil {
		// NotFound means deleted. A namespace that is out gives another error.
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if signature.DeletionTimestamp != nil {
		return ctrl.Result{}, s.finalize(ctx, signature)
	}
	if controllerutil.AddFinalizer(signature, finalizer) {
		if err := s.client.Update(ctx, signature); err != nil {
			return ctrl.Result{}, err
		}
	}
	return ctrl.Result{}, s.sign(ctx, signature)
}

func (s *signer) finalize(ctx context.Context, signature *Signature) error {
	if err := s.client.Delete(ctx, s.recordOf(signature)); client.IgnoreNotFound(err) != nil {
		return err
	}
	if controllerutil.RemoveFinalizer(signature, finalizer) {
		return client.IgnoreNotFound(s.client.Update(ctx, signature))
	}
	return nil
}

func (s *signer) sign(ctx context.Context, signature *Signature) error {
	sum, err := s.sum(ctx, client.ObjectKey{Namespace: signature.Namespace, Name: signature.Spec.ConfigMap})
	if err != nil {
		return err
	}
	record, result := s.recordOf(signature), resultOf(signature)
	if _, err := controllerutil.CreateOrUpdate(ctx, s.client, record, func() error {
		record.Data = map[string][]byte{"signature": []byte(client.ObjectKeyFromObject(signature).String()), "hmac": []byte(sum)}
		return nil
	}); err != nil {
		return err
	}
	_, err = controllerutil.CreateOrUpdate(ctx, s.client, result, func() error {
		if result.ResourceVersion != "" && !metav1.IsControlledBy(result, signature) {
			return fmt.Errorf("ConfigMap %s exists, and does not belong to this Signature", result.Name)
		}
		result.Data = map[string]string{"hmac": sum}
		return ctrl.SetControllerReference(signature, result, s.client.Scheme())
	})
	return err
}

// sum returns the HMAC of a ConfigMap's name and contents, or "" if there is no such ConfigMap.
func (s *signer) sum(ctx context.Context, name client.ObjectKey) (string, error) {
	var configMap corev1.ConfigMap
	if err := s.client.Get(ctx, name, &configMap); apierrors.IsNotFound(err) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	var secret corev1.Secret
	if err := s.client.Get(ctx, client.ObjectKey{Namespace: s.home, Name: keySecret}, &secret); err != nil {
		return "", fmt.Errorf("reading the signing key: %w", err)
	}
	if len(secret.Data["key"]) == 0 {
		return "", fmt.Errorf(`the Secret %s/%s has no entry "key"`, s.home, keySecret)
	}
	mac := hmac.New(sha256.New, secret.Data["key"])
	if err := json.NewEncoder(mac).Encode([]any{name.String(), configMap.Data, configMap.BinaryData}); err != nil {
		return "", err
	}
	return hex.EncodeToString(mac.Sum(nil)), nil
}

func configMapOf(signature client.Object) []string {
	return []string{signature.(*Signature).Spec.ConfigMap}
}

func (s *signer) signaturesOfConfigMap(ctx context.Context, configMap client.Object) []ctrl.Request {
	return s.requests(ctx, client.InNamespace(configMap.GetNamespace()), client.MatchingFields{configMapIndex: configMap.GetName()})
}

func (s *signer) signaturesOfKey(ctx context.Context, secret client.Object) []ctrl.Request {
	if secret.GetName() != keySecret {
		return nil
	}
	return s.requests(ctx)
}

func (s *signer) requests(ctx context.Context, options ...client.ListOption) (requests []ctrl.Request) {
	var signatures SignatureList
	if err := s.client.List(ctx, &signatures, options...); err != nil {
		// Nothing is lost: Signatures that the cache cannot see are all reconciled once it can.
		ctrl.LoggerFrom(ctx).V(1).Info("Cannot list Signatures", "reason", err)
		return nil
	}
	for _, signature := range signatures.Items {
		requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(&signature)})
	}
	return requests
}

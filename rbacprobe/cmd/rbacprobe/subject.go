package main

import (
	"fmt"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/nsinformer/nsinformer/namespaces"
)

const serviceAccountPrefix = "system:serviceaccount:"

// A subject is a user name as the API server has it, which for a service
// account is system:serviceaccount:NAMESPACE:NAME. It is empty if not known.
type subject string

func serviceAccount(namespace, name string) subject {
	return subject(serviceAccountPrefix + namespace + ":" + name)
}

func (s subject) rbac() rbacv1.Subject {
	if account, ok := strings.CutPrefix(string(s), serviceAccountPrefix); ok {
		namespace, name, _ := strings.Cut(account, ":")
		return rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: namespace, Name: name}
	}
	return rbacv1.Subject{Kind: rbacv1.UserKind, APIGroup: rbacv1.GroupName, Name: string(s)}
}

func (s subject) validate() error {
	account := s.rbac()
	switch {
	case account.Kind != rbacv1.ServiceAccountKind:
		return nil
	case account.Namespace == "" && account.Name != "":
		return fmt.Errorf("service account %q has no namespace: give it with --namespace", account.Name)
	case namespaces.ValidateNames(account.Namespace) != nil || len(validation.IsDNS1123Subdomain(account.Name)) > 0:
		return fmt.Errorf("invalid service account %q: want NAMESPACE:NAME", strings.TrimPrefix(string(s), serviceAccountPrefix))
	}
	return nil
}

// slug returns the subject as part of an object's name.
func (s subject) slug() string {
	return strings.NewReplacer(serviceAccountPrefix, "", ":", "-", "/", "-", "%", "-").Replace(string(s))
}

// flag returns the flag that names the subject.
func (s subject) flag() []string {
	if account, ok := strings.CutPrefix(string(s), serviceAccountPrefix); ok {
		return flagWords("serviceaccount", account)
	}
	return flagWords("subject-user", string(s))
}

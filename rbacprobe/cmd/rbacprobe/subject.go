package main

import (
	"crypto/sha256"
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

// subjectOf returns the user whom a binding's subject names. For a group it returns "".
func subjectOf(s rbacv1.Subject) subject {
	switch s.Kind {
	case rbacv1.ServiceAccountKind:
		return serviceAccount(s.Namespace, s.Name)
	case rbacv1.UserKind:
		return subject(s.Name)
	}
	return ""
}

// home returns the namespace of a service account, and "" for another user.
func (s subject) home() string { return s.rbac().Namespace }

// owner returns the value of rbacprobe.OwnerLabel. Two controllers that share a role must not prune each other's bindings.
func (s subject) owner() string { return fmt.Sprintf("rbacprobe-%.8x", sha256.Sum256([]byte(s))) }

var nameSafe = strings.NewReplacer(serviceAccountPrefix, "", ":", "-", "/", "-", "%", "-")

// nameFor returns the default name of the subject's bindings to a role. The hash tells apart subjects that read alike.
func (s subject) nameFor(role string) string {
	if account := nameSafe.Replace(s.rbac().Name); !strings.HasPrefix(role, account) {
		role += "-" + account
	}
	return fmt.Sprintf("%s-%.4x", role, sha256.Sum256([]byte(s)))
}

// formerNameFor returns the default name that the first release gave the subject's bindings to a role in the cluster.
func (s subject) formerNameFor(role string) string { return role + "-" + nameSafe.Replace(string(s)) }

// chooseAmong returns the error for a choice of subject that is not clear.
func chooseAmong(reason string, candidates []subject) error {
	lines := make([]string, len(candidates))
	for i, s := range candidates {
		lines[i] = shell(s.flag()...)
	}
	return fmt.Errorf("%s; choose one of:\n  %s", reason, strings.Join(lines, "\n  "))
}

// flag returns the flag that names the subject.
func (s subject) flag() []string {
	if account, ok := strings.CutPrefix(string(s), serviceAccountPrefix); ok {
		return flagWords("serviceaccount", account)
	}
	return flagWords("subject-user", string(s))
}

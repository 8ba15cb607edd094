package testbed

import (
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/nsinformer/nsinformer/internal/dev/controlplane"
)

// Rule builds an RBAC rule from comma-separated resources and verbs.
func Rule(group, resources, verbs string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: []string{group}, Resources: strings.Split(resources, ","), Verbs: strings.Split(verbs, ",")}
}

// A User has a ClusterRole of the same name, which holds only where a RoleBinding binds it.
type User struct {
	Name  string
	Plane *controlplane.Plane

	t      testing.TB
	rules  []rbacv1.PolicyRule
	config *rest.Config

	mu       sync.Mutex
	requests []string
}

// NewUser creates a user and a ClusterRole with the given rules, bound nowhere.
func NewUser(t testing.TB, plane *controlplane.Plane, rules ...rbacv1.PolicyRule) *User {
	t.Helper()
	u := &User{Name: Name("user"), Plane: plane, t: t, rules: rules}
	require.NoError(t, plane.CreateRole(t.Context(), u.Name, rules...))
	var err error
	u.config, err = plane.User(u.Name)
	require.NoError(t, err)
	u.config.QPS = -1
	return u
}

// Config returns a new config, without a rate limit, whose requests are recorded.
func (u *User) Config() *rest.Config {
	config := rest.CopyConfig(u.config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return RoundTripper(func(r *http.Request) (*http.Response, error) {
			u.mu.Lock()
			u.requests = append(u.requests, r.Method+" "+r.URL.RequestURI())
			u.mu.Unlock()
			return next.RoundTrip(r)
		})
	})
	return config
}

// Requests returns the recorded requests, as "GET /path?query", that contain all the given parts.
func (u *User) Requests(parts ...string) []string {
	u.mu.Lock()
	defer u.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(u.requests), func(request string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(request, part) })
	})
}

// Unbound creates a namespace in which the user has no rights.
func (u *User) Unbound() string {
	u.t.Helper()
	namespace := Name("team")
	require.NoError(u.t, u.Plane.CreateNamespace(u.t.Context(), namespace))
	return namespace
}

// Bound creates a namespace in which the user has its role.
func (u *User) Bound() string {
	u.t.Helper()
	namespace := u.Unbound()
	u.Grant(namespace)
	return namespace
}

// Grant binds the user's role in a namespace, and waits until the authorizer has seen that.
func (u *User) Grant(namespace string) {
	u.t.Helper()
	require.NoError(u.t, u.Plane.Bind(u.t.Context(), namespace, u.Name, u.Name))
	u.await(namespace, u.rules[0], true)
}

// Revoke undoes Grant, and waits until the authorizer has seen that.
func (u *User) Revoke(namespace string) {
	u.t.Helper()
	u.RevokeRules(namespace, u.Name, u.rules[0])
}

// RevokeRules deletes a binding, and waits until the authorizer denies one of its rules.
func (u *User) RevokeRules(namespace, binding string, rule rbacv1.PolicyRule) {
	u.t.Helper()
	require.NoError(u.t, u.Plane.Unbind(u.t.Context(), namespace, binding))
	u.await(namespace, rule, false)
}

// GrantRules binds further rules in one namespace or, given "", across the cluster.
// It returns the name of the new role and binding.
func (u *User) GrantRules(namespace string, rules ...rbacv1.PolicyRule) string {
	u.t.Helper()
	ctx, role := u.t.Context(), Name("role")
	require.NoError(u.t, u.Plane.CreateRole(ctx, role, rules...))
	if namespace != "" {
		require.NoError(u.t, u.Plane.Bind(ctx, namespace, role, u.Name))
	} else {
		_, err := u.Plane.Admin.RbacV1().ClusterRoleBindings().Create(ctx, &rbacv1.ClusterRoleBinding{
			ObjectMeta: metav1.ObjectMeta{Name: role},
			RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: role},
			Subjects:   []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: u.Name}},
		}, metav1.CreateOptions{})
		require.NoError(u.t, err)
	}
	u.await(namespace, rules[0], true)
	return role
}

func (u *User) await(namespace string, rule rbacv1.PolicyRule, allowed bool) {
	u.t.Helper()
	attributes := &authorizationv1.ResourceAttributes{Namespace: namespace, Group: rule.APIGroups[0], Resource: rule.Resources[0], Verb: rule.Verbs[0]}
	if len(rule.ResourceNames) > 0 {
		attributes.Name = rule.ResourceNames[0]
	}
	Eventually(u.t, func(c *assert.CollectT) {
		review, err := u.Plane.Admin.AuthorizationV1().SubjectAccessReviews().Create(u.t.Context(), &authorizationv1.SubjectAccessReview{
			Spec: authorizationv1.SubjectAccessReviewSpec{User: u.Name, ResourceAttributes: attributes},
		}, metav1.CreateOptions{})
		require.NoError(c, err)
		assert.Equal(c, allowed, review.Status.Allowed)
	})
}

// RoundTripper makes a function an http.RoundTripper.
type RoundTripper func(*http.Request) (*http.Response, error)

// RoundTrip calls f.
func (f RoundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

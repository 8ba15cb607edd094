package main

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"

	"github.com/nsinformer/nsinformer/internal/dev/testbed"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the seed of the first random install")
	installs  = flag.Uint64("installs", 6, "how many random installs to convert")
)

// A target is something that random rules name and that the test asks about. The test has its own record of scopes.
type target struct {
	group, resource string
	clusterScoped   bool
}

var (
	targets = []target{
		{"", "secrets", false}, {"", "pods/log", false}, {"apps", "deployments", false}, {"coordination.k8s.io", "leases", false}, {"example.com", "ships", false},
		{"", "nodes", true}, {"", "nodes/proxy", true}, {"storage.k8s.io", "storageclasses", true}, {"example.com", "fleets", true},
	}
	verbs = []string{"get", "delete"}
)

const randomDefinitions = `
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, spec: {group: example.com, scope: Cluster, names: {plural: fleets}}}
---
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, spec: {group: example.com, scope: Namespaced, names: {plural: ships}}}
`

// A randomInstall has roles and bindings of every shape, under names that collide wherever Kubernetes lets them.
type randomInstall struct {
	*site
	*rand.Rand
	homes, tenants []string
	// named has RoleBindings of the install's own, and outside has nothing.
	named, outside string
	subjects       []rbacv1.Subject
	objects        []any
}

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

func newRandomInstall(t *testing.T, seed uint64) *randomInstall {
	s := newSite(t)
	r := &randomInstall{site: s, Rand: rand.New(rand.NewPCG(seed, 0)), homes: []string{s.home, s.namespace()}, named: s.namespace(), outside: s.namespace()}
	r.tenants = []string{s.namespace(), pick(r.Rand, s.namespace(), s.home)}
	r.subjects = []rbacv1.Subject{
		{Kind: "ServiceAccount", Namespace: r.homes[0], Name: "a"}, {Kind: "ServiceAccount", Namespace: r.homes[1], Name: "a"},
		{Kind: "User", Name: s.name}, {Kind: "Group", Name: s.name},
	}
	name := func(i int) string { return fmt.Sprint(s.name, "-", i) }
	for i := range 3 {
		r.objects = append(r.objects, newRole(metav1.ObjectMeta{Name: name(i)}, r.rules()))
	}
	// No controller aggregates here, so the role also has the rules that one would give it.
	part := newRole(metav1.ObjectMeta{Name: name(4), Labels: map[string]string{s.name: "part"}}, r.rules())
	r.objects = append(r.objects, part, rbacv1.ClusterRole{
		TypeMeta: part.TypeMeta, ObjectMeta: metav1.ObjectMeta{Name: name(3)}, Rules: part.Rules,
		AggregationRule: &rbacv1.AggregationRule{ClusterRoleSelectors: []metav1.LabelSelector{{MatchLabels: part.Labels}}},
	})
	clusterRole := func() string {
		if r.IntN(12) == 0 {
			return "cluster-admin"
		}
		return name(r.IntN(4))
	}
	for i := range 1 + r.IntN(3) {
		r.objects = append(r.objects, newBinding(metav1.ObjectMeta{Name: name(i)}, "ClusterRole", clusterRole(), r.someSubjects()...))
	}
	for i := range r.IntN(4) {
		meta := metav1.ObjectMeta{Name: name(i), Namespace: pick(r.Rand, r.homes[0], r.homes[1], r.tenants[0], r.named)}
		if r.IntN(2) == 0 {
			r.objects = append(r.objects, newGrant(meta, r.rules(), r.someSubjects()...)...)
		} else {
			r.objects = append(r.objects, newBinding(meta, "ClusterRole", clusterRole(), r.someSubjects()...))
		}
	}
	r.Shuffle(len(r.objects), func(i, j int) { r.objects[i], r.objects[j] = r.objects[j], r.objects[i] })
	return r
}

func (r *randomInstall) rules() (rules []rbacv1.PolicyRule) {
	for range 1 + r.IntN(4) {
		a, b := pick(r.Rand, targets...), pick(r.Rand, targets...)
		rule := rbacv1.PolicyRule{
			Verbs:     []string{pick(r.Rand, "get", "delete", "*")},
			APIGroups: []string{a.group, pick(r.Rand, b.group, b.group, b.group, "*")},
			Resources: []string{a.resource, pick(r.Rand, b.resource, b.resource, b.resource, "*", "*/proxy")},
		}
		switch r.IntN(8) {
		case 0:
			rule.ResourceNames = []string{"named"}
		case 1:
			rule.ResourceNames = []string{"other"}
		}
		rules = append(rules, rule)
	}
	return rules
}

func (r *randomInstall) someSubjects() (some []rbacv1.Subject) {
	for _, i := range r.Perm(len(r.subjects))[:1+r.IntN(3)] {
		some = append(some, r.subjects[i])
	}
	return some
}

// A question is one access review. The namespace "" asks about the whole cluster.
type question struct {
	subject         rbacv1.Subject
	target          target
	namespace, verb string
}

func (r *randomInstall) questions() (all []question) {
	places := slices.Concat(r.homes, r.tenants, []string{r.named, r.outside, ""})
	for _, s := range r.subjects {
		for _, target := range targets {
			for _, namespace := range places {
				if !target.clusterScoped || namespace == "" {
					for _, verb := range verbs {
						all = append(all, question{s, target, namespace, verb})
					}
				}
			}
		}
	}
	return all
}

func (r *randomInstall) ask(q question) (bool, error) {
	resource, subresource, _ := strings.Cut(q.target.resource, "/")
	spec := authorizationv1.SubjectAccessReviewSpec{User: string(subjectOf(q.subject)), ResourceAttributes: &authorizationv1.ResourceAttributes{
		Namespace: q.namespace, Verb: q.verb, Group: q.target.group, Resource: resource, Subresource: subresource, Name: "named",
	}}
	if q.subject.Kind == "Group" {
		spec.User, spec.Groups = "member", []string{q.subject.Name}
	}
	review, err := r.plane.Admin.AuthorizationV1().SubjectAccessReviews().Create(r.t.Context(), &authorizationv1.SubjectAccessReview{Spec: spec}, metav1.CreateOptions{})
	return err == nil && review.Status.Allowed, err
}

// answers applies an install, asks the server every question, and deletes the install.
func (r *randomInstall) answers(text string) map[question]bool {
	t, client := r.t, dynamic.NewForConfigOrDie(r.plane.AdminConfig())
	objects := slices.DeleteFunc(decode(t, text), func(object *unstructured.Unstructured) bool { return object.GetKind() == "CustomResourceDefinition" })
	clientFor := func(object *unstructured.Unstructured) dynamic.ResourceInterface {
		resource, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind())
		return client.Resource(resource).Namespace(object.GetNamespace())
	}
	for _, object := range objects {
		_, err := clientFor(object).Create(t.Context(), object, metav1.CreateOptions{})
		require.NoError(t, err)
	}
	r.awaitAuthorizer()

	questions := r.questions()
	allowed := make([]bool, len(questions))
	var group errgroup.Group
	group.SetLimit(8)
	for i, q := range questions {
		group.Go(func() (err error) { allowed[i], err = r.ask(q); return err })
	}
	require.NoError(t, group.Wait())
	answers := map[question]bool{}
	for i, q := range questions {
		answers[q] = allowed[i]
	}
	for _, object := range objects {
		require.NoError(t, clientFor(object).Delete(t.Context(), object.GetName(), metav1.DeleteOptions{}))
	}
	return answers
}

// awaitAuthorizer makes one more object of each RBAC kind. The authorizer sees each kind in order, so it has then seen all before them.
func (r *randomInstall) awaitAuthorizer() {
	for _, namespace := range []string{"", r.outside} {
		marker := rbacv1.Subject{Kind: "User", Name: testbed.Name("marker")}
		r.apply(result{out: toYAML(r.t, newGrant(metav1.ObjectMeta{Namespace: namespace, Name: marker.Name}, []rbacv1.PolicyRule{testbed.Rule("", "secrets", "get")}, marker))})
		testbed.Eventually(r.t, func(c *assert.CollectT) {
			allowed, err := r.ask(question{marker, targets[0], namespace, "get"})
			assert.True(c, allowed, err)
		})
	}
}

func toYAML(t *testing.T, objects []any) (text string) {
	for _, object := range objects {
		document, err := yaml.Marshal(object)
		require.NoError(t, err)
		text += "---\n" + string(document)
	}
	return text
}

// The real authorizer judges three states: the install, the install without its ClusterRoleBindings, and the converted install.
func TestConvertKeepsTheTenantsAndNothingElse(t *testing.T) {
	kept, removed := 0, 0
	for seed := *firstSeed; seed < *firstSeed+*installs; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			r := newRandomInstall(t, seed)
			original, keepClusterScoped := randomDefinitions+toYAML(t, r.objects), seed%2 == 0
			converted := execute(t.Context(), original, "convert", "--namespaces", strings.Join(r.tenants, ","), fmt.Sprint("--cluster-scoped=", keepClusterScoped))
			require.Zero(t, converted.code, converted.err)
			before, after := r.answers(original), r.answers(converted.out)
			localOnly := r.answers(toYAML(t, slices.DeleteFunc(slices.Clone(r.objects), func(object any) bool {
				binding, ok := object.(rbacv1.RoleBinding)
				return ok && binding.Namespace == ""
			})))

			for q, had := range before {
				want := localOnly[q]
				if q.target.clusterScoped && keepClusterScoped || slices.Contains(r.tenants, q.namespace) || q.namespace != "" && q.namespace == q.subject.Namespace {
					want = had
				}
				require.Equal(t, want, after[q], "%+v, which was %t, in:\n%s", q, had, converted.out)
				if had && !localOnly[q] && want {
					kept++
				} else if had && !want {
					removed++
				}
			}
		})
	}
	t.Logf("%d answers that came from ClusterRoleBindings were kept, and %d removed", kept, removed)
	assert.Positive(t, kept)
	assert.Positive(t, removed)
}

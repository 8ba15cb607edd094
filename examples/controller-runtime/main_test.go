package main

import (
	"errors"
	"flag"
	"io"
	"os"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsinformer/nsinformer/informers"
	"github.com/nsinformer/nsinformer/internal/dev/testbed"
	"github.com/nsinformer/nsinformer/namespaces"
)

func TestMain(m *testing.M) {
	ctrl.SetLogger(klog.Background())
	testbed.Main(m)
}

// installedRules returns the rules of the install's ClusterRole and Role, by kind.
func installedRules(t *testing.T) map[string][]rbacv1.PolicyRule {
	file, err := os.Open("manifests/install.yaml")
	require.NoError(t, err)
	defer file.Close()
	rules := map[string][]rbacv1.PolicyRule{}
	for decoder := yaml.NewYAMLToJSONDecoder(file); ; {
		var role rbacv1.Role
		err := decoder.Decode(&role)
		if errors.Is(err, io.EOF) {
			return rules
		}
		require.NoError(t, err)
		rules[role.Kind] = role.Rules
	}
}

func TestOperatorWithRoleBindings(t *testing.T) {
	ctx, plane, rules := t.Context(), testbed.Shared(t), installedRules(t)
	admin := newAdmin(t)

	// These are what "rbacprobe convert --hold" adds.
	holdRule := testbed.Rule(rbacv1.GroupName, "rolebindings", "get,list,watch,patch")
	holdRule.ResourceNames = []string{"signer"}
	user := testbed.NewUser(t, plane, append(rules["ClusterRole"], holdRule, testbed.Rule("", "namespaces", "get"))...)
	binding := func(namespace string) *rbacv1.RoleBinding {
		return &rbacv1.RoleBinding{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "signer"},
			RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: user.Name},
			Subjects:   []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: user.Name}},
		}
	}
	home, early, late := user.Unbound(), user.Unbound(), user.Unbound()
	user.GrantRules(home, rules["Role"]...)
	first, second := newSignature(early), newSignature(late)
	for _, object := range []client.Object{binding(early), newKey(home, "old"), newSettings(early, "red"), newSettings(late, "red"), first, second} {
		require.NoError(t, admin.Create(ctx, object))
	}

	t.Setenv("POD_NAMESPACE", home)
	commandLine := flag.NewFlagSet("", flag.ContinueOnError)
	flags := namespaces.AddFlags(commandLine)
	require.NoError(t, commandLine.Parse([]string{"--namespaces", early + "," + late}))
	var options ctrl.Options
	repeatable := true // go test -count registers the controller's name again
	options.Controller.SkipNameValidation, options.Metrics.BindAddress = &repeatable, "0"
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() { assert.NoError(t, run(ctx, user.Config(), flags, options)) })

	get := func(object client.Object) error { return admin.Get(ctx, client.ObjectKeyFromObject(object), object) }
	awaitNewSum := func(signature *Signature, old string) string {
		result := resultOf(signature)
		testbed.Eventually(t, func(c *assert.CollectT) {
			require.NoError(c, get(result))
			assert.NotEqual(c, old, result.Data["hmac"])
		})
		return result.Data["hmac"]
	}
	sum := awaitNewSum(first, "")
	assert.NoError(t, get(&coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: home, Name: "signer"}}), "it leads")

	require.NoError(t, admin.Delete(ctx, resultOf(first)))
	assert.Equal(t, sum, awaitNewSum(first, ""), "an owned object is restored")
	require.NoError(t, admin.Update(ctx, newSettings(early, "blue")))
	sum = awaitNewSum(first, sum) // through the field index
	require.NoError(t, admin.Update(ctx, newKey(home, "new")))
	awaitNewSum(first, sum) // through the Secret at home

	require.NoError(t, admin.Create(ctx, binding(late)))
	awaitNewSum(second, "")
	testbed.Eventually(t, func(c *assert.CollectT) {
		held := binding(late)
		require.NoError(c, get(held))
		assert.Contains(c, held.Finalizers, informers.HoldFinalizer)
	})

	record := (&signer{home: home}).recordOf(first)
	require.NoError(t, get(record))
	require.NoError(t, admin.Delete(ctx, first))
	testbed.Eventually(t, func(c *assert.CollectT) { assert.True(c, apierrors.IsNotFound(get(first))) })
	assert.True(t, apierrors.IsNotFound(get(record)), "the finalizer has deleted the record")

	for _, resource := range []string{"/configmaps", "/signatures", "/secrets"} {
		assert.Empty(t, user.Requests("/v1"+resource), "nothing is requested at cluster scope")
	}
	assert.Empty(t, user.Requests(early+"/secrets"))
}

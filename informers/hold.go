package informers

import (
	"context"
	"errors"
	"reflect"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/nsinformer/nsinformer/internal/generated"
	"github.com/nsinformer/nsinformer/internal/hold"
	"github.com/nsinformer/nsinformer/internal/informer"
)

// HoldFinalizer is the finalizer that [Scope.HoldBinding] puts on RoleBindings.
const HoldFinalizer = hold.Finalizer

// HoldBinding keeps the controller's rights in a namespace that is being deleted, until no object
// there has any of the given finalizers. Otherwise the RoleBinding goes first, and those objects
// block the deletion for good. Run it while the controller leads; it returns when ctx ends.
//
// It puts [HoldFinalizer] on the named RoleBinding in each active namespace. Unless the namespace is Terminating,
// it takes that off as soon as the binding is deleted or the namespace stops being active. The binding must
// refer to a ClusterRole that grants get on namespaces, and get, list, watch and patch on that RoleBinding.
func (s *Scope) HoldBinding(ctx context.Context, binding string, finalizers ...string) error {
	ctx, cancel := s.driver.Within(ctx)
	defer cancel()
	switch {
	case binding == "" || len(finalizers) == 0:
		return errors.New("HoldBinding needs the RoleBinding's name and the controller's finalizers")
	case s.driver.Config == nil:
		return errors.New("HoldBinding needs a scope with a config")
	case s.ClusterWide():
		<-ctx.Done() // a ClusterRoleBinding outlives any namespace
		return nil
	}
	config := rest.CopyConfig(s.driver.Config)
	config.QPS, config.Burst = 20, 40
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	spec := typedSpec(&rbacv1.RoleBinding{}, generated.BuiltIn()[reflect.TypeFor[*rbacv1.RoleBinding]()], client, 0, informer.Options{
		Optional: true, Private: true,
		Tweak: func(options *metav1.ListOptions) {
			options.FieldSelector = fields.OneTermEqualSelector("metadata.name", binding).String()
		},
	}, nil)
	return hold.Run(ctx, hold.Settings{Driver: s.driver, Client: client, Bindings: informer.New(s.driver, spec), Name: binding, Finalizers: finalizers})
}

package informers

import (
	"fmt"
	"reflect"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"

	"github.com/nsinformer/nsinformer/internal/generated"
	"github.com/nsinformer/nsinformer/internal/informer"
)

// Adopt puts a new factory, generated for any CRD clientset, on the scope. Give an
// empty object of each kind that the controller uses; Start runs them all. The
// factory keeps its tweak, transform, resync periods and informer name.
//
// Call it before any other use of the factory. A namespaced kind that is not given
// makes no request and never syncs, with an error in the log that names Adopt.
func Adopt[Client any, NewFunc ~func(Client, time.Duration) cache.SharedIndexInformer](
	scope *Scope,
	factory interface {
		InformerFor(runtime.Object, NewFunc) cache.SharedIndexInformer
	},
	objects ...runtime.Object,
) error {
	kinds := generated.Kinds[Client]()
	for _, object := range objects {
		if _, ok := kinds[reflect.TypeOf(object)]; !ok {
			return fmt.Errorf("cannot adopt %T: the factory's clientset cannot list and watch it", object)
		}
	}
	tweak, err := generated.Confine(factory)
	if err != nil {
		return fmt.Errorf("cannot adopt: %w", err)
	}
	for _, object := range objects {
		factory.InformerFor(object, func(client Client, resync time.Duration) cache.SharedIndexInformer {
			return informer.New(scope.driver, typedSpec(object, kinds[reflect.TypeOf(object)], client, resync, informer.Options{Tweak: tweak}, factory))
		})
	}
	return nil
}

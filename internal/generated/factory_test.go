package generated_test

import (
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/informers"

	"github.com/nsinformer/nsinformer/internal/generated"
)

// A laterFactory is a factory whose private fields a later client-go has renamed, or given another type.
type laterFactory struct {
	lock      sync.Mutex
	informers map[string]informers.GenericInformer
}

func TestFactoryWithOtherFieldsIsAnError(t *testing.T) {
	factory := &laterFactory{informers: map[string]informers.GenericInformer{}}
	_, err := generated.Seed(factory, schema.GroupVersionResource{Resource: "pods"}, func() informers.GenericInformer { return nil })
	assert.ErrorContains(t, err, "has no field informers of type")
	_, err = generated.Confine(factory)
	assert.ErrorContains(t, err, "has no field namespace")

	assert.Empty(t, factory.informers)
	assert.True(t, factory.lock.TryLock(), "it is left unlocked")
}

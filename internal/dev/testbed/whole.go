package testbed

import (
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/cache"
)

// ExpectWhole checks that whenever one of the informers adds an object, all of them hold one of that
// name. The function that it returns waits until each has added so many, and gives the verdict.
func ExpectWhole[Informer cache.SharedInformer](t testing.TB, informers ...Informer) (await func(each int)) {
	t.Helper()
	var adds, torn atomic.Int64
	for _, informer := range informers {
		_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: func(obj any) {
			for _, other := range informers {
				if _, exists, _ := other.GetStore().Get(obj); !exists {
					torn.Add(1)
				}
			}
			adds.Add(1)
		}})
		require.NoError(t, err)
	}
	return func(each int) {
		t.Helper()
		Eventually(t, func(c *assert.CollectT) { assert.EqualValues(c, each*len(informers), adds.Load()) })
		assert.Zero(t, torn.Load(), "objects that another informer lacked")
	}
}

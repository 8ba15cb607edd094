package informers_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nsinformer/nsinformer/informers"
	"github.com/nsinformer/nsinformer/namespaces"
)

func TestProblemOfANamespaceOutlastsItsRemoval(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		bound := namespaces.NewSet("a")
		scope := newScope(t, nil, namespaces.Within(namespaces.Static("a"), bound), informers.ScopeOptions{})
		synctest.Wait()
		bound.Remove("a")
		require.Len(t, scope.Status().Problems, 1)
		assert.Contains(t, scope.Status().Problems[0], `namespace "a": left out`)
	})
}

func TestProblemOfAnInformerOutlastsItsPredecessor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := newSimulation(0)
		server.fail(place{"", "configmaps"}, errForbidden)
		scope := newScope(t, nil, namespaces.All(), informers.ScopeOptions{})
		stop := run(t, server.informer(scope, "configmaps"))
		stopSuccessor := run(t, server.informer(scope, "configmaps"))
		pass(time.Minute)
		assert.Len(t, scope.Status().Problems, 1, "it is said once")
		stop()
		require.Len(t, scope.Status().Problems, 1)
		assert.Contains(t, scope.Status().Problems[0], "denied: list on configmaps")
		stopSuccessor()
		assert.Empty(t, scope.Status().Problems)
	})
}

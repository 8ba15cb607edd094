// Package testbed gives tests a real control plane, users who have only
// RoleBindings, and a record of the requests that they make.
package testbed

import (
	"context"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/nsinformer/nsinformer/internal/dev/controlplane"
)

var (
	shared      *controlplane.Plane
	startShared = sync.OnceValue(func() (err error) {
		shared, err = controlplane.Start(context.Background(), controlplane.Options{})
		return err
	})
	serial atomic.Int64
)

// Main runs a package's tests, stops the shared control plane, and fails if goroutines are left.
func Main(m *testing.M, ignore ...goleak.Option) {
	code := m.Run()
	var err error
	if shared != nil {
		err = shared.Stop()
	}
	if err == nil && code == 0 {
		err = goleak.Find(append(ignore, goleak.IgnoreAnyFunction("k8s.io/klog/v2.(*flushDaemon).run.func1"))...)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

// Shared returns the control plane that a package's tests share. The package's TestMain must call [Main].
func Shared(t testing.TB) *controlplane.Plane {
	t.Helper()
	require.NoError(t, startShared())
	return shared
}

// Own returns a control plane for this test alone, to restart or to run controllers on.
func Own(t testing.TB, options controlplane.Options) *controlplane.Plane {
	t.Helper()
	plane, err := controlplane.Start(t.Context(), options)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, plane.Stop()) })
	return plane
}

// Name returns a name with the given prefix that no other test in this process has.
func Name(prefix string) string { return fmt.Sprintf("%s-%d", prefix, serial.Add(1)) }

// Eventually waits until check passes. Its limit is there to end a broken test, not to time one.
func Eventually(t testing.TB, check func(c *assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, check, 2*time.Minute, 10*time.Millisecond)
}

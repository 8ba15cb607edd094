//go:build unix

package replicas

import (
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/sets"
)

const (
	gracefulLimit = 10 * time.Second
	takeOverLimit = 30 * time.Second
	noLimit       = time.Hour
)

func TestScalingKeepsOneWriter(t *testing.T) {
	d := newDeployment(t, settings{Tenants: 20, DrainPeriod: 200 * time.Millisecond, WriteEvery: 500 * time.Millisecond})
	d.change("0 to 1", noLimit, func() { d.scale(1) })
	d.change("1 to 3", noLimit, func() { d.scale(3) })
	d.change("3 to 2", noLimit, func() { d.scale(2) })
	d.finish()
}

func TestFaultsKeepOneWriter(t *testing.T) {
	if !*long {
		t.Skip("takes two minutes: pass -long")
	}
	d := newDeployment(t, settings{Tenants: 40, WriteEvery: 500 * time.Millisecond})
	d.change("0 to 1", gracefulLimit, func() { d.scale(1) })
	d.change("1 to 3", gracefulLimit, func() { d.scale(3) })
	d.change("3 to 5", gracefulLimit, func() { d.scale(5) })
	d.change("5 to 2", gracefulLimit, func() { d.scale(2) })
	for range 2 {
		d.change("rolling update: a new replica is ready", gracefulLimit, func() { d.scale(3) })
		d.change("rolling update: an old one stops", gracefulLimit, func() { d.scale(2) })
	}
	d.change("one starts while another stops", gracefulLimit, func() { d.start(); d.scale(2) })

	d.change("SIGKILL", takeOverLimit, func() { d.remove(syscall.SIGKILL) })
	d.change("1 to 3", gracefulLimit, func() { d.scale(3) })
	d.change("SIGKILL, and a replacement at once", takeOverLimit, func() { d.remove(syscall.SIGKILL); d.start() })

	var stopped *process
	d.change("SIGSTOP", takeOverLimit, func() { stopped = d.remove(syscall.SIGSTOP) })
	d.change("SIGCONT", noLimit, func() {
		require.NoError(t, stopped.command.Process.Signal(syscall.SIGCONT))
		d.live = append(d.live, stopped)
	})

	d.change("the API server restarts", noLimit, func() { require.NoError(t, d.plane.Restart(t.Context())) })
	d.change("3 to 2", noLimit, func() { d.scale(2) })
	d.finish()
}

func TestFourReplicasDivideTwoThousandNamespaces(t *testing.T) {
	if !*long {
		t.Skip("takes two minutes: pass -long")
	}
	d := newDeployment(t, settings{Tenants: 2000})
	d.change("0 to 4", noLimit, func() { d.scale(4) })

	const period = 30 * time.Second
	idleSince := time.Now()
	time.Sleep(period)
	for _, p := range d.live {
		watches := len(p.since(time.Time{}, watchOpened)) - len(p.since(time.Time{}, watchClosed))
		rate := float64(len(p.since(idleSince, leaseRequest))) / time.Since(idleSince).Seconds()
		t.Logf("%d watches, %.2f Lease requests a second", watches, rate)
		assert.InEpsilon(t, d.Tenants/4, watches, 0.2)
		assert.Less(t, rate, 1.0)
	}

	joined, old, moved := time.Now(), d.live, sets.New[string]()
	d.change("4 to 5", gracefulLimit, func() { d.scale(5) })
	for _, r := range d.live[4].since(joined, gained) {
		moved.Insert(r.Namespace)
	}
	t.Logf("%d namespaces moved", moved.Len())
	assert.InEpsilon(t, d.Tenants/5, moved.Len(), 0.25)
	for _, p := range old {
		for _, r := range p.since(joined, gained, lost, handled, read, watchClosed) {
			assert.True(t, moved.Has(r.Namespace), "%s in %s, which did not move", r.Kind, r.Namespace)
		}
	}
	d.finish()
}

package namespaces

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// A Membership is one replica's place in a group that shares namespaces.
type Membership struct {
	Group types.NamespacedName
	// Identity names this replica, and Members all live ones, sorted.
	Identity string
	Members  []string

	// Until is when, by this process's clock, the replica's right to its namespaces ends unless a later
	// Change extends it. A consumer checks it before each write, because a process that
	// was paused may resume a write before the source can report the loss.
	Until time.Time

	// Lapsed says that the replica does not have its share: it has yet to be handed that, or has lost its Lease.
	Lapsed bool

	// Moved holds those of the removed names that are still wanted, and so go to another replica.
	Moved []string

	// Draining is set if the Change removes names. A consumer that may still have work in flight there
	// adds to it before report returns, and is done when that work has ended. Only then are they handed on.
	Draining *sync.WaitGroup
}

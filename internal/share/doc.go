// Package share is the protocol by which replicas divide namespaces among themselves, so that no
// namespace ever has two owners. It is a pure state machine: it has no clock, goroutine or client.
//
//  1. Each replica keeps one Lease, renews it every 2 s, and watches the Leases of its group.
//  2. A Lease with a holder is a member. A namespace belongs to the member that ranks highest for it.
//  3. A replica that sees a new member drops the namespaces that now belong to the newcomer. When its
//     work in them has drained, it yields: it lists the newcomer's UID on its own Lease.
//  4. A newcomer takes nothing until every other member has yielded to it.
//  5. A replica drops everything 15 s after it sent its last successful renewal.
//  6. A replica that shuts down drops everything, drains, and releases its Lease by clearing the holder.
//  7. Any member releases a Lease that it has seen unchanged for 20 s. Released Leases are deleted.
//  8. A Lease that disappears without being released counts as a member for another 20 s.
//
// Late events do no harm, for two reasons. Every write to a Lease names the version that it replaces,
// so a release fails if the holder has renewed meanwhile, and a renewal fails after a release. And of
// any two members, the later one sees the earlier one's Lease no later than its own, and so waits for it.
//
// No replica reads a time that another wrote. Clocks need only run at about the same speed.
package share

import "time"

const (
	// RenewEvery is the time between two renewals, and between two attempts at any other write.
	RenewEvery = 2 * time.Second
	// HoldFor is how long after sending a successful renewal a replica may keep its namespaces.
	HoldFor = 15 * time.Second
	// LeaseDuration is how long a Lease must stay unchanged before others release it. What it
	// has over HoldFor is for work to drain, and for clocks that run at different speeds.
	LeaseDuration = 20 * time.Second

	// DrainLimit is how long a replica that shuts down waits for its work to drain. After that
	// it lets its Lease run out. With releaseLimit, it fits in a Pod's default grace period of 30 s.
	DrainLimit = 20 * time.Second
	// releaseLimit is how long a replica that has drained tries to release and delete its Lease.
	releaseLimit = 5 * time.Second

	// steadyFor is how long a replica must have renewed without a gap before it releases another's Lease.
	// After an outage every Lease looks expired, and the first replica to reconnect would evict all the rest.
	steadyFor = 3 * RenewEvery
)

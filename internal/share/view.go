package share

import (
	"maps"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
)

// A sighting is the last that a replica saw of one Lease.
type sighting struct {
	lease *coordinationv1.Lease
	// at is when the replica saw this version appear, or disappear.
	at time.Time
	// vanished is set if the Lease disappeared without being released. Its holder may still be at work.
	vanished bool
}

func (s *sighting) expired(now time.Time) bool { return now.Sub(s.at) >= duration(s.lease) }

// A view is the group's Leases as one replica has seen them, by name.
type view map[string]*sighting

// See takes in a Lease that was added or changed.
func (r *Replica) See(now time.Time, lease *coordinationv1.Lease) {
	if last := r.view[lease.Name]; last == nil || last.vanished || last.lease.ResourceVersion != lease.ResourceVersion {
		r.view[lease.Name] = &sighting{lease: lease, at: now}
	}
}

// SeeDeleted takes in the deletion of a Lease.
func (r *Replica) SeeDeleted(now time.Time, name string) {
	switch last := r.view[name]; {
	case last == nil || last.vanished:
	case holder(last.lease) == "" || name == r.id.LeaseName:
		delete(r.view, name)
	default:
		last.at, last.vanished = now, true
	}
}

// SeeAll takes in a list of all the group's Leases. It must be no older than what the replica has seen.
func (r *Replica) SeeAll(now time.Time, leases []*coordinationv1.Lease) {
	missing := maps.Clone(r.view)
	for _, lease := range leases {
		r.See(now, lease)
		delete(missing, lease.Name)
	}
	for name := range missing {
		r.SeeDeleted(now, name)
	}
}

// SetWatching says whether the Leases have been listed and are being watched. A replica joins only then.
func (r *Replica) SetWatching(watching bool) { r.watching = watching }

// members returns the names of the Leases that have a holder, sorted.
func (v view) members() []string {
	names := make([]string, 0, len(v))
	for name, seen := range v {
		if holder(seen.lease) != "" {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// holders returns the holders of the named Leases, sorted.
func (v view) holders(names []string) []string {
	holders := make([]string, len(names))
	for i, name := range names {
		holders[i] = holder(v[name].lease)
	}
	slices.Sort(holders)
	return holders
}

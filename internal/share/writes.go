package share

import (
	"maps"
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
)

// A Verb says what a Write does.
type Verb string

// Renew and Release are updates. All but Create must fail unless the Lease's UID and version are the server's.
const (
	Create  Verb = "create"
	Renew   Verb = "renew"
	Release Verb = "release"
	Delete  Verb = "delete"
)

// A Write is one request to the API server.
type Write struct {
	Verb  Verb
	Lease *coordinationv1.Lease
}

// An attempt is the latest write to one Lease.
type attempt struct {
	verb     Verb
	version  string // that the write replaces
	sent     time.Time
	inFlight bool
	failures int   // in a row
	err      error // of the last failure
}

// writes returns the writes that are due. Each replaces the version in the view, so a
// replica whose watch has stalled, and which would never yield, cannot renew either.
func (r *Replica) writes(now time.Time) (writes []Write) {
	// try sends a write every RenewEvery, or at once if it is urgent and no repetition.
	try := func(verb Verb, name, version string, urgent bool, lease func() *coordinationv1.Lease) {
		last := r.attempts[name]
		switch {
		case last == nil:
			last = &attempt{}
			r.attempts[name] = last
		case last.inFlight, now.Sub(last.sent) < RenewEvery && (!urgent || last.version == version):
			return
		}
		last.verb, last.version, last.sent, last.inFlight = verb, version, now, true
		writes = append(writes, Write{verb, lease()})
	}

	if r.view[r.id.LeaseName] == nil && r.watching && r.wanted != nil && !r.leaving() {
		try(Create, r.id.LeaseName, "", true, func() *coordinationv1.Lease { return newLease(r.id, now) })
	}
	mayEvict := r.renewing(now) && now.Sub(r.term.steadySince) >= steadyFor && !r.leaving()
	for _, name := range slices.Sorted(maps.Keys(r.view)) {
		seen, own := r.view[name], name == r.id.LeaseName
		switch lease := seen.lease; {
		case seen.vanished:
		case holder(lease) == "":
			try(Delete, name, lease.ResourceVersion, true, lease.DeepCopy)
		case own && r.leaving() && len(r.drains) == 0, !own && mayEvict && seen.expired(now):
			try(Release, name, lease.ResourceVersion, true, func() *coordinationv1.Lease { return released(lease) })
		case own:
			yields := r.yields()
			urgent := r.term.steadySince.IsZero() || yields != r.term.yields
			try(Renew, name, lease.ResourceVersion, urgent, func() *coordinationv1.Lease { return renewed(lease, yields, now) })
		}
	}

	// Forget the attempts on other Leases that have since changed or gone, and their failures too.
	maps.DeleteFunc(r.attempts, func(name string, last *attempt) bool {
		seen := r.view[name]
		return name != r.id.LeaseName && !last.inFlight && (seen == nil || seen.lease.ResourceVersion != last.version)
	})
	return writes
}

// yields returns the value of YieldsAnnotation.
func (r *Replica) yields() string {
	var uids []string
	// A newcomer cannot wait for a member whose Lease was deleted before it came, so this replica waits in its place.
	own, someVanished := r.view[r.id.LeaseName], false
	for _, seen := range r.view {
		someVanished = someVanished || seen.vanished
	}
	for uid, drain := range r.yieldAfter {
		if someVanished && (own == nil || !yieldsTo(own.lease, uid)) {
			continue
		}
		if len(r.drains) == 0 || r.drains[0] > drain {
			uids = append(uids, string(uid))
		}
	}
	slices.Sort(uids)
	return strings.Join(uids, ",")
}

// Wrote takes in the outcome of a write. A write that failed may still have taken effect, or do so later.
func (r *Replica) Wrote(write Write, err error) {
	last := r.attempts[write.Lease.Name]
	last.inFlight, last.err = false, err
	if err != nil {
		last.failures++
		return
	}
	last.failures = 0
	if write.Verb != Renew || write.Lease.UID != r.term.uid {
		return
	}
	// Counting from the sending is safe: no other replica saw the new version before then.
	if previous := r.until.Add(-HoldFor); r.term.steadySince.IsZero() || last.sent.Sub(previous) > steadyFor {
		r.term.steadySince = last.sent
	}
	r.until, r.term.yields = last.sent.Add(HoldFor), write.Lease.Annotations[YieldsAnnotation]
}

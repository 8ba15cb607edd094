package driver

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/nsinformer/nsinformer/internal/lifecycle"
	"github.com/nsinformer/nsinformer/namespaces"
)

// A Status describes a whole scope. Package informers documents the fields.
type Status struct {
	Informers          int
	Unsynced, Problems []string
	Namespaces         []NamespaceStatus
	NoneWanted         bool
	Share              *namespaces.Membership

	Watches, Errors, Probes, FencedWrites int64
}

// Status describes the scope as it is now.
func (d *Driver) Status() Status {
	status := Status{Watches: d.Pacer.Watches(), Errors: d.errors.Load(), FencedWrites: d.fenced.Load()}
	if d.reviewer != nil {
		status.Probes = d.reviewer.Requests()
	}
	d.mu.RLock()
	running := d.running.UnsortedList()
	status.NoneWanted, status.Share = d.noneWanted(), d.share
	if !d.machine.Answered() && !d.Options.ClusterWide {
		status.Problems = append(status.Problems, "the namespace source has not answered yet")
	}
	for subject, err := range d.problems.All() {
		status.Problems = append(status.Problems, fmt.Sprintf("%s: %v", subject, err))
	}
	var snapshots []snapshot
	for namespace := range d.machine.Statuses() {
		snapshots = append(snapshots, d.snapshot(namespace))
	}
	d.mu.RUnlock()

	for _, snapshot := range snapshots {
		status.Namespaces = append(status.Namespaces, snapshot.explain())
	}
	status.Informers = len(running)
	for _, informer := range running {
		if !informer.HasSynced() {
			status.Unsynced = append(status.Unsynced, informer.Needs().String())
		}
	}
	slices.Sort(status.Unsynced)
	slices.Sort(status.Problems)
	slices.SortFunc(status.Namespaces, func(a, b NamespaceStatus) int { return cmp.Compare(a.Namespace, b.Namespace) })
	return status
}

// NamespaceStatus describes one namespace, wanted or not.
func (d *Driver) NamespaceStatus(namespace string) NamespaceStatus {
	if d.Options.ClusterWide {
		return NamespaceStatus{Namespace: namespace, State: lifecycle.Active, Reason: lifecycle.Watching, Message: "watched cluster-wide"}
	}
	d.mu.RLock()
	snapshot := d.snapshot(d.machine.Status(namespace))
	d.mu.RUnlock()
	return snapshot.explain()
}

// Active reports whether a namespace is visible in the scope's informers.
func (d *Driver) Active(namespace string) bool {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return d.Options.ClusterWide || d.machine.Active(namespace)
}

// Counts counts namespaces. Its Records covers all that the Driver keeps for one, except for its name if it is fenced.
func (d *Driver) Counts() lifecycle.Counts {
	d.mu.RLock()
	defer d.mu.RUnlock()
	counts := d.machine.Counts()
	counts.Records = max(counts.Records, len(d.alarms), len(d.work), len(d.stranded))
	return counts
}

// NothingToLoad reports whether every wanted namespace, if there is any, is asleep.
func (d *Driver) NothingToLoad() bool {
	d.mu.RLock()
	defer d.mu.RUnlock()
	counts := d.machine.Counts()
	return counts.Wanted == counts.Asleep && !d.lapsed()
}

// Missed takes a read in a namespace that the informer does not hold, which wakes it if it sleeps.
// blind says that the reader got an empty list, and no error.
func (d *Driver) Missed(namespace string, blind bool) {
	if (blind || d.Options.Lifecycle.Linger > 0) && !d.Options.ClusterWide && isValid(namespace) {
		d.do(func() { d.machine.Read(namespace, blind) })
	}
}

func isValid(namespace string) bool { return namespaces.ValidateNames(namespace) == nil }

// Ready returns why the scope is not ready, or nil.
func (d *Driver) Ready() error {
	status := d.Status()
	var faults []string
	if len(status.Unsynced) > 0 {
		faults = append(faults, "not synced: "+strings.Join(status.Unsynced, ", "))
	}
	waiting := slices.DeleteFunc(slices.Clone(status.Namespaces), func(n NamespaceStatus) bool {
		return n.State == lifecycle.Active || n.State == lifecycle.Sleeping || n.Reason == lifecycle.NoInformer
	})
	if len(waiting) > 0 && len(waiting) == len(status.Namespaces) && !d.Options.Lifecycle.Everywhere {
		faults = append(faults, fmt.Sprintf("none of %d wanted namespaces is active", len(waiting)))
	}
	if status.Share != nil && status.Share.Lapsed {
		faults = append(faults, "this replica does not hold its share")
	}
	if fault := d.uselessInformers(); fault != "" && len(status.Problems) > 0 {
		faults = append(faults, fault)
	}
	if len(faults) == 0 {
		return nil
	}
	for _, n := range waiting[:min(len(waiting), 3)] {
		faults = append(faults, fmt.Sprintf("namespace %s is %s: %s", n.Namespace, n.State, n.Message))
	}
	return errors.New(strings.Join(append(faults, status.Problems...), "; "))
}

// uselessInformers describes informers that may have synced, but that the controller cannot work with.
func (d *Driver) uselessInformers() string {
	d.mu.RLock()
	defer d.mu.RUnlock()
	for member := range d.members {
		if member.Hopeless() != nil {
			return "a required informer holds no namespace"
		}
	}
	for informer := range d.running {
		if traits := informer.Traits(); traits.Blind && !traits.Optional {
			return "a required informer cannot list"
		}
	}
	holds := func(informer Informer) bool { return informer.Store().HoldsAny() }
	if d.Options.ClusterWide && len(d.running) > 0 && !slices.ContainsFunc(d.running.UnsortedList(), holds) {
		return "no informer has loaded"
	}
	return ""
}

// noteFinalizers counts the objects that a denial leaves half deleted. Deleting a
// namespace deletes its RoleBindings first, so this is how a stuck deletion looks.
func (d *Driver) noteFinalizers(hidden []*lifecycle.Feed) {
	for _, f := range hidden {
		if d.machine.Status(f.Namespace).State != lifecycle.Parked {
			continue
		}
		for _, object := range d.tasks[f].Partition.Objects() {
			if o, err := meta.Accessor(object); err == nil && o.GetDeletionTimestamp() != nil && len(o.GetFinalizers()) > 0 {
				d.stranded[f.Namespace]++
			}
		}
	}
}

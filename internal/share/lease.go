package share

import (
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
)

// The stored format, which docs/sharing.md describes.
const (
	// GroupLabel holds the name of the group.
	GroupLabel = "nsinformer.io/share-group"
	// YieldsAnnotation holds the UIDs of the Leases that this one's holder has yielded to, separated by commas.
	YieldsAnnotation = "nsinformer.io/yields-to"
)

// An Identity says who a replica is.
type Identity struct {
	Group types.NamespacedName
	// LeaseName decides the replica's share, and Holder is its name for people. No other replica has either.
	LeaseName, Holder string
}

func newLease(id Identity, now time.Time) *coordinationv1.Lease {
	return &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Namespace: id.Group.Namespace, Name: id.LeaseName, Labels: map[string]string{GroupLabel: id.Group.Name}},
		Spec: coordinationv1.LeaseSpec{
			HolderIdentity:       &id.Holder,
			LeaseDurationSeconds: ptr.To(int32(LeaseDuration / time.Second)),
			AcquireTime:          &metav1.MicroTime{Time: now},
		},
	}
}

func renewed(lease *coordinationv1.Lease, yields string, now time.Time) *coordinationv1.Lease {
	lease = lease.DeepCopy()
	metav1.SetMetaDataAnnotation(&lease.ObjectMeta, YieldsAnnotation, yields)
	// The server accepts an update that changes nothing, but no other replica would see it.
	if last := lease.Spec.RenewTime; last != nil && last.UnixMicro() == now.UnixMicro() {
		now = now.Add(time.Microsecond)
	}
	lease.Spec.RenewTime = &metav1.MicroTime{Time: now}
	return lease
}

func released(lease *coordinationv1.Lease) *coordinationv1.Lease {
	lease = lease.DeepCopy()
	lease.Spec.HolderIdentity = nil
	return lease
}

func holder(lease *coordinationv1.Lease) string { return ptr.Deref(lease.Spec.HolderIdentity, "") }

// duration honours a holder that asks for longer than we do, as a later release may.
func duration(lease *coordinationv1.Lease) time.Duration {
	return max(LeaseDuration, time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0))*time.Second)
}

func yieldsTo(lease *coordinationv1.Lease, uid types.UID) bool {
	return slices.Contains(strings.Split(lease.Annotations[YieldsAnnotation], ","), string(uid))
}

package share

import (
	"bytes"
	"crypto/sha256"
)

// Owner returns the Lease name that ranks highest for a namespace, or "" if there is none.
//
// This is rendezvous hashing, and part of the stored format: replicas that ranked
// differently would give a namespace two writers during an upgrade.
func Owner(namespace string, leaseNames []string) string {
	var owner string
	var best [sha256.Size]byte
	for _, name := range leaseNames {
		if rank := sha256.Sum256([]byte(name + "/" + namespace)); bytes.Compare(rank[:], best[:]) > 0 {
			owner, best = name, rank
		}
	}
	return owner
}

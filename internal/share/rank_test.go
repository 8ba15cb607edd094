package share_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/nsinformer/nsinformer/internal/share"
)

// The expected owners were worked out with another SHA-256, from the rule in docs/sharing.md.
func TestOwnerIsAStoredFormat(t *testing.T) {
	t.Parallel()
	for namespace, owner := range map[string]string{
		"default": "web-c", "team-a": "web-c", "team-b": "web-b", "team-c": "web-a", "team-d": "web-c", "team-e": "web-b",
	} {
		assert.Equal(t, owner, share.Owner(namespace, []string{"web-a", "web-b", "web-c"}), namespace)
		assert.Equal(t, owner, share.Owner(namespace, []string{"web-c", "web-b", "web-a"}), namespace)
	}
}

func TestOwnerIsFair(t *testing.T) {
	t.Parallel()
	for group := range 10 {
		var leases []string
		for i := range 4 {
			leases = append(leases, fmt.Sprintf("web-%d-%d", group, i))
		}
		shares := map[string]int{}
		for i := range 2000 {
			shares[share.Owner(fmt.Sprintf("team-%d", i), leases)]++
		}
		for _, lease := range leases {
			assert.InEpsilon(t, 500, shares[lease], 0.2)
		}
	}
}

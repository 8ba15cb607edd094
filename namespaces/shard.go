package namespaces

import (
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
)

const maxShards = 4096

// Shard wants the share of source that belongs to replica index, counted from 0, of count.
// Every name has exactly one shard, the same in every process and release, and going from
// n shards to n+1 moves about 1/(n+1) of the names, all of them to the new one.
//
// Replicas that disagree on count can share a namespace, so stop all the old ones before
// starting any with a new count. source may not be [All].
func Shard(source Source, index, count int) Source {
	switch {
	case count < 1 || count > maxShards:
		return invalid{fmt.Errorf("the shard count is %d, but must be from 1 to %d", count, maxShards)}
	case index < 0 || index >= count:
		return invalid{fmt.Errorf("the shard index is %d, but with %d shards must be from 0 to %d", index, count, count-1)}
	}
	return combine("Shard", []Source{source}, func(name string, _ []bool) (bool, error) { return shardOf(name, count) == index, nil })
}

// shardOf is rendezvous hashing: the name seeds a stream of scores, one for each shard, and the
// highest wins. Both algorithms are fixed by specifications. Changing either would give a
// namespace two writers during an upgrade.
func shardOf(name string, count int) int {
	scores := rand.NewChaCha8(sha256.Sum256([]byte(name)))
	winner, best := 0, uint64(0)
	for shard := range count {
		if score := scores.Uint64(); score > best {
			winner, best = shard, score
		}
	}
	return winner
}

// Ordinal returns the number that ends the name of this StatefulSet pod, for use as a
// shard index. The name is $POD_NAME, or else the host name.
func Ordinal() (int, error) {
	pod := os.Getenv("POD_NAME")
	if pod == "" {
		host, err := os.Hostname()
		if err != nil {
			return 0, fmt.Errorf("finding the pod's name: %w: set POD_NAME", err)
		}
		pod, _, _ = strings.Cut(host, ".")
	}
	dash := strings.LastIndexByte(pod, '-')
	ordinal, err := strconv.Atoi(pod[dash+1:])
	if dash < 0 || err != nil {
		return 0, fmt.Errorf("the pod name %q does not end in an ordinal: run as a StatefulSet, and set POD_NAME if the host name differs", pod)
	}
	return ordinal, nil
}

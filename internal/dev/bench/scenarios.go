package main

import "slices"

// An entry is an interface through which a controller reads.
type entry string

const (
	typed        entry = "typed"
	unstructured entry = "dynamic"
	metadataOnly entry = "metadata"
	ctrlRuntime  entry = "controller-runtime"
)

// A way is how the namespaces are watched.
type way string

const (
	ours        way = "nsinformer"
	peer        way = "per namespace"
	clusterWide way = "cluster-wide"
)

type contender struct {
	Entry entry
	Way   way
	// Plain turns client-go's streaming lists off.
	Plain bool
}

func (c contender) String() string {
	name := string(c.Way) + ", " + string(c.Entry)
	if c.Plain {
		name += ", streaming off"
	}
	return name
}

// field returns ours, the peer in both its modes, and the limit, for each entry.
func field(entries ...entry) (contenders []contender) {
	for _, e := range entries {
		contenders = append(contenders, contender{e, ours, false}, contender{e, peer, false}, contender{e, peer, true}, contender{e, clusterWide, false})
	}
	return contenders
}

// rivals is field without the limit.
func rivals(entries ...entry) []contender {
	return slices.DeleteFunc(field(entries...), func(c contender) bool { return c.Way == clusterWide })
}

// A shape is what is watched. Each namespace has five objects of each kind, except that
// Secrets are skewed: the first namespace has 20,000, and the others none.
type shape struct {
	Namespaces int
	Kinds      []string
	Handlers   int
	// QPS is the client's rate limit, or 0 for none.
	QPS float32
	// Shards is how many processes divide the namespaces, or 0 for one.
	Shards int
}

type scenario struct {
	name, title string
	shape
	contenders []contender
	steps      []step // after the sync
}

const headline = "configmaps-2000"

var (
	tiny     = []string{"ConfigMap"}
	both     = field(typed, ctrlRuntime)
	justOurs = []contender{{Entry: typed, Way: ours}}
	atRest   = []step{memory, reads}
	inMotion = []step{memory, reads, events}
)

// scenarios only ever add namespaces, so a cluster-wide informer sees the same objects as the others.
var scenarios = []scenario{
	{"configmaps-10", "10 namespaces of ConfigMaps, 3 handlers", shape{10, tiny, 3, 0, 0}, both, inMotion},
	{"change-20", "Adding and removing one of 20 namespaces", shape{20, tiny, 3, 0, 0}, justOurs, []step{change}},
	{"configmaps-200", "200 namespaces of ConfigMaps, 1 handler", shape{200, tiny, 1, 0, 0}, both, atRest},
	{"kinds-200", "200 namespaces of five kinds, 1 handler", shape{200, []string{"ConfigMap", "Pod", "ServiceAccount", "PodTemplate", "Lease"}, 1, 0, 0}, both, []step{memory}},
	{"skewed-200", "20,000 Secrets in one of 200 namespaces, 3 handlers", shape{200, []string{"Secret"}, 3, 0, 0}, both, inMotion},
	{headline, "2,000 namespaces of ConfigMaps, 3 handlers", shape{2000, tiny, 3, 0, 0}, both, []step{memory, reads, events, busyReads}},
	{"untyped-2000", "The same, through dynamic and metadata factories", shape{2000, tiny, 3, 0, 0}, field(unstructured, metadataOnly), inMotion},
	{"qps40-2000", "The same, with a client limit of 40 requests a second", shape{2000, tiny, 3, 40, 0}, rivals(typed, unstructured), nil},
	{"qps5-2000", "The same, with a client limit of 5 requests a second", shape{2000, tiny, 3, 5, 0}, rivals(typed, ctrlRuntime), nil},
	{"change-2000", "Adding and removing one of 2,000 namespaces", shape{2000, tiny, 3, 0, 0}, justOurs, []step{change}},
	{"shards-2000", "2,000 namespaces in two shards: the larger, and the server's cost for both", shape{2000, tiny, 3, 0, 2}, justOurs, []step{memory, serverCost}},
	{"restart-2000", "The API server is killed and started again, with 6,000 RoleBindings", shape{2000, tiny, 3, 0, 0},
		append(rivals(typed), contender{ctrlRuntime, peer, false}), []step{restart}},
	{"pods-2000", "2,000 namespaces of Pods, 3 handlers", shape{2000, []string{"Pod"}, 3, 0, 0}, both, []step{memory}},
}

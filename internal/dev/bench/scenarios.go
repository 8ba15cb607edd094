package main

import (
	"fmt"
	"slices"
	"time"
)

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
	ours way = "nsinformer"
	// These two set OnDemand to the shape's first kind: over named namespaces, and with namespaces.All.
	onDemand    way = "nsinformer on demand"
	onDemandAll way = "nsinformer on demand, All"
	peer        way = "per namespace"
	clusterWide way = "cluster-wide"
)

func (w way) isOurs() bool { return w != peer && w != clusterWide }

type contender struct {
	Entry entry
	Way   way
	// Streaming turns client-go's streaming lists on, as they are by default from 0.35. The peers are faster without.
	Streaming bool
}

func (c contender) String() string {
	name := string(c.Way) + ", " + string(c.Entry)
	if c.Streaming {
		name += ", streaming lists"
	}
	return name
}

// field returns each way through each entry.
func field(ways []way, entries ...entry) (contenders []contender) {
	for _, w := range ways {
		for _, e := range entries {
			contenders = append(contenders, contender{Entry: e, Way: w})
		}
	}
	return contenders
}

// A shape is what is watched. The table of kinds says where their objects are.
type shape struct {
	Namespaces int
	Kinds      []string
	Handlers   int
	// QPS is the client's rate limit, or 0 for none.
	QPS float32
	// Delay is added to each request. The sync then lasts until every watch is open.
	Delay time.Duration
}

type scenario struct {
	name, title string
	shape
	contenders []contender
	steps      []step // after the sync
}

const headline = "configmaps-2000"

var (
	allEntries = []entry{typed, ctrlRuntime, unstructured, metadataOnly}
	rivals     = []way{ours, peer}
	threeWays  = []way{ours, clusterWide, peer}
	inMotion   = []step{memory, reads, events}
	otherKinds = []string{"ServiceAccount", "Lease", "LimitRange", "ResourceQuota"}
)

func configMaps(namespaces int) shape {
	return shape{Namespaces: namespaces, Kinds: []string{"ConfigMap"}, Handlers: 3}
}

func delayed(namespaces, milliseconds int, entries ...entry) scenario {
	s := configMaps(namespaces)
	s.Delay = time.Duration(milliseconds) * time.Millisecond
	return scenario{
		fmt.Sprintf("delay%d-%d", milliseconds, namespaces), fmt.Sprintf("%d namespaces, with %v added to each request", namespaces, s.Delay),
		s, field(rivals, entries...), nil,
	}
}

// A kind never has fewer objects in a later scenario, so a cluster-wide informer sees the same objects as the others.
var scenarios = []scenario{
	{"configmaps-10", "10 namespaces of ConfigMaps", configMaps(10), field(threeWays, typed), []step{memory, reads}},
	{"configmaps-200", "200 namespaces of ConfigMaps", configMaps(200), field(threeWays, typed, ctrlRuntime), []step{memory, reads}},
	delayed(200, 10, typed, ctrlRuntime), delayed(200, 30, allEntries...), delayed(200, 50, typed, ctrlRuntime),
	{
		"demand-1000", "1,000 namespaces of six kinds, a tenth of them with the controller's own",
		shape{Namespaces: 1000, Kinds: slices.Concat([]string{"PodTemplate", "ConfigMap"}, otherKinds), Handlers: 1},
		slices.Concat(field([]way{onDemand, onDemandAll}, allEntries...), field([]way{clusterWide}, allEntries...), field([]way{peer}, typed, ctrlRuntime)),
		[]step{memory, wake},
	},
	{
		"occupied-1000", "The same, with the controller's own kind in every namespace",
		shape{Namespaces: 1000, Kinds: slices.Concat([]string{"ConfigMap", "PodTemplate"}, otherKinds), Handlers: 1},
		field([]way{ours, onDemand}, typed), []step{memory},
	},
	{
		headline, "2,000 namespaces of ConfigMaps", configMaps(2000),
		append(field(threeWays, typed, ctrlRuntime), contender{typed, peer, true}), inMotion,
	},
	{"untyped-2000", "The same, through dynamic and metadata factories", configMaps(2000), field(rivals, unstructured, metadataOnly), []step{memory, reads}},
	delayed(2000, 10, typed), delayed(2000, 30, typed), delayed(2000, 50, typed),
	{
		"qps5-2000", "2,000 namespaces, with a client limit of 5 requests a second",
		shape{Namespaces: 2000, Kinds: []string{"ConfigMap"}, Handlers: 3, QPS: 5},
		append(field([]way{ours}, typed, ctrlRuntime, unstructured), contender{Entry: typed, Way: peer}), nil,
	},
	{"change-2000", "Adding and removing one of 2,000 namespaces, and the server's cost", configMaps(2000), field([]way{ours}, typed), []step{change, serverCost}},
	{"restart-2000", "The API server is killed and started again, with 6,000 RoleBindings", configMaps(2000), field(rivals, typed), []step{restart}},
	{
		"skewed-200", "20,000 Secrets in one of 200 watched namespaces", shape{Namespaces: 200, Kinds: []string{"Secret"}, Handlers: 3},
		field(threeWays, typed), []step{memory, reads},
	},
}

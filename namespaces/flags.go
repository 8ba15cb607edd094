package namespaces

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"
)

const (
	watchNamespaceVariable = "WATCH_NAMESPACE"
	defaultConfigMapKey    = "namespaces"
)

// Flags holds an operator's choice of namespaces.
type Flags struct {
	pattern                Pattern
	selector               labels.Selector
	file, configMap        string
	all                    bool
	shardIndex, shardCount *int
}

// AddFlags registers these flags. With pflag, pass fs to AddGoFlagSet afterwards.
//
//	--namespaces              a pattern, as for [Parse]
//	--namespace-selector      a label selector
//	--namespaces-file         a path, as for [File]
//	--namespaces-configmap    [namespace/]name[:key], as for [ConfigMap]
//	--all-namespaces          [All], and no other of these flags
//	--namespace-shard-count   the count for [Shard]
//	--namespace-shard-index   the index for Shard, by default the pod's [Ordinal]
func AddFlags(fs *flag.FlagSet) *Flags {
	f := &Flags{}
	fs.Var(&f.pattern, "namespaces", "Namespaces to watch, as a `pattern` of names, globs, /regexes/ and !exclusions. Narrows a file or ConfigMap. Defaults to $"+watchNamespaceVariable+", or else the controller's own namespace.")
	fs.Func("namespace-selector", "Watch only namespaces whose labels match this `selector`.", f.addSelector)
	fs.Func("namespaces-file", "Watch the namespaces listed in the file at this `path`, and follow its changes.", setOnce(&f.file))
	fs.Func("namespaces-configmap", "Watch the namespaces listed in this ConfigMap, given as `[namespace/]name[:key]`, and follow its changes. The key defaults to \""+defaultConfigMapKey+"\".", setOnce(&f.configMap))
	fs.BoolVar(&f.all, "all-namespaces", false, "Watch the whole cluster. Needs a ClusterRoleBinding.")
	fs.Func("namespace-shard-count", "Divide the namespaces among this `number` of replicas.", setNumber(&f.shardCount))
	fs.Func("namespace-shard-index", "This replica's `number` among the shards, from 0. Defaults to its StatefulSet ordinal.", setNumber(&f.shardIndex))
	return f
}

func (f *Flags) addSelector(text string) error {
	requirements, err := labels.ParseToRequirements(text)
	if err != nil {
		return err
	}
	if len(requirements) == 0 {
		return errors.New(`the selector is empty: for every namespace, use --namespaces "*"`)
	}
	if f.selector == nil {
		f.selector = labels.NewSelector()
	}
	f.selector = f.selector.Add(requirements...)
	return nil
}

func setOnce(value *string) func(string) error {
	return func(text string) error {
		switch {
		case strings.TrimSpace(text) == "":
			return errors.New("the value is empty")
		case *value != "":
			return fmt.Errorf("the flag is already set to %q", *value)
		}
		*value = text
		return nil
	}
}

func setNumber(value **int) func(string) error {
	return func(text string) error {
		number, err := strconv.Atoi(strings.TrimSpace(text))
		if err != nil {
			return errors.New("not a whole number")
		}
		*value = &number
		return nil
	}
}

// Source returns the valid Source that the parsed flags describe. config may be nil if
// that needs no cluster.
//
// A file or a ConfigMap lists candidates, which the pattern and the selector narrow.
// With neither, the pattern and the selector apply to the cluster, and $WATCH_NAMESPACE
// stands in for a missing --namespaces. With nothing set, the source is the controller's
// [Own] namespace. An empty value is an error.
func (f *Flags) Source(config *rest.Config) (Source, error) {
	if f.all {
		if f.pattern.parsed || f.selector != nil || f.file != "" || f.configMap != "" || f.shardCount != nil || f.shardIndex != nil {
			return nil, errors.New(`--all-namespaces cannot be combined with other namespace flags: to narrow or shard every namespace, use --namespaces "*"`)
		}
		return All(), nil
	}
	filter, err := f.filter()
	if err != nil {
		return nil, err
	}
	source, err := f.candidates(config, filter)
	if err != nil {
		return nil, err
	}
	if source == nil {
		source, filter = Discover(config, filter), Filter{}
	}
	// Sharding comes first, so that a replica reads the labels of its own share only.
	if source, err = f.shard(source); err != nil {
		return nil, err
	}
	if filter.Pattern != nil || filter.Selector != nil {
		source = Select(config, source, filter)
	}
	if err := source.Validate(); err != nil {
		return nil, err
	}
	return source, nil
}

func (f *Flags) filter() (Filter, error) {
	if f.pattern.parsed {
		return Filter{Pattern: &f.pattern, Selector: f.selector}, nil
	}
	text, set := os.LookupEnv(watchNamespaceVariable)
	if !set || f.file != "" || f.configMap != "" {
		return Filter{Selector: f.selector}, nil
	}
	pattern, err := Parse(text)
	if errors.Is(err, errEmpty) {
		err = errors.New("it is set but empty: name namespaces, unset it for the controller's own, or pass --all-namespaces")
	}
	if err != nil {
		return Filter{}, fmt.Errorf("%s: %w", watchNamespaceVariable, err)
	}
	return Filter{Pattern: pattern, Selector: f.selector}, nil
}

// candidates returns the source of the names to filter, or nil if they must be discovered.
func (f *Flags) candidates(config *rest.Config, filter Filter) (Source, error) {
	switch {
	case f.file != "" && f.configMap != "":
		return nil, errors.New("give either --namespaces-file or --namespaces-configmap, not both")
	case f.file != "":
		return File(config, f.file), nil
	case f.configMap != "":
		reference, key, keyed := strings.Cut(f.configMap, ":")
		if !keyed {
			key = defaultConfigMapKey
		}
		own, _ := Own() // needed only for a bare name, and ParseQualified says so
		name, err := ParseQualified(reference, own)
		if err != nil {
			return nil, fmt.Errorf("--namespaces-configmap: %w", err)
		}
		return ConfigMap(config, name, key), nil
	case filter.Pattern == nil && filter.Selector == nil:
		own, err := Own()
		if err != nil {
			return nil, fmt.Errorf("neither --namespaces nor %s is set, and %w", watchNamespaceVariable, err)
		}
		return Static(own), nil
	}
	names, _ := filter.Pattern.names()
	return names, nil
}

func (f *Flags) shard(source Source) (Source, error) {
	switch {
	case f.shardCount == nil && f.shardIndex == nil:
		return source, nil
	case f.shardCount == nil:
		return nil, errors.New("--namespace-shard-index needs --namespace-shard-count")
	case f.shardIndex != nil:
		return Shard(source, *f.shardIndex, *f.shardCount), nil
	}
	index, err := Ordinal()
	if err != nil {
		return nil, fmt.Errorf("--namespace-shard-index is not set, and %w", err)
	}
	return Shard(source, index, *f.shardCount), nil
}

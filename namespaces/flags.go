package namespaces

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
)

const (
	watchNamespaceVariable = "WATCH_NAMESPACE"
	defaultConfigMapKey    = "namespaces"
)

// Flags holds an operator's choice of namespaces.
type Flags struct {
	set *flag.FlagSet

	// The author's choices.
	fallback       Source // nil for the controller's own namespace
	includeOwn     bool
	ignoreVariable bool

	// The operator's choices.
	pattern, extra          Pattern
	selector                labels.Selector
	file, configMap         string
	all                     optionalBool
	emptyMeansAll, projects bool
	shareGroup              string
}

// A FlagOption is a choice of the controller's author, for [AddFlags].
type FlagOption func(*Flags)

// WithDefault replaces the controller's own namespace as the source when the operator selects nothing.
// A controller that has always been cluster-wide passes [All] to stay so.
func WithDefault(source Source) FlagOption {
	if source == nil {
		source = invalid{errors.New("namespaces.WithDefault was given a nil source")}
	}
	return func(f *Flags) { f.fallback = source }
}

// WithEmptyAsAll turns on --empty-watch-namespace-means-all by default. That is how the Operator
// Lifecycle Manager (OLM) tells an operator that it is installed for all namespaces.
func WithEmptyAsAll() FlagOption { return func(f *Flags) { f.emptyMeansAll = true } }

// WithOwnNamespace adds the controller's [Own] namespace to whatever the operator selects, as Argo CD does.
func WithOwnNamespace() FlagOption { return func(f *Flags) { f.includeOwn = true } }

// WithoutWatchNamespace ignores $WATCH_NAMESPACE, for a command that an admin runs in a shell.
func WithoutWatchNamespace() FlagOption { return func(f *Flags) { f.ignoreVariable = true } }

// AddFlags registers these flags. With pflag, pass fs to AddGoFlagSet afterwards.
//
//	--namespaces                        a pattern, as for [Parse]
//	--namespace-selector                a label selector
//	--namespaces-file                   a path, as for [File]
//	--namespaces-configmap              [namespace/]name[:key], as for [ConfigMap]
//	--extra-namespaces                  a pattern, wanted whatever the flags above select
//	--all-namespaces                    [All]
//	--empty-watch-namespace-means-all   [All] if $WATCH_NAMESPACE is set and empty
//	--openshift-projects                [WithProjects] for globs, regexes and selectors
//	--namespace-share-group             [namespace/]name, as for [Share]
func AddFlags(fs *flag.FlagSet, options ...FlagOption) *Flags {
	f := &Flags{set: fs}
	for _, option := range options {
		option(f)
	}
	fs.Var(&f.pattern, "namespaces", "Namespaces to watch, as a `pattern` of names, globs, /regexes/ and !exclusions. Narrows a file or ConfigMap. "+f.describeDefault())
	fs.Func("namespace-selector", "Watch only namespaces whose labels match this `selector`.", f.addSelector)
	fs.Func("namespaces-file", "Watch the namespaces listed in the file at this `path`, and follow its changes.", setOnce(&f.file))
	fs.Func("namespaces-configmap", "Watch the namespaces listed in this ConfigMap, given as `[namespace/]name[:key]`, and follow its changes. The key defaults to \""+defaultConfigMapKey+"\".", setOnce(&f.configMap))
	fs.Var(&f.extra, "extra-namespaces", "Also watch the namespaces that match this `pattern`, whatever the other flags select.")
	fs.Var(&f.all, "all-namespaces", "Watch the whole cluster. Needs a ClusterRoleBinding.")
	fs.BoolVar(&f.emptyMeansAll, "empty-watch-namespace-means-all", f.emptyMeansAll, "Watch the whole cluster if $"+watchNamespaceVariable+" is set and empty, as under the Operator Lifecycle Manager.")
	fs.BoolVar(&f.projects, "openshift-projects", false, "Find namespaces among the OpenShift Projects that the controller can see, which needs no cluster-wide right.")
	fs.Func("namespace-share-group", "Divide the namespaces among the replicas that give the same group, as `[namespace/]name`. They coordinate through Leases in that namespace, by default their own.", setOnce(&f.shareGroup))
	return f
}

func (f *Flags) describeDefault() string {
	text := "Defaults to "
	if !f.ignoreVariable {
		text += "$" + watchNamespaceVariable + ", or else "
	}
	switch {
	case f.fallback == nil:
		text += "the controller's own namespace."
	case IsAll(f.fallback):
		text += "the whole cluster."
	default:
		text += "the controller's built-in choice."
	}
	if f.includeOwn {
		text += " The controller's own namespace is always watched."
	}
	return text
}

// An optionalBool is a boolean flag that tells "false" from not being given.
type optionalBool struct{ on, off bool }

func (b *optionalBool) Set(text string) error {
	value, err := strconv.ParseBool(text)
	if err != nil {
		return errors.New("neither true nor false")
	}
	b.on, b.off = value, !value
	return nil
}

func (b *optionalBool) String() string { return strconv.FormatBool(b.on) }
func (*optionalBool) IsBoolFlag() bool { return true }
func (*optionalBool) Type() string     { return "bool" }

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

// Source returns the valid Source that the parsed flags describe. config may be nil if
// that needs no cluster.
//
// A file or a ConfigMap lists candidates, which the pattern and the selector narrow.
// With neither, the pattern and the selector apply to the cluster, and $WATCH_NAMESPACE
// stands in for a missing --namespaces. With nothing set, the source is the controller's
// [Own] namespace, or that of [WithDefault]. An empty value is an error.
// Extra namespaces are added to that, and a share group divides the result.
func (f *Flags) Source(config *rest.Config) (Source, error) {
	if err := f.checkStrayArguments(); err != nil {
		return nil, err
	}
	source, err := f.selected(config)
	if err != nil {
		return nil, err
	}
	if source, err = f.addExtras(config, source); err != nil {
		return nil, err
	}
	if source, err = f.share(config, source); err != nil {
		return nil, err
	}
	if err := source.Validate(); err != nil {
		return nil, err
	}
	return source, nil
}

// selected returns what the operator has selected, before any extra namespaces.
func (f *Flags) selected(config *rest.Config) (Source, error) {
	filter := Filter{Selector: f.selector}
	if f.pattern.parsed {
		filter.Pattern = &f.pattern
	}
	listed := f.file != "" || f.configMap != ""
	variable, hasVariable := os.LookupEnv(watchNamespaceVariable)
	if f.ignoreVariable {
		variable, hasVariable = "", false
	}

	switch {
	case f.all.on && (listed || filter.Pattern != nil || filter.Selector != nil):
		return nil, errors.New(`--all-namespaces cannot be combined with flags that select namespaces: to narrow every namespace, use --namespaces "*"`)
	case f.all.on && variable != "":
		return nil, fmt.Errorf("--all-namespaces contradicts %s=%s: remove one, or let the variable decide with --empty-watch-namespace-means-all", watchNamespaceVariable, quote(variable))
	case f.all.on:
		return All(), nil
	case listed:
		candidates, err := f.list(config)
		if err != nil || filter.Pattern == nil && filter.Selector == nil {
			return candidates, err
		}
		if f.projects && filter.Selector != nil {
			return Intersect(candidates, Discover(config, filter, WithProjects())), nil // one watch has all the labels
		}
		return Select(config, candidates, filter), nil
	case filter.Pattern != nil:
	case hasVariable && variable == "" && f.emptyMeansAll && !f.all.off:
		if filter.Selector == nil {
			return All(), nil
		}
	case hasVariable:
		var err error
		if filter.Pattern, err = parseVariable(variable); err != nil {
			return nil, fmt.Errorf("%s: %w", watchNamespaceVariable, err)
		}
	case filter.Selector == nil:
		return f.defaultSource()
	}
	return Discover(config, filter, f.discovery()), nil
}

func (f *Flags) discovery() DiscoveryOption { return DiscoveryOption{projects: f.projects} }

func parseVariable(text string) (*Pattern, error) {
	pattern, err := Parse(text)
	if errors.Is(err, errEmpty) {
		return nil, errors.New("it is set but empty: name namespaces, unset it, or pass --all-namespaces or, under OLM, --empty-watch-namespace-means-all")
	}
	return pattern, err
}

func (f *Flags) defaultSource() (Source, error) {
	if f.fallback != nil && (!f.all.off || !IsAll(f.fallback)) {
		return f.fallback, nil
	}
	own, err := Own()
	if err != nil {
		return nil, fmt.Errorf("neither --namespaces nor %s is set, and %w", watchNamespaceVariable, err)
	}
	return Static(own), nil
}

// list returns the source for the file or the ConfigMap.
func (f *Flags) list(config *rest.Config) (Source, error) {
	switch {
	case f.file != "" && f.configMap != "":
		return nil, errors.New("give either --namespaces-file or --namespaces-configmap, not both")
	case f.file != "":
		return File(config, f.file, f.discovery()), nil
	}
	reference, key, keyed := strings.Cut(f.configMap, ":")
	if !keyed {
		key = defaultConfigMapKey
	}
	name, err := parseReference(reference)
	if err != nil {
		return nil, fmt.Errorf("--namespaces-configmap: %w", err)
	}
	return ConfigMap(config, name, key, f.discovery()), nil
}

// parseReference reads "namespace/name", or a name in the controller's own namespace.
func parseReference(text string) (types.NamespacedName, error) {
	own, _ := Own() // needed only for a bare name, and ParseQualified says so
	return ParseQualified(text, own)
}

func (f *Flags) addExtras(config *rest.Config, source Source) (Source, error) {
	if IsAll(source) {
		return source, nil
	}
	if f.extra.parsed {
		source = Union(source, Discover(config, Filter{Pattern: &f.extra}, f.discovery()))
	}
	if f.includeOwn {
		own, err := Own()
		if err != nil {
			return nil, err
		}
		source = Union(source, Static(own))
	}
	return source, nil
}

func (f *Flags) share(config *rest.Config, source Source) (Source, error) {
	if f.shareGroup == "" {
		return source, nil
	}
	if IsAll(source) {
		return nil, errors.New(`--namespace-share-group cannot divide a cluster-wide watch: to share every namespace, use --namespaces "*"`)
	}
	group, err := parseReference(f.shareGroup)
	if err != nil {
		return nil, fmt.Errorf("--namespace-share-group: %w", err)
	}
	return Share(config, source, group), nil
}

package namespaces_test

import (
	"context"
	"flag"
	"fmt"
	"log"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/nsinformer/nsinformer/namespaces"
)

// printAnswer prints a source's first answer.
func printAnswer(source namespaces.Source) {
	if err := source.Validate(); err != nil {
		log.Fatal(err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	source.Watch(ctx, func(change namespaces.Change) {
		for subject, err := range change.Problems {
			fmt.Printf("%s: %v\n", subject, err)
		}
		if !change.Pending {
			fmt.Println(change.Added)
			cancel()
		}
	})
}

func ExampleParse() {
	pattern, err := namespaces.Parse(`team-{a,b},/^ci-\d{1,3}$/,!team-b`)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(pattern.Match("team-a"), pattern.Match("team-b"), pattern.Match("ci-42"))
	// Output: true false true
}

func ExampleAddFlags() {
	var config *rest.Config // plain names need no cluster
	args := []string{"--namespaces", "team-{a,b}"}

	fs := flag.NewFlagSet("controller", flag.ExitOnError)
	flags := namespaces.AddFlags(fs)
	if err := fs.Parse(args); err != nil {
		log.Fatal(err)
	}
	source, err := flags.Source(config)
	if err != nil {
		log.Fatal(err)
	}
	printAnswer(source)
	// Output: [team-a team-b]
}

func ExampleWithDefault() {
	fs := flag.NewFlagSet("controller", flag.ExitOnError)
	flags := namespaces.AddFlags(fs, namespaces.WithDefault(namespaces.All()), namespaces.WithEmptyAsAll())
	if err := fs.Parse(nil); err != nil {
		log.Fatal(err)
	}
	source, err := flags.Source(nil)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(namespaces.IsAll(source))
	// Output: true
}

func ExampleWithProjects() {
	config, err := rest.InClusterConfig()
	if err != nil {
		log.Fatal(err)
	}
	filter := namespaces.Filter{Selector: labels.SelectorFromSet(labels.Set{"rollouts": "enabled"})}
	source := namespaces.Discover(config, filter, namespaces.WithProjects())
	printAnswer(source)
}

func ExampleDiscover() {
	config, err := rest.InClusterConfig()
	if err != nil {
		log.Fatal(err)
	}
	pattern, err := namespaces.Parse("team-*,!*-sandbox")
	if err != nil {
		log.Fatal(err)
	}
	printAnswer(namespaces.Discover(config, namespaces.Filter{Pattern: pattern}))
}

func ExampleSelect() {
	config, err := rest.InClusterConfig()
	if err != nil {
		log.Fatal(err)
	}
	candidates := namespaces.ConfigMap(config, types.NamespacedName{Namespace: "rollouts", Name: "tenants"}, "namespaces")
	source := namespaces.Select(config, candidates, namespaces.Filter{
		Selector: labels.SelectorFromSet(labels.Set{"rollouts": "enabled"}),
	})
	printAnswer(source)
}

func ExampleWithin() {
	applications := namespaces.Static("team-a", "team-b")
	applicationSets := namespaces.Static("team-a", "team-c")
	printAnswer(namespaces.Within(applicationSets, applications))
	// Output:
	// namespace "team-c": left out, because it is not among the namespaces that this set must stay within: add it there, or remove it here
	// [team-a]
}

func ExampleParseQualified() {
	for _, text := range []string{"guestbook", "team-a/guestbook"} {
		name, err := namespaces.ParseQualified(text, "argocd")
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(name, namespaces.FormatQualified(name, "argocd"))
	}
	// Output:
	// argocd/guestbook guestbook
	// team-a/guestbook team-a/guestbook
}

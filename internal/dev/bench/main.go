// Command bench measures nsinformer beside its peers on a real control plane, and prints Markdown.
// Each contender runs in a process of its own, and the contenders take turns in every round.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"regexp"
	"syscall"
)

type settings struct {
	only            string
	rounds          int
	chart, profiles string
}

func main() {
	var s settings
	flag.StringVar(&s.only, "only", "", "Run the scenarios whose name matches this `regex`.")
	flag.IntVar(&s.rounds, "rounds", 3, "How often each contender runs.")
	flag.StringVar(&s.chart, "chart", "", "Draw the headline scenario into this SVG `file`.")
	flag.StringVar(&s.profiles, "profiles", "", "Write each contender's CPU and heap profiles into this `folder`.")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	signal.Ignore(syscall.SIGPIPE) // or a closed pipe would leave the control plane running
	var err error
	if job := os.Getenv(jobVariable); job != "" {
		err = serve(ctx, job)
	} else {
		err = run(ctx, os.Stdout, s)
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, out io.Writer, s settings) (err error) {
	only, err := regexp.Compile(s.only)
	if err != nil {
		return err
	}
	var chosen []scenario
	for _, scenario := range scenarios {
		if only.MatchString(scenario.name) {
			chosen = append(chosen, scenario)
		}
	}
	if len(chosen) == 0 || s.rounds < 1 {
		return errors.New("nothing to run: check -only and -rounds")
	}
	cluster, err := startCluster(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cluster.Stop()) }()

	writeVersions(out, s.rounds)
	for _, scenario := range chosen {
		if err := cluster.prepare(ctx, scenario); err != nil {
			return err
		}
		results := results{}
		for round := range s.rounds {
			for _, contender := range scenario.contenders {
				if scenario.QPS > 0 && results.bound(contender, syncTime) != "" {
					continue // a rate limit would hold it up just the same again
				}
				sample, err := cluster.try(ctx, scenario, contender, s.profiles)
				if err != nil {
					return fmt.Errorf("%s, %s: %w", scenario.name, contender, err)
				}
				fmt.Fprintf(os.Stderr, "%s, round %d, %s: %s\n", scenario.name, round+1, contender, sample)
				results[contender] = append(results[contender], sample)
			}
		}
		results.writeTable(out, scenario)
		if scenario.name == headline && s.chart != "" {
			if err := os.WriteFile(s.chart, results.chart(scenario), 0o600); err != nil {
				return err
			}
		}
	}
	return nil
}

package main

import (
	"fmt"
	"io"
	"math"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/nsinformer/nsinformer/internal/dev/controlplane"
)

// results holds a scenario's samples, one for each round.
type results map[contender][]sample

// bound returns the word for a median that is only a lower bound, because most rounds were given up.
func (r results) bound(c contender, m measure) string {
	if values := r.values(c, unfinished); (m == syncTime || m == leaseWait) && values != nil && median(values) > 0 {
		return "over "
	}
	return ""
}

func (r results) values(c contender, m measure) (values []float64) {
	for _, s := range r[c] {
		if value, measured := s[m]; measured {
			values = append(values, value)
		}
	}
	return values
}

func writeVersions(out io.Writer, rounds int) {
	fmt.Fprintf(out, "Kubernetes %s, %s, %d cores", controlplane.Version, runtime.Version(), runtime.NumCPU())
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range info.Deps {
			if module.Path == "k8s.io/client-go" || module.Path == "sigs.k8s.io/controller-runtime" {
				fmt.Fprintf(out, ", %s %s", module.Path, module.Version)
			}
		}
	}
	fmt.Fprintf(out, ". Medians of %d rounds, ± half their range.\n", rounds)
}

func (r results) writeTable(out io.Writer, s scenario) {
	columns := slices.DeleteFunc(slices.Clone(measures), func(m measure) bool {
		// Without sleeping, the number of watches is that of namespaces times kinds.
		return r.values(s.contenders[0], m) == nil || m == watches && len(s.Kinds) == 1
	})
	row := func(name string, cell func(measure) string) {
		fmt.Fprint(out, "| ", name)
		for _, m := range columns {
			fmt.Fprint(out, " | ", cell(m))
		}
		fmt.Fprintln(out, " |")
	}
	fmt.Fprintf(out, "\n### %s\n\n", s.title)
	row("`"+s.name+"`", func(m measure) string { return string(m) })
	fmt.Fprintln(out, strings.Repeat("|---", len(columns)+1)+"|")
	for _, c := range s.contenders {
		row(c.String(), func(m measure) string { return r.cell(c, m) })
	}
	for _, c := range s.contenders {
		if c.Way.isOurs() && r.advantage(c, syncTime) != "" {
			row(fmt.Sprintf("**Better peer ÷ %s**", c), func(m measure) string { return r.advantage(c, m) })
		}
	}
}

func (r results) cell(c contender, m measure) string {
	values := r.values(c, m)
	if values == nil {
		return ""
	}
	text := r.bound(c, m) + m.format(median(values))
	if spread := (slices.Max(values) - slices.Min(values)) / 2 / median(values); spread >= 0.005 {
		text += fmt.Sprintf(" ±%.0f%%", 100*spread)
	}
	return text
}

// advantage compares one of ours with the better of its like, without streaming lists.
// The typed factory also stands against controller-runtime's cache.
func (r results) advantage(c contender, m measure) string {
	likes := []entry{c.Entry}
	if c.Entry == typed {
		likes = append(likes, ctrlRuntime)
	}
	best, bound := math.Inf(1), ""
	for _, like := range likes {
		rival := contender{Entry: like, Way: peer}
		if values := r.values(rival, m); values != nil && median(values) < best {
			best, bound = median(values), r.bound(rival, m)
		}
	}
	own := r.values(c, m)
	if own == nil || median(own) == 0 || math.IsInf(best, 1) {
		return ""
	}
	if ratio := best / median(own); ratio < 100 {
		return fmt.Sprintf("**%s%.3g**", bound, ratio)
	}
	return fmt.Sprintf("**%s%.0f**", bound, best/median(own))
}

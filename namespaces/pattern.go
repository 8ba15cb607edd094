package namespaces

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dlclark/regexp2"
	"github.com/gobwas/glob"
	"k8s.io/apimachinery/pkg/util/sets"
)

// maxWildcards bounds the globs and regexes in a pattern, as each name is tried against all of them.
const maxWildcards = 10_000

// A Pattern matches namespace names. It is a [flag.Value], a pflag value, and a field
// for a JSON or YAML config, where it may be a string or a list. The zero Pattern matches nothing.
// It is safe for concurrent use, except for Set and the Unmarshal methods.
type Pattern struct {
	// These never change once compiled, so a copy of a Pattern is a snapshot.
	terms            []string // as written, without duplicates
	include, exclude matcher

	parsed  bool // tells "[]" from the zero Pattern
	flagged bool // Set has replaced the default
}

// Parse reads a list of terms, separated by commas or white space:
//
//	team-a       a name
//	team-*       a glob, with * ? [a-z] [!abc] [^abc] and {a,b}
//	/^ci-\d+$/   a regex as in Argo CD: unanchored, with lookahead
//	!term        an exclusion, which wins wherever it stands
//
// The text may have # comments, or be a YAML or JSON list. "[]" matches nothing.
// An empty text, only exclusions, a name or glob that no namespace could match,
// and more than 1 MiB of text are errors. So is a spelling that would select more
// than it seems to, such as the bullet in "* team-a".
func Parse(text string) (*Pattern, error) {
	terms, err := splitTerms(text)
	if err != nil {
		return nil, err
	}
	return compile(terms)
}

func compile(terms []string) (*Pattern, error) {
	p := &Pattern{parsed: true, include: matcher{names: sets.New[string]()}, exclude: matcher{names: sets.New[string]()}}
	seen, budget, includes := sets.New[string](), maxExpansion, false
	for _, term := range terms {
		if seen.Has(term) {
			continue
		}
		seen.Insert(term)
		p.terms = append(p.terms, term)
		body, excludes := strings.CutPrefix(term, "!")
		side := &p.include
		if excludes {
			side = &p.exclude
		}
		if err := side.add(body, &budget); err != nil {
			return nil, termError(term, err)
		}
		includes = includes || !excludes
	}
	if len(terms) > 0 && !includes {
		return nil, fmt.Errorf("%s only excludes: to match every other namespace, write %s", quote(p.String()), quote("*,"+p.String()))
	}
	return p, nil
}

// Match reports whether some term includes name and none excludes it.
// Where a regex that runs out of time leaves that open, it reports false.
func (p *Pattern) Match(name string) bool {
	matched, _ := p.match(name)
	return matched
}

func (p *Pattern) match(name string) (bool, error) {
	if included, err := p.include.match(name); !included {
		return false, err
	}
	excluded, err := p.exclude.match(name)
	return !excluded && err == nil, err
}

// names returns all that p matches, if that is known without asking a cluster.
func (p *Pattern) names() (_ Source, known bool) {
	if p == nil || p.include.wildcards() > 0 {
		return nil, false
	}
	return Static(p.include.names.UnsortedList()...), true
}

// String returns the terms, separated by commas, in a form that [Parse] reads back.
// For the zero Pattern it returns "".
func (p *Pattern) String() string {
	switch {
	case p == nil || !p.parsed:
		return ""
	case len(p.terms) == 0:
		return "[]"
	}
	return strings.Join(p.terms, ",")
}

// Set implements [flag.Value]. The first call replaces the pattern and later ones
// add to it, so a flag can have a default and be repeated. An error changes nothing.
func (p *Pattern) Set(text string) error {
	terms, err := splitTerms(text)
	if err != nil {
		return err
	}
	if p.flagged {
		terms = slices.Concat(p.terms, terms)
	}
	compiled, err := compile(terms)
	if err != nil {
		return err
	}
	*p = *compiled
	p.flagged = true
	return nil
}

// Type names the kind of value for pflag.
func (*Pattern) Type() string { return "pattern" }

// A matcher holds the inclusions of a pattern, or its exclusions.
type matcher struct {
	names   sets.Set[string]
	globs   []*glob.Pattern
	regexes []*regexp2.Regexp
}

func (m *matcher) wildcards() int { return len(m.globs) + len(m.regexes) }

func (m *matcher) add(term string, budget *int) error {
	if strings.HasPrefix(term, "/") {
		regex, err := compileRegex(term)
		if err != nil {
			return err
		}
		m.regexes = append(m.regexes, regex)
		return m.checkSize()
	}
	if strings.HasPrefix(term, "[") && strings.HasSuffix(term, "]") && firstAtom(term) == term {
		return errors.New("a list in brackets must be the whole text: for alternatives, write {a,b}")
	}
	alternatives, err := expandBraces(term, budget)
	if err != nil {
		return err
	}
	for _, alternative := range alternatives {
		if err := m.addGlob(alternative); err != nil {
			if alternative != term {
				return fmt.Errorf("as %s: %w", quote(alternative), err)
			}
			return err
		}
	}
	return nil
}

func (m *matcher) addGlob(text string) error {
	if err := checkGlob(text); err != nil {
		return err
	}
	text = strings.ReplaceAll(text, "[^", "[!") // shells take either, and the glob library only the second
	name, err := shortestName(text)
	if err != nil {
		return err
	}
	if !strings.ContainsAny(text, "*?[") {
		m.names.Insert(name)
		return nil
	}
	compiled, err := glob.Compile(text)
	if err != nil {
		return err
	}
	m.globs = append(m.globs, compiled)
	return m.checkSize()
}

func (m *matcher) checkSize() error {
	if m.wildcards() > maxWildcards {
		return fmt.Errorf("beyond the limit of %d globs and regexes", maxWildcards)
	}
	return nil
}

// match returns an error only if no term matches and some regex ran out of time.
func (m *matcher) match(name string) (_ bool, timeout error) {
	if m.names.Has(name) || slices.ContainsFunc(m.globs, func(g *glob.Pattern) bool { return g.Match(name) }) {
		return true, nil
	}
	if len(m.regexes) == 0 {
		return false, nil
	}
	runes := []rune(name)
	for _, regex := range m.regexes {
		matched, err := matchRegex(regex, runes)
		if matched {
			return true, nil
		}
		if err != nil {
			timeout = err
		}
	}
	return false, timeout
}

package namespaces

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/gobwas/glob"
	"k8s.io/apimachinery/pkg/util/validation"
)

// maxExpansion bounds the bytes that expanding one pattern's braces may produce.
const maxExpansion = 4 << 20

var errBrackets = errors.New("brackets must close, and hold either one range or some characters, as in [a-z] or [abc]")

// firstAtom returns the escape, bracketed class or character that text starts with.
// An unclosed class takes the rest of its line.
func firstAtom(text string) string {
	switch {
	case text[0] == '[':
		end := strings.IndexAny(text, "]\r\n")
		if end < 0 {
			return text
		}
		return strings.TrimRight(text[:end+1], "\r\n")
	case text[0] == '\\' && len(text) > 1:
		_, size := utf8.DecodeRuneInString(text[1:])
		return text[:1+size]
	}
	_, size := utf8.DecodeRuneInString(text)
	return text[:size]
}

// isClass reports whether atom is in brackets and has nothing in it that suggests a list.
func isClass(atom string) bool {
	return len(atom) > 2 && atom[0] == '[' && atom[len(atom)-1] == ']' &&
		!strings.ContainsAny(atom[1:], `["'`) && !strings.ContainsFunc(atom, unicode.IsSpace)
}

func nesting(atom string) int {
	switch atom {
	case "{":
		return 1
	case "}":
		return -1
	}
	return 0
}

// expandBraces returns the alternatives that term stands for, and takes their size from budget.
// Without braces, team-{a,b} is two plain names, and no glob backtracks exponentially.
func expandBraces(term string, budget *int) ([]string, error) {
	var done []string
	for todo := []string{term}; len(todo) > 0; todo = todo[1:] {
		before, choices, after, err := cutBraces(todo[0])
		if err != nil {
			return nil, err
		}
		if choices == nil {
			done = append(done, todo[0])
		}
		for _, choice := range choices {
			if *budget -= len(before) + len(choice) + len(after) + 1; *budget < 0 {
				return nil, errors.New("braces expand beyond the limit of 4 MiB")
			}
			todo = append(todo, before+choice+after)
		}
	}
	return done, nil
}

// cutBraces cuts text around its first pair of braces. Without any, choices is nil.
func cutBraces(text string) (before string, choices []string, after string, err error) {
	depth, start := 0, 0
	for i := 0; i < len(text); {
		atom := firstAtom(text[i:])
		depth += nesting(atom)
		switch {
		case depth < 0:
			return "", nil, "", errors.New(`"}" closes no brace`)
		case atom == "{" && depth == 1:
			before, start = text[:i], i+1
		case atom == "," && depth == 1:
			choices, start = append(choices, text[start:i]), i+1
		case atom == "}" && depth == 0:
			return before, append(choices, text[start:i]), text[i+1:], nil
		}
		i += len(atom)
	}
	if depth > 0 {
		return "", nil, "", errors.New("unclosed brace")
	}
	return "", nil, "", nil
}

// shortestName returns a shortest namespace name that a glob without braces
// matches, or an error that says why there is none.
func shortestName(text string) (string, error) {
	const alphabet = "abcdefghijklmnopqrstuvwxyz0123456789-" // the dash last, as it fits the fewest places
	var name []byte
	for rest := text; rest != "" && len(name) <= validation.DNS1123LabelMaxLength; {
		atom := firstAtom(rest)
		rest = rest[len(atom):]
		switch literal := strings.TrimPrefix(atom, `\`); {
		case atom == "*":
		case atom == "?":
			name = append(name, 'a')
		case atom[0] == '[':
			class, err := glob.Compile(atom)
			if err != nil || !isClass(atom) {
				return "", errBrackets
			}
			if err := checkClass(strings.TrimPrefix(atom[1:len(atom)-1], "!")); err != nil {
				return "", err
			}
			i := strings.IndexFunc(alphabet, func(r rune) bool { return class.Match(string(r)) })
			if i < 0 {
				return "", fmt.Errorf("no namespace name has a character in %s", quote(atom))
			}
			name = append(name, alphabet[i])
		case len(literal) == 1 && strings.Contains(alphabet, literal):
			name = append(name, literal...)
		default:
			return "", fmt.Errorf(`no namespace name has %q in it, only lower-case letters, digits and "-"`, atom)
		}
	}
	shortest := string(name)
	if strings.HasPrefix(text, "*") && (shortest == "" || shortest[0] == '-') {
		shortest = "a" + shortest
	}
	if strings.HasSuffix(text, "*") && strings.HasSuffix(shortest, "-") {
		shortest += "a"
	}
	switch {
	case len(shortest) > validation.DNS1123LabelMaxLength:
		return "", errors.New("no namespace name is longer than 63 characters")
	case shortest == "" || strings.Trim(shortest, "-") != shortest:
		return "", errors.New("a namespace name starts and ends with a letter or digit")
	}
	return shortest, nil
}

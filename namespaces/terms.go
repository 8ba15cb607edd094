package namespaces

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxText = 1 << 20

var (
	errTooLong = errors.New("the list of namespaces is longer than the limit of 1 MiB")
	errEmpty   = errors.New(`the list of namespaces is empty: name some, or write "[]" for none or "*" for every one`)
)

// splitTerms cuts text into terms. It returns none, without an error, only for "[]".
//
// It reads YAML lists itself, because to a YAML parser *-prod is an alias, !team-b
// a tag, and the valid names 007 and no are a number and a boolean.
func splitTerms(text string) ([]string, error) {
	if len(text) > maxText {
		return nil, errTooLong
	}
	text, _, err := transform.String(textunicode.BOMOverride(encoding.Nop.NewDecoder()), text)
	if err != nil {
		return nil, err
	}
	s := scanner{rest: text, lineStart: true}
	s.skip()
	if opensList(s.rest) {
		s.rest, s.inList = s.rest[1:], true
	}
	terms, err := s.terms()
	switch {
	case err != nil:
		return nil, err
	case s.inList && s.rest == "":
		return nil, fmt.Errorf(`the list %s has no closing "]"`, quote(strings.TrimSpace(text)))
	case s.inList:
		s.rest = s.rest[1:]
		if s.skip(); s.rest != "" {
			return nil, fmt.Errorf("unexpected %s after the end of the list", quote(s.rest))
		}
	}
	if len(terms) == 0 && (!s.inList || s.sawQuotes) {
		return nil, errEmpty
	}
	return terms, nil
}

// opensList tells the list [a, b] from the glob [ab]-prod, whose term goes on after the bracket.
func opensList(text string) bool {
	if !strings.HasPrefix(text, "[") {
		return false
	}
	class := firstAtom(text)
	next, size := utf8.DecodeRuneInString(text[len(class):])
	return !isClass(class) || size == 0 || isSeparator(next) || next == '#'
}

func isSeparator(r rune) bool { return r == ',' || r == '\uFEFF' || unicode.IsSpace(r) }

func isLineEnd(r rune) bool { return r == '\n' || r == '\r' }

// A scanner consumes rest from the front.
type scanner struct {
	rest      string
	lineStart bool // no term precedes rest on its line
	inList    bool // a "]" ends the terms
	inQuotes  bool // rest is the inside of a quoted string
	sawQuotes bool
}

func (s *scanner) terms() ([]string, error) {
	var terms []string
	// Go templates print a list as [a b], so there a space is as good as a comma, until it has a comma.
	spaced := s.inList
	for {
		before := s.rest
		s.skip()
		gap := before[:len(before)-len(s.rest)]
		if strings.HasPrefix(gap, ",#") {
			comment, _, _ := strings.Cut(gap[1:], "\n")
			if err := checkComment(comment); err != nil {
				return nil, err
			}
		}
		if s.rest == "" || s.closes(s.rest) {
			return terms, nil
		}
		next, err := s.next()
		if err != nil {
			return nil, err
		}
		spaced = spaced && !strings.Contains(gap, ",")
		if len(terms) > 0 && len(next) > 0 && !spaced && !strings.ContainsAny(gap, ",\r\n") {
			if err := checkNeighbours(terms[len(terms)-1], next[0]); err != nil {
				return nil, err
			}
		}
		terms = append(terms, next...)
	}
}

// next consumes a term, or a quoted string of any number of terms.
func (s *scanner) next() ([]string, error) {
	s.lineStart = false
	if s.inQuotes || s.rest[0] != '"' && s.rest[0] != '\'' {
		return []string{s.bare()}, nil
	}
	text, err := s.quoted()
	if err != nil {
		return nil, err
	}
	return (&scanner{rest: text, inQuotes: true}).terms()
}

// skip passes separators, comments, and YAML's "-" and "---".
func (s *scanner) skip() {
	for s.rest != "" {
		r, size := utf8.DecodeRuneInString(s.rest)
		switch {
		case isSeparator(r):
			s.lineStart = s.lineStart || isLineEnd(r)
		case r == '#':
			if size = strings.IndexFunc(s.rest, isLineEnd); size < 0 {
				size = len(s.rest)
			}
		case s.lineStart && r == '-' && s.endsTerm(s.rest[1:]):
		case s.lineStart && strings.HasPrefix(s.rest, "---") && s.endsTerm(s.rest[3:]):
			size = 3
		default:
			return
		}
		s.rest = s.rest[size:]
	}
}

func (s *scanner) closes(text string) bool { return s.inList && text[0] == ']' }

func (s *scanner) endsTerm(text string) bool {
	r, _ := utf8.DecodeRuneInString(text)
	return text == "" || isSeparator(r) || s.closes(text)
}

// bare consumes a term. One that leaves a brace or a regex open takes the rest of its line.
func (s *scanner) bare() string {
	end := len(s.rest) - len(strings.TrimPrefix(s.rest, "!"))
	if strings.HasPrefix(s.rest[end:], "/") {
		for end++; end < len(s.rest) && !isLineEnd(rune(s.rest[end])); {
			if end++; s.rest[end-1] == '/' && s.endsTerm(s.rest[end:]) {
				break
			}
		}
	} else {
		for depth := 0; end < len(s.rest) && !isLineEnd(rune(s.rest[end])) && (depth > 0 || !s.endsTerm(s.rest[end:])); {
			atom := firstAtom(s.rest[end:])
			depth += nesting(atom)
			end += len(atom)
		}
	}
	term := s.rest[:end]
	s.rest = s.rest[end:]
	return term
}

// quoted consumes a string in single quotes, or one in double quotes with JSON's escapes.
func (s *scanner) quoted() (text string, err error) {
	s.sawQuotes = true
	if s.rest[0] == '\'' {
		text, rest, closed := strings.Cut(s.rest[1:], "'")
		if !closed || !s.endsTerm(rest) {
			return "", termError(s.bare(), errors.New("unbalanced quotes"))
		}
		s.rest = rest
		return text, nil
	}
	decoder := json.NewDecoder(strings.NewReader(s.rest))
	if decoder.Decode(&text) != nil || !s.endsTerm(s.rest[decoder.InputOffset():]) {
		return "", termError(s.bare(), errors.New(`unbalanced quotes or a bad escape: in double quotes, write \\ for \`))
	}
	s.rest = s.rest[decoder.InputOffset():]
	return text, nil
}

func termError(term string, cause error) error {
	return fmt.Errorf("invalid namespace term %s: %w", quote(term), cause)
}

// quote quotes text for a message, shortened if it is far longer than a name.
func quote(text string) string {
	const limit = 120
	if len(text) > limit {
		return fmt.Sprintf("%q...", text[:limit])
	}
	return fmt.Sprintf("%q", text)
}

package namespaces

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/dlclark/regexp2"
)

// The checks in this file refuse spellings that are well formed, but that
// would select more than they seem to, or the opposite.

// negations are valid namespace names, but before another term they are more likely to be English.
var negations = []string{"not", "except", "but", "without", "exclude", "excluding", "minus"}

// checkNeighbours takes two terms of one line that have only spaces between them.
func checkNeighbours(left, right string) error {
	switch {
	case strings.HasPrefix(left, "!") || strings.HasPrefix(right, "!"):
		return nil
	case left == "*" || right == "*":
		return fmt.Errorf(`in %s, "*" would select every namespace: as a bullet write "-", in a glob remove the space, or if you mean every namespace add a comma`, quote(left+" "+right))
	case slices.Contains(negations, left):
		return fmt.Errorf(`%s would select both as names: to exclude, write %s, or if you mean two names add a comma`, quote(left+" "+right), quote("!"+right))
	}
	return nil
}

// checkComment takes a comment that follows a comma directly, where it may be meant for one term alone.
func checkComment(comment string) error {
	if strings.Contains(comment, ",!") {
		return fmt.Errorf(`the comment %s hides an exclusion, as it lasts to the end of the line: move the exclusion, or put a space before "#"`, quote(comment))
	}
	return nil
}

// regexEscape finds what a glob reads as a plain letter, and a regex as a class or a control character.
var regexEscape = regexp.MustCompile(`\\[a-zA-Z]`)

func checkGlob(text string) error {
	switch {
	case len(text) > 2 && strings.HasPrefix(text, "**") && strings.HasSuffix(text, "**"):
		return errors.New(`this looks like Markdown, but each "*" matches anything: remove the stars, or write only one at each end`)
	case regexEscape.MatchString(text):
		return errors.New(`a backslash before a letter has no meaning in a glob: for a digit write [0-9], and put a regex between slashes`)
	}
	return nil
}

// checkClass takes what stands between a glob's brackets, after any sign of negation.
func checkClass(members string) error {
	listed := strings.FieldsFunc(members, func(r rune) bool { return r == ',' || r == '|' })
	switch {
	case strings.ContainsAny(members, "!^"):
		return errors.New(`"!" and "^" negate only at the start of the brackets, and only once`)
	case strings.HasPrefix(members, ":") && strings.HasSuffix(members, ":"):
		return errors.New("brackets know no named classes: write a range, such as [0-9]")
	case len(listed) > 1 && slices.ContainsFunc(listed, func(member string) bool { return len(member) > 1 }):
		return errors.New("brackets match a single character: for alternatives, write {a,b}")
	case len(members) > 3 && strings.Contains(strings.ReplaceAll(members[1:len(members)-1], `\-`, ""), "-"):
		return errBrackets
	}
	return nil
}

// lookaround finds the constructs by which a regex can tell names apart without matching any of their characters.
var lookaround = regexp.MustCompile(`\(\?<?[=!]|\\[bB]`)

func checkRegex(regex *regexp2.Regexp) error {
	const characters = "abcdefghijklmnopqrstuvwxyz0123456789"
	body := regex.String()
	if strings.Contains(body, "[!") {
		return errors.New(`in a regex "[!" does not negate: write "[^"`)
	}
	if !strings.ContainsAny(body, characters) || lookaround.MatchString(body) {
		return nil
	}
	for _, name := range characters {
		match, err := regex.FindRunesMatch([]rune{name})
		if err != nil {
			break // a slow regex is reported for the names that it cannot judge
		}
		if match != nil && match.Length == 0 {
			return errors.New(`the regex can match no characters at all, and so selects every namespace: remove an empty alternative, anchor it with ^ and $, or write "*"`)
		}
	}
	return nil
}

package main

import (
	"fmt"
	"regexp"
	"strings"
)

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// shell joins words into a command that a POSIX shell splits into the same words.
func shell(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		if printable(word) != word {
			word = escaped(word)
		} else if !plainWord.MatchString(word) {
			word = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
		quoted[i] = word
	}
	return strings.Join(quoted, " ")
}

// escaped quotes a word that would break a line or steer a terminal. The double quotes of printable would let a shell
// run what is in it. A shell too old for $'...' reads this as another word, and runs nothing either.
func escaped(word string) string {
	var text strings.Builder
	for _, b := range []byte(word) {
		if b < ' ' || b > '~' || b == '\'' || b == '\\' {
			fmt.Fprintf(&text, `\%03o`, b)
		} else {
			text.WriteByte(b)
		}
	}
	return "$'" + text.String() + "'"
}

// flagWords returns --name=value for each value that is set.
func flagWords(name string, values ...string) []string {
	var words []string
	for _, value := range values {
		if value != "" {
			words = append(words, "--"+name+"="+value)
		}
	}
	return words
}

package main

import (
	"regexp"
	"strings"
)

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// shell joins words into a command that a POSIX shell splits into the same words.
func shell(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		if !plainWord.MatchString(word) {
			word = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
		quoted[i] = word
	}
	return strings.Join(quoted, " ")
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

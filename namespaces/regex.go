package namespaces

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/dlclark/regexp2"
)

const (
	maxRegex     = 64 << 10
	regexTimeout = 100 * time.Millisecond
)

// secondRegex finds the start of another regex in one that lacks its closing slash.
var secondRegex = regexp.MustCompile(`[,\s]!?/`)

// compileRegex compiles a term that starts with a slash, with the engine and options of Argo CD.
func compileRegex(term string) (*regexp2.Regexp, error) {
	body, closed := strings.CutSuffix(term[1:], "/")
	switch {
	case len(body) > maxRegex:
		return nil, errors.New("the regex is longer than the limit of 64 KiB")
	case !closed || secondRegex.MatchString(body):
		return nil, errors.New(`a regex ends with "/"`)
	case body == "":
		return nil, errors.New(`the regex is empty: write "*" for every namespace, or "#" for a comment`)
	}
	regex, err := regexp2.Compile(body, regexp2.None)
	if err != nil {
		return nil, err
	}
	regex.MatchTimeout = regexTimeout
	return regex, checkRegex(regex)
}

func matchRegex(regex *regexp2.Regexp, name []rune) (bool, error) {
	// The limit is in wall time, so one pause of the process can use it up.
	for range 2 {
		if matched, err := regex.MatchRunes(name); err == nil {
			return matched, nil
		}
	}
	return false, &undecidedError{string(name), fmt.Errorf("the term %s takes more than %v to match it: simplify the regex", quote("/"+regex.String()+"/"), regexTimeout)}
}

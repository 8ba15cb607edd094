package namespaces

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// yamlQuoting explains the usual reason why a term arrives as something other than its text.
const yamlQuoting = `put each term in quotes, as YAML reads !team as a tag, 007 as a number and no as false`

// MarshalText implements [encoding.TextMarshaler], also for a Pattern held by value.
func (p Pattern) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler]. An error changes nothing.
func (p *Pattern) UnmarshalText(text []byte) error {
	parsed, err := Parse(string(text))
	if err == nil {
		*p = *parsed
	}
	return err
}

// UnmarshalJSON takes a string or a list of strings, and so serves sigs.k8s.io/yaml too.
// An error or a null changes nothing.
func (p *Pattern) UnmarshalJSON(data []byte) error {
	return p.UnmarshalYAML(func(into any) error { return json.Unmarshal(data, into) })
}

// UnmarshalYAML is [Pattern.UnmarshalJSON] for the go-yaml packages.
func (p *Pattern) UnmarshalYAML(decode func(any) error) error {
	var list []*string // a pointer keeps go-yaml from dropping a null
	listErr := decode(&list)
	if listErr != nil {
		var text string
		if decode(&text) != nil {
			return fmt.Errorf("a pattern of namespaces is a string or a list of strings: %s: %w", yamlQuoting, listErr)
		}
		return p.UnmarshalText([]byte(text))
	}
	if list == nil {
		return nil
	}
	for _, item := range list {
		// This is all that YAML leaves of an exclusion without quotes.
		if item == nil || strings.TrimSpace(*item) == "" {
			return errors.New("an item in the list of namespaces is empty: " + yamlQuoting)
		}
	}
	text, err := json.Marshal(list)
	if err != nil {
		return err
	}
	return p.UnmarshalText(text)
}

package namespaces

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
)

// The two sides of a space that falls within a pattern or a label selector.
var (
	unfinishedValue = regexp.MustCompile(`[,=]$`)
	valueContinued  = regexp.MustCompile(`^([!,=]|in$|notin$)`)
)

// checkStrayArguments finds a part of a flag's value that a space has made an argument, and that would be lost.
func (f *Flags) checkStrayArguments() error {
	// pflag keeps the arguments to itself, so the command line is read too.
	for i, argument := range os.Args {
		name, value, hasValue := f.cutFlag(argument)
		if name == "" {
			continue
		}
		rest := os.Args[i+1:]
		if !hasValue && !f.isBool(name) && len(rest) > 0 {
			value, rest = rest[0], rest[1:]
		}
		if len(rest) > 0 && !strings.HasPrefix(rest[0], "-") {
			if err := f.checkStray(value, rest[0]); err != nil {
				return err
			}
		}
	}
	return cmp.Or(f.checkStray("", f.set.Arg(0)), f.checkIgnoredFlags())
}

// checkStray judges an argument that follows a flag's value. Any other is left to the program.
func (f *Flags) checkStray(value, stray string) error {
	if on, err := strconv.ParseBool(stray); err == nil && !on && (f.all.on || f.emptyMeansAll) {
		return fmt.Errorf("the argument %q belongs to no flag: join it to its flag, as in --all-namespaces=false", stray)
	}
	if unfinishedValue.MatchString(value) || valueContinued.MatchString(stray) {
		return fmt.Errorf("the argument %s belongs to no flag: put it in quotes together with the value before it", quote(stray))
	}
	return nil
}

// checkIgnoredFlags finds a flag that package flag has not parsed, as it stops at the first argument.
func (f *Flags) checkIgnoredFlags() error {
	for _, argument := range f.set.Args() {
		if name, _, _ := f.cutFlag(argument); name != "" {
			return fmt.Errorf("--%s is ignored, as it follows the argument %s, which belongs to no flag", name, quote(f.set.Arg(0)))
		}
	}
	return nil
}

// cutFlag returns no name for an argument that is not one of the flags that choose namespaces.
func (f *Flags) cutFlag(argument string) (name, value string, hasValue bool) {
	name, value, hasValue = strings.Cut(strings.TrimLeft(argument, "-"), "=")
	if !strings.HasPrefix(argument, "-") || f.set.Lookup(name) == nil || !strings.Contains(name, "namespace") && name != "openshift-projects" {
		return "", "", false
	}
	return name, value, hasValue
}

func (f *Flags) isBool(name string) bool {
	value, ok := f.set.Lookup(name).Value.(interface{ IsBoolFlag() bool })
	return ok && value.IsBoolFlag()
}

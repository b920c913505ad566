// Package environ handles environments as explicit lists, so that code need not depend on its own process's.
package environ

import (
	"os"
	"slices"
	"strings"
)

// List holds NAME=VALUE entries in the format of os.Environ.
type List []string

// FromHost returns those of the variables in names that are set in this process.
func FromHost(names ...string) List {
	var list List
	for _, name := range names {
		if value, isSet := os.LookupEnv(name); isSet {
			list = append(list, name+"="+value)
		}
	}
	return list
}

// Lookup returns the last value of the variable name, and whether it is set.
func (l List) Lookup(name string) (value string, isSet bool) {
	for _, entry := range slices.Backward(l) {
		if rest, found := strings.CutPrefix(entry, name); found && strings.HasPrefix(rest, "=") {
			return rest[1:], true
		}
	}
	return "", false
}

// Get returns the last value of the variable name, or "" if it is unset.
func (l List) Get(name string) string {
	value, _ := l.Lookup(name)
	return value
}

// With returns a copy of l with entries appended, each in place of any earlier entry of the same name.
func (l List) With(entries ...string) List {
	list := slices.Clone(l)
	for _, entry := range entries {
		name, _, _ := strings.Cut(entry, "=")
		prefix := name + "="
		list = slices.DeleteFunc(list, func(earlier string) bool { return strings.HasPrefix(earlier, prefix) })
		list = append(list, entry)
	}
	return list
}

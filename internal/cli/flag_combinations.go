package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/cordon/cordon/sandbox/api"
)

// exclusiveFlags lists, by command, the groups of flags of which only one can take effect.
var exclusiveFlags = map[string][][]string{
	"cordon diff":   {{"stat", "json"}},
	"cordon list":   {{"watch", "json"}, {"all", "watch"}},
	"cordon show":   {{"html", "markdown", "json"}},
	"cordon status": {{"oneline", "json"}},
	"cordon run":    {{"detach", "exit-code"}},
}

// dependentFlags maps, by command, a flag to the flag without which it has no effect.
var dependentFlags = map[string]map[string]string{
	"cordon merge": {"message": "branch", "trust": "verify"},
	"cordon show":  {"max-bytes": "markdown"},
}

// jsonOnlyCommands have no other output format.
var jsonOnlyCommands = []string{"cordon audit", "cordon receipt sign", "cordon receipt verify"}

// inapplicableFlags lists, by command, flags that it shares with other commands and cannot use.
var inapplicableFlags = map[string][]string{"cordon policy explain": {"env", "memory", "cpus", "pids", "disk"}}

// checkFlagCombinations fails if cmd would accept one of its flags and then ignore it.
func checkFlagCombinations(cmd *cobra.Command, _ []string) error {
	flags := cmd.Flags()
	path := cmd.CommandPath()
	isSet := func(name string) bool {
		flag := flags.Lookup(name)
		return flag.Changed && (flag.Value.Type() != "bool" || flag.Value.String() == "true")
	}
	for _, group := range exclusiveFlags[path] {
		given := slices.DeleteFunc(slices.Clone(group), func(name string) bool { return !isSet(name) })
		if len(given) > 1 {
			return api.NewInvalidArgumentError(fmt.Sprintf("--%s and --%s cannot be combined", given[0], given[1]),
				"Remove one of them.")
		}
	}
	for name, required := range dependentFlags[path] {
		if isSet(name) && !isSet(required) {
			return api.NewInvalidArgumentError(fmt.Sprintf("--%s has no effect without --%s", name, required),
				fmt.Sprintf("Add --%s, or remove --%s.", required, name))
		}
	}
	for _, name := range inapplicableFlags[path] {
		if isSet(name) {
			return api.NewInvalidArgumentError(fmt.Sprintf("--%s has no effect on `%s`", name, path), "Remove it.")
		}
	}
	if slices.Contains(jsonOnlyCommands, path) && flags.Changed("json") && !isSet("json") {
		return api.NewInvalidArgumentError(fmt.Sprintf("`%s` prints only JSON", path), "Remove --json=false.")
	}
	return rejectEmptyFlagValues(flags)
}

// rejectEmptyFlagValues fails for an empty value, which an unset shell variable produces. It would silently select
// the default.
func rejectEmptyFlagValues(flags *pflag.FlagSet) (err error) {
	flags.Visit(func(flag *pflag.Flag) {
		if flag.Name == "model" {
			return // an empty model overrides the setting, and leaves the choice to the agent
		}
		var values []string
		if list, ok := flag.Value.(pflag.SliceValue); ok {
			values = list.GetSlice()
		} else if flag.Value.Type() == "string" {
			values = []string{flag.Value.String()}
		}
		if slices.ContainsFunc(values, func(value string) bool { return strings.TrimSpace(value) == "" }) {
			err = api.NewInvalidArgumentError("the value of --"+flag.Name+" is empty",
				"Specify a value, or remove the flag.")
		}
	})
	return err
}

// nonRepeatableFlags are those that a user could expect to accumulate, so a second value is an error. For other
// single-valued flags, the last value overrides earlier ones.
var nonRepeatableFlags = []string{"policy", "agent", "prompt-file", "key", "patch", "audit", "message"}

// singleValue is a flag value that can be set only once.
type singleValue struct {
	pflag.Value
	isSet bool
}

// Set implements pflag.Value.
func (v *singleValue) Set(value string) error {
	if v.isSet && value != v.String() {
		return fmt.Errorf("it takes one value, and is already set to %q", v.String())
	}
	v.isSet = true
	return v.Value.Set(value)
}

// rejectRepeatedFlags applies singleValue to the nonRepeatableFlags of cmd and its subcommands.
func rejectRepeatedFlags(cmd *cobra.Command) {
	for _, name := range nonRepeatableFlags {
		if flag := cmd.Flags().Lookup(name); flag != nil {
			flag.Value = &singleValue{Value: flag.Value}
		}
	}
	for _, child := range cmd.Commands() {
		rejectRepeatedFlags(child)
	}
}

package cli

import (
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/sandbox/api"
)

// unlimited is the maxCount of requireArgs for a command that accepts any number of arguments.
const unlimited = math.MaxInt

// requireArgs accepts minCount to maxCount positional arguments.
func requireArgs(minCount, maxCount int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		var cause string
		switch {
		case len(args) < minCount:
			cause = fmt.Sprintf("`%s` needs %s", cmd.CommandPath(), textutil.FormatCount(minCount, "argument"))
		case len(args) > maxCount:
			cause = fmt.Sprintf("unexpected argument %q", args[maxCount])
		default:
			return nil
		}
		return api.NewInvalidArgumentError(cause, "Usage: "+cmd.UseLine())
	}
}

// getArg returns args[index], or "" if there is no such argument. As a run reference, "" selects the latest run.
func getArg(args []string, index int) string {
	if index >= len(args) {
		return ""
	}
	return args[index]
}

// rejectUnknownSubcommands makes each command under cmd that only groups subcommands fail on an unknown one.
// Cobra would print the help text and exit 0.
func rejectUnknownSubcommands(cmd *cobra.Command) {
	for _, child := range cmd.Commands() {
		rejectUnknownSubcommands(child)
	}
	if cmd.Runnable() {
		return
	}
	cmd.Args = cobra.ArbitraryArgs
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return cmd.Help()
		}
		return newUnknownCommandError(cmd, args[0])
	}
}

func newUnknownCommandError(parent *cobra.Command, name string) error {
	var names []string
	for _, child := range parent.Commands() {
		if child.IsAvailableCommand() {
			names = append(names, child.Name())
		}
	}
	return api.NewInvalidArgumentError(fmt.Sprintf("`%s` has no command %q", parent.CommandPath(), name),
		textutil.SuggestChoice(name, names))
}

// explainFlagError converts a flag parsing error of cmd to an input error with a suggested fix.
func explainFlagError(cmd *cobra.Command, err error) error {
	// The flags of a misspelled subcommand are parsed by its parent.
	if args := cmd.Flags().Args(); cmd.HasSubCommands() && len(args) > 0 {
		return newUnknownCommandError(cmd, args[0])
	}
	fix := fmt.Sprintf("`%s --help` lists the flags.", cmd.CommandPath())
	unknownFlag, isUnknown := errors.AsType[*pflag.NotExistError](err)
	if !isUnknown {
		return api.NewInvalidArgumentError(err.Error(), fix)
	}
	if suggestion, ok := suggestFlag(cmd, unknownFlag); ok {
		return api.NewInvalidArgumentError(err.Error(), suggestion)
	}
	if cmd.Name() == "run" {
		fix += " Put the command and its own flags after two dashes: `cordon run -- ls -l`."
	}
	return api.NewInvalidArgumentError(err.Error(), fix)
}

// suggestFlag names the flag of cmd whose spelling is closest to an unknown long flag.
func suggestFlag(cmd *cobra.Command, unknownFlag *pflag.NotExistError) (suggestion string, ok bool) {
	if unknownFlag.GetSpecifiedShortnames() != "" {
		return "", false
	}
	var names []string
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, "--"+flag.Name) })
	suggestion = textutil.SuggestChoice("--"+unknownFlag.GetSpecifiedName(), names)
	// Without a close match, SuggestChoice lists the choices instead of asking a question.
	return suggestion, strings.HasSuffix(suggestion, "?")
}

// opaqueValue hides the optional methods of a flag value.
type opaqueValue struct{ pflag.Value }

// omitBooleanValuesFromUsage removes the "[=true|false]" that pflag prints after a flag whose value has the method
// IsBoolFlag. Parsing does not depend on that method.
func omitBooleanValuesFromUsage(root *cobra.Command) {
	printUsage := root.UsageFunc()
	hideMethods := func(flag *pflag.Flag) {
		if flag.Value.Type() == "bool" {
			flag.Value = opaqueValue{flag.Value}
		}
	}
	root.SetUsageFunc(func(cmd *cobra.Command) error {
		cmd.LocalFlags().VisitAll(hideMethods)
		cmd.InheritedFlags().VisitAll(hideMethods)
		return printUsage(cmd)
	})
}

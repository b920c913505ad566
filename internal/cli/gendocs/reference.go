package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const referenceHeader = `<!-- Generated from the help texts in internal/cli by "make docs". Do not edit. -->

# Command reference

This page lists every command and flag. ` + "`cordon COMMAND --help`" + ` prints the same text.

RUN is the number or the name of a run. Where RUN is optional, the default is the latest run.
A flag without a value is off by default. [Troubleshooting](troubleshooting.md) explains the exit codes.
`

// renderReference returns the content of docs/cli.md.
func renderReference(root *cobra.Command) string {
	var page strings.Builder
	page.WriteString(referenceHeader)
	for _, group := range root.Groups() {
		fmt.Fprintf(&page, "\n**%s**\n\n| Command | Description |\n|---|---|\n", strings.TrimSuffix(group.Title, ":"))
		for _, command := range listGroupCommands(root, group) {
			path := command.CommandPath()
			fmt.Fprintf(&page, "| [`%s`](#%s) | %s |\n", path, strings.ReplaceAll(path, " ", "-"),
				escapeMarkdown(command.Short))
		}
	}
	page.WriteString("\n## Global flags\n\nEvery command accepts `-h` or `--help`, and the following flags. " +
		"`cordon --version` prints the version.\n")
	writeFlagTable(&page, root.PersistentFlags())
	for _, group := range root.Groups() {
		for _, command := range listGroupCommands(root, group) {
			writeCommand(&page, command, 2)
		}
	}
	return page.String()
}

func listGroupCommands(root *cobra.Command, group *cobra.Group) []*cobra.Command {
	return slices.DeleteFunc(slices.Clone(root.Commands()), func(command *cobra.Command) bool {
		return command.GroupID != group.ID || !command.IsAvailableCommand()
	})
}

// writeCommand writes the section of command, followed by those of its subcommands.
func writeCommand(page *strings.Builder, command *cobra.Command, headingLevel int) {
	fmt.Fprintf(page, "\n%s %s\n\n", strings.Repeat("#", headingLevel), command.CommandPath())
	description := command.Long
	// Cobra's own completion commands have long, tab-formatted installation guides, which are not valid Markdown.
	if description == "" || strings.Contains(description, "\t") {
		description = command.Short + "."
	}
	page.WriteString(escapeMarkdown(strings.TrimSpace(description)) + "\n")
	if command.HasAvailableSubCommands() {
		writeCodeBlock(page, "text", command.CommandPath()+" COMMAND")
	} else {
		writeCodeBlock(page, "text", command.UseLine())
	}
	if len(command.Aliases) > 0 {
		fmt.Fprintf(page, "\nAlias: `%s`.\n", strings.Join(command.Aliases, "`, `"))
	}
	flags := command.LocalFlags()
	if flags.HasAvailableFlags() {
		writeFlagTable(page, flags)
	}
	page.WriteString("\nExamples:\n")
	writeCodeBlock(page, "sh", command.Example)
	for _, child := range command.Commands() {
		if child.IsAvailableCommand() {
			writeCommand(page, child, headingLevel+1)
		}
	}
}

// writeCodeBlock writes code without the indentation that it has in the help text.
func writeCodeBlock(page *strings.Builder, language, code string) {
	fmt.Fprintf(page, "\n```%s\n%s\n```\n", language, strings.ReplaceAll(strings.TrimSpace(code), "\n  ", "\n"))
}

func writeFlagTable(page *strings.Builder, flags *pflag.FlagSet) {
	page.WriteString("\n| Flag | Description |\n|---|---|\n")
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Hidden {
			return
		}
		valueName, description := pflag.UnquoteUsage(flag)
		syntax := strings.TrimSpace("--" + flag.Name + " " + valueName)
		if flag.Shorthand != "" {
			syntax = "-" + flag.Shorthand + ", " + syntax
		}
		if !slices.Contains([]string{"", "false", "0", "[]"}, flag.DefValue) {
			description += " (default: " + flag.DefValue + ")"
		}
		fmt.Fprintf(page, "| `%s` | %s |\n", syntax, escapeMarkdown(description))
	})
}

// escapeMarkdown escapes the markup characters of text, except in its backquoted code spans.
func escapeMarkdown(text string) string {
	escaper := strings.NewReplacer("*", `\*`, "<", `\<`, "|", `\|`, "[", `\[`, "$", `\$`)
	parts := strings.Split(text, "`")
	for index := 0; index < len(parts); index += 2 {
		parts[index] = escaper.Replace(parts[index])
	}
	return strings.Join(parts, "`")
}

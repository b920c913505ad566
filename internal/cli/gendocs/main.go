// Command gendocs generates documentation from the command tree of package cli.
//
//	gendocs reference FILE    writes the CLI reference in Markdown
//	gendocs manual DIR        writes the man pages to DIR/man and the completion scripts to DIR/completions
package main

import (
	"errors"
	"log"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"

	"github.com/cordon/cordon/internal/cli"
)

func main() {
	if err := generateDocs(os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func generateDocs(args []string) error {
	switch {
	case len(args) == 2 && args[0] == "reference":
		return os.WriteFile(args[1], []byte(renderReference(cli.NewCommandTree())), 0o644)
	case len(args) == 2 && args[0] == "manual":
		return writeManual(cli.NewCommandTree(), args[1])
	default:
		return errors.New("usage: gendocs reference FILE | gendocs manual DIR")
	}
}

func writeManual(root *cobra.Command, outputDir string) error {
	manDir := filepath.Join(outputDir, "man")
	completionDir := filepath.Join(outputDir, "completions")
	root.DisableAutoGenTag = true
	return errors.Join(
		os.MkdirAll(manDir, 0o755),
		os.MkdirAll(completionDir, 0o755),
		doc.GenManTree(root, &doc.GenManHeader{Source: "Cordon", Manual: "Cordon Manual"}, manDir),
		root.GenBashCompletionFileV2(filepath.Join(completionDir, "cordon.bash"), true),
		root.GenZshCompletionFile(filepath.Join(completionDir, "cordon.zsh")),
		root.GenFishCompletionFile(filepath.Join(completionDir, "cordon.fish"), true),
	)
}

package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/cordon/cordon/internal/cli"
)

func TestCommittedReferenceIsUpToDate(t *testing.T) {
	t.Parallel()
	committed, err := os.ReadFile("../../../docs/cli.md")
	if err != nil {
		t.Fatal(err)
	}
	if string(committed) != renderReference(cli.NewCommandTree()) {
		t.Error("docs/cli.md does not match the help texts; run `make docs`")
	}
}

func TestReferenceListsEveryCommandAndFlag(t *testing.T) {
	t.Parallel()
	page := renderReference(cli.NewCommandTree())
	var assertListed func(command *cobra.Command)
	assertListed = func(command *cobra.Command) {
		if command.Hidden {
			return
		}
		_, section, ok := strings.Cut(page, "## "+command.CommandPath()+"\n")
		if !ok {
			t.Errorf("%s has no section", command.CommandPath())
		}
		section, _, _ = strings.Cut(section, "\n##")
		command.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			if !strings.Contains(section, "--"+flag.Name+" ") && !strings.Contains(section, "--"+flag.Name+"`") {
				t.Errorf("%s --%s is not listed", command.CommandPath(), flag.Name)
			}
		})
		for _, child := range command.Commands() {
			assertListed(child)
		}
	}
	for _, command := range cli.NewCommandTree().Commands() {
		assertListed(command)
	}
}

func TestEscapeMarkdownSkipsCodeSpans(t *testing.T) {
	t.Parallel()
	const expected = "\\*.HOST `*<` a\\|b"
	if actual := escapeMarkdown("*.HOST `*<` a|b"); actual != expected {
		t.Errorf("got %q, expected %q", actual, expected)
	}
}

func TestManualHasManPagesAndCompletions(t *testing.T) {
	t.Parallel()
	outputDir := t.TempDir()
	if err := generateDocs([]string{"manual", outputDir}); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"man/cordon-run.1", "completions/cordon.bash", "completions/cordon.zsh"} {
		if info, err := os.Stat(filepath.Join(outputDir, name)); err != nil || info.Size() == 0 {
			t.Errorf("%s is missing or empty: %v", name, err)
		}
	}
}

package git

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// readOnlySubcommands write no ref and no index and merge no content, so they start no hook and no merge driver.
// Every other subcommand costs one `git config` call to find those.
var readOnlySubcommands = []string{
	"cat-file", "check-attr", "check-ignore", "check-ref-format", "commit-tree", "config", "diff-tree", "for-each-ref",
	"hash-object", "index-pack", "log", "ls-files", "ls-tree", "merge-base", "pack-objects", "rev-list", "rev-parse",
	"var", "version",
}

// The variables hold the values for --config-env, which unlike -c accepts "=" in a key.
const (
	falseVariable     = "CORDON_GIT_FALSE"
	textMergeVariable = "CORDON_GIT_TEXT_MERGE"
)

var overrideEnv = []string{
	falseVariable + "=false",
	// An empty driver would succeed and drop one side. Exit codes above 128 would abort the merge.
	textMergeVariable + "=git merge-file --quiet --marker-size=%L %A %O %B || exit 1",
}

// listProgramOverrides returns the git options that disable each configured hook and replace each custom merge
// driver with a text merge. No single setting does that: git 2.54 ignores core.hooksPath for hook.NAME.command.
func (r Repo) listProgramOverrides(ctx context.Context, args []string) ([]string, error) {
	if r.Isolated || slices.Contains(readOnlySubcommands, findSubcommand(args)) {
		return nil, nil
	}
	output, err := r.Output(ctx, nil, "config", "-z", "--get-regexp", `^(hook\..*\.event|merge\..*\.driver)$`)
	if err != nil && !ExitedWith(err, 1) {
		return nil, fmt.Errorf("list configured hooks and merge drivers: %w", err)
	}
	var options []string
	for _, setting := range SplitNUL(output) {
		key, value, _ := strings.Cut(setting, "\n")
		if hook, isHook := strings.CutSuffix(key, ".event"); isHook {
			options = append(options, "--config-env="+hook+".enabled="+falseVariable)
		} else if value != "true" && value != "false" { // these two read nothing, as in merge.ours.driver=true
			options = append(options, "--config-env="+key+"="+textMergeVariable)
		}
	}
	return options, nil
}

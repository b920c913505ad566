package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/report"
	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/sandbox"
	"github.com/cordon/cordon/sandbox/api"
)

// mergeFailure is the output of a failed `cordon merge --json`.
type mergeFailure struct {
	Reason api.Reason `json:"reason"`
	Cause  string     `json:"cause"`
	Fix    string     `json:"fix"`
}

func (a *app) newMergeCommand() *cobra.Command {
	options := api.MergeOptions{Output: a.stderr}
	cmd := &cobra.Command{
		Use:     "merge [RUN]",
		GroupID: groupReview,
		Short:   "Merge a run's changes into your checkout",
		Example: `  cordon merge
  cordon merge 3 --only docs
  cordon merge 3 --verify 'make test'
  cordon merge 3 --branch fix-parser`,
		Args:              requireArgs(0, 1),
		ValidArgsFunction: a.completeRun,
		RunE: a.withClient(func(cmd *cobra.Command, client *sandbox.Client, args []string) error {
			paths, err := client.RelativizePaths(options.Only)
			if err != nil {
				return err
			}
			options.Only = paths
			ctx, _ := a.handleSignals(cmd.Context())
			result, err := client.Merge(ctx, getArg(args, 0), options)
			if err != nil && a.json {
				failure := api.Explain(err)
				return errors.Join(err, report.WriteJSON(a.stdout, mergeFailure{failure.Reason, failure.Cause, failure.Fix}))
			}
			if err != nil {
				return err
			}
			if a.json {
				return report.WriteJSON(a.stdout, result)
			}
			a.printInfo(strings.Join(append([]string{formatMergeResult(result)}, result.Notes...), "\n"))
			return nil
		}),
	}
	flags := cmd.Flags()
	flags.BoolVar(&options.Squash, "squash", false, "apply the file changes without the run's commits")
	flags.StringArrayVar(&options.Only, "only", nil,
		"merge only the changes under `PATH`; the others stay pending (repeatable)")
	flags.StringVar(&options.Branch, "branch", "", "commit to the new branch `NAME`, and leave the checkout unchanged")
	flags.StringVarP(&options.Message, "message", "m", "",
		"with --branch, use `TEXT` as the commit message for the run's uncommitted changes")
	flags.BoolVar(&options.AllowFlagged, "allow-flagged", false,
		"also merge files that are executed automatically on the host or in CI")
	flags.StringArrayVar(&options.Verify, "verify", nil,
		"merge only if the shell `COMMAND` succeeds in a sandbox on the merged files (repeatable)")
	flags.BoolVar(&options.Trust, "trust", false, "with --verify, trust the repository's policy for this command only")
	a.addJSONFlag(cmd)
	return cmd
}

func formatMergeResult(result *sandbox.MergeResult) string {
	counts := textutil.FormatCount(result.Files, "file")
	if result.Commits > 0 {
		counts += ", " + textutil.FormatCount(result.Commits, "commit")
	}
	destination := ""
	if result.Branch != "" {
		destination = " on the branch " + result.Branch
	}
	switch {
	case result.AlreadyMerged:
		return fmt.Sprintf("run %d is merged already%s", result.Run, destination)
	case result.Review == api.ReviewNone:
		return fmt.Sprintf("run %d changed nothing, so there is nothing to merge", result.Run)
	case result.Review == api.ReviewPending:
		return fmt.Sprintf("merged part of run %d: %s%s; the rest is still pending", result.Run, counts, destination)
	default:
		return fmt.Sprintf("merged run %d: %s%s", result.Run, counts, destination)
	}
}

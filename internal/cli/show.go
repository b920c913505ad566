package cli

import (
	"context"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/report"
	"github.com/cordon/cordon/internal/termutil"
	"github.com/cordon/cordon/sandbox"
)

func (a *app) newShowCommand() *cobra.Command {
	var asHTML, asMarkdown bool
	var maxBytes int
	cmd := &cobra.Command{
		Use:     "show [RUN]",
		GroupID: groupReview,
		Short:   "Show a run's result",
		Example: `  cordon show
  cordon show 3 --json
  cordon show 3 --html > run.html`,
		Args:              requireArgs(0, 1),
		ValidArgsFunction: a.completeRun,
		RunE: a.withAnyWorkTree(func(cmd *cobra.Command, client *sandbox.Client, args []string) error {
			result, err := client.Get(cmd.Context(), getArg(args, 0))
			if err != nil {
				return err
			}
			switch {
			case asHTML:
				return a.printHTMLReport(cmd.Context(), client, result.ID)
			case asMarkdown:
				return a.printMarkdownReport(cmd.Context(), client, result.ID, maxBytes)
			case a.json:
				return report.WriteJSON(a.stdout, result)
			default:
				_, err = a.stdout.WriteString(report.RenderPlainText(result))
				return err
			}
		}),
	}
	cmd.Flags().BoolVar(&asHTML, "html", false,
		"print an HTML page with the checks, network decisions and diff; on a terminal, save it as a result file")
	cmd.Flags().BoolVar(&asMarkdown, "markdown", false, "print the report and the diff as Markdown, for a pull request")
	cmd.Flags().IntVar(&maxBytes, "max-bytes", 60_000, "with --markdown, truncate the output to `N` bytes")
	a.addJSONFlag(cmd)
	return cmd
}

func (a *app) printMarkdownReport(ctx context.Context, client *sandbox.Client, runID, maxBytes int) error {
	markdown, err := client.RenderMarkdown(ctx, strconv.Itoa(runID), maxBytes)
	if err != nil {
		return err
	}
	_, err = a.stdout.WriteString(markdown)
	return err
}

// printHTMLReport writes the page to stdout, or to the result directory if stdout is a terminal.
func (a *app) printHTMLReport(ctx context.Context, client *sandbox.Client, runID int) error {
	page, err := client.RenderHTML(ctx, strconv.Itoa(runID))
	if err != nil {
		return err
	}
	if !termutil.IsTerminal(a.stdout) {
		_, err = a.stdout.WriteString(page)
		return err
	}
	resultDir, err := report.OpenResultDir(client.Root(), "")
	if err != nil {
		return err
	}
	defer resultDir.Close()
	path, err := resultDir.WriteHTML(runID, page)
	if err != nil {
		return err
	}
	a.printError("wrote " + shortenPath(path)) // the only output, so --quiet does not suppress it
	return nil
}

package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/report"
	"github.com/cordon/cordon/internal/shim"
	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/sandbox"
	"github.com/cordon/cordon/sandbox/api"
)

func (a *app) newDoctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "doctor",
		GroupID: groupSetup,
		Short:   "Check this machine and each engine, and suggest fixes",
		Long: `Check this machine, each engine and each installed agent, and suggest a fix for every problem.
The exit code is 4 if a run could not start with the current settings.
An engine that does not work, and that the settings do not select, is reported as unavailable.`,
		Example: `  cordon doctor
  cordon doctor --json`,
		Args: requireArgs(0, 0),
		RunE: a.withClient(func(cmd *cobra.Command, client *sandbox.Client, _ []string) error {
			request, settingsErr := buildBaseRequest(cmd, client, &runFlags{})
			diagnosis, doctorErr := client.Doctor(cmd.Context(), request.Engine, request.EngineConfig)
			if settingsErr != nil {
				diagnosis.Machine = append(diagnosis.Machine,
					api.NewCheckResult("settings", "", api.CheckWarning, settingsErr))
			}
			diagnosis.Machine = append(diagnosis.Machine, shim.DiagnoseAgents(client.Root(), request.Agent.UseAPIKey)...)
			return cmp.Or(a.printDiagnosis(diagnosis), doctorErr)
		}),
	}
	a.addJSONFlag(cmd)
	return cmd
}

func (a *app) printDiagnosis(diagnosis *sandbox.Diagnosis) error {
	if a.json {
		return report.WriteJSON(a.stdout, diagnosis)
	}
	sections := []string{formatChecks("This machine", diagnosis.Machine)}
	for _, engine := range diagnosis.Engines {
		sections = append(sections, formatChecks(formatEngineHeading(engine), engine.Checks))
	}
	_, err := a.stdout.WriteString(strings.Join(sections, "\n"))
	return err
}

func formatEngineHeading(engine sandbox.EngineDiagnosis) string {
	isFailed := func(check api.CheckResult) bool { return check.Status == api.CheckFailed }
	switch {
	case engine.Works:
		return "The " + engine.Name + " engine works"
	case slices.ContainsFunc(engine.Checks, isFailed):
		return "The " + engine.Name + " engine does not work"
	default:
		return "The " + engine.Name + " engine is unavailable, and the current settings do not need it"
	}
}

func formatChecks(heading string, checks []api.CheckResult) string {
	const statusWidth = len(api.CheckUnavailable)
	newLine := "\n" + strings.Repeat(" ", statusWidth+3)
	var output strings.Builder
	output.WriteString(heading + "\n")
	for _, check := range checks {
		fmt.Fprintf(&output, "  %-*s %s: %s",
			statusWidth, check.Status, textutil.EscapeLine(check.Subject), textutil.EscapeLine(check.Detail))
		if check.Fix != "" {
			output.WriteString(newLine + "fix: " + strings.ReplaceAll(textutil.EscapeBlock(check.Fix), "\n", newLine))
		}
		output.WriteString("\n")
	}
	return output.String()
}

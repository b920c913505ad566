package cli

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/config"
	"github.com/cordon/cordon/internal/report"
	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/policy"
	"github.com/cordon/cordon/sandbox"
	"github.com/cordon/cordon/sandbox/api"
)

// policyFlagNames are the flags of `cordon run` that affect the policy.
var policyFlagNames = []string{
	"policy", "trust", "allow", "secret", "env", "host-port", "memory", "cpus", "pids", "disk",
}

func (a *app) newPolicyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "policy",
		GroupID: groupSetup,
		Short:   "Show, validate, explain, suggest or trust policy rules",
		Example: `  cordon policy show
  cordon policy explain api.example.com
  cordon policy learn`,
	}
	cmd.AddCommand(
		a.newPolicyShowCommand(),
		a.newPolicyCheckCommand(),
		a.newPolicyExplainCommand(),
		a.newPolicyLearnCommand(),
		a.newPolicyTrustCommand(),
	)
	return cmd
}

// policyReport is the output of `policy show --json` and `policy check --json`.
type policyReport struct {
	Digest string                `json:"policy_digest"`
	Rules  []policy.Statement    `json:"rules"`
	Trust  []sandbox.TrustReview `json:"trust"`
	Notes  []string              `json:"notes,omitempty"`
}

func (a *app) newPolicyShowCommand() *cobra.Command {
	var flags runFlags
	cmd := &cobra.Command{
		Use:     "show",
		Short:   "List the effective rules, each with its file and line",
		Example: `  cordon policy show --policy ci.yml`,
		Args:    requireArgs(0, 0),
		RunE: a.withClient(func(_ *cobra.Command, client *sandbox.Client, _ []string) error {
			return a.printPolicyReport(client, flags.request, a.printRules)
		}),
	}
	flags.addSelectedFlags(cmd, policyFlagNames...)
	a.addJSONFlag(cmd)
	return cmd
}

func (a *app) printRules(effective policyReport) error {
	rows := [][]string{{"KEY", "FROM", "VALUE"}}
	for _, rule := range effective.Rules {
		source := cmp.Or(rule.Source.String(), "default")
		rows = append(rows, []string{rule.Key, textutil.EscapeLine(source), textutil.EscapeLine(rule.Value)})
	}
	return report.WriteTable(a.stdout, rows)
}

func (a *app) newPolicyCheckCommand() *cobra.Command {
	var flags runFlags
	cmd := &cobra.Command{
		Use:   "check [FILE]",
		Short: "Validate the policy and settings files, and FILE as an additional policy",
		Example: `  cordon policy check
  cordon policy check ci.yml`,
		Args: requireArgs(0, 1),
		RunE: a.withClient(func(_ *cobra.Command, client *sandbox.Client, args []string) error {
			request := flags.request
			if len(args) > 0 && request.PolicyFile != "" {
				return api.NewInvalidArgumentError("a FILE argument and --policy cannot be combined",
					"Remove one of them.")
			}
			request.PolicyFile = cmp.Or(getArg(args, 0), request.PolicyFile)
			return a.printPolicyReport(client, request, func(effective policyReport) error {
				a.printInfo("the policy and the settings are valid (" + effective.Digest + ")")
				return nil
			})
		}),
	}
	flags.addSelectedFlags(cmd, policyFlagNames...)
	a.addJSONFlag(cmd)
	return cmd
}

// printPolicyReport loads the settings and the policy for request, and prints them as JSON or with printText.
func (a *app) printPolicyReport(client *sandbox.Client, request api.Request, printText func(policyReport) error) error {
	_, trustRequest, err := config.LoadTrusted(client)
	if err != nil {
		return err
	}
	loaded, err := client.LoadPolicy(request)
	if err != nil {
		return err
	}
	reviews, err := client.ReviewTrust(trustRequest)
	if err != nil {
		return err
	}
	effective := policyReport{Digest: loaded.Digest(), Rules: loaded.ListStatements(), Trust: reviews, Notes: loaded.Notes}
	if a.json {
		return report.WriteJSON(a.stdout, effective)
	}
	err = printText(effective)
	for _, note := range effective.Notes {
		a.printInfo(note)
	}
	if err != nil || request.Trust {
		return err
	}
	return a.printUntrustedLines(client, trustRequest)
}

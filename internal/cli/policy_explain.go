package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/report"
	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/policy"
	"github.com/cordon/cordon/sandbox"
)

func (a *app) newPolicyExplainCommand() *cobra.Command {
	var flags runFlags
	cmd := &cobra.Command{
		Use:   "explain TARGET",
		Short: "Show the policy's decision for a target, and the rule that applies",
		Long: `Show the policy's decision for a target, and the rule that applies. TARGET is HOST[:PORT], [METHOD] URL,
a path or a command line. If it is ambiguous, prefix it with file: or cmd:.`,
		Example: `  cordon policy explain db.example.com:5432
  cordon policy explain POST https://api.example.com/repos/acme/app
  cordon policy explain ./infra/terraform.tfstate
  cordon policy explain 'git push origin main'`,
		Args: requireArgs(1, unlimited),
		RunE: a.withClient(func(_ *cobra.Command, client *sandbox.Client, args []string) error {
			explanation, err := client.ExplainPolicy(flags.request, strings.Join(args, " "))
			if err != nil {
				return err
			}
			if a.json {
				return report.WriteJSON(a.stdout, explanation)
			}
			_, err = fmt.Fprintln(a.stdout, formatExplanation(explanation))
			return err
		}),
	}
	flags.addSelectedFlags(cmd, policyFlagNames...)
	for _, name := range inapplicableFlags["cordon policy explain"] {
		cmd.Flag(name).Usage = "not supported by this command; any `VALUE` is an error"
	}
	a.addJSONFlag(cmd)
	return cmd
}

func formatExplanation(explanation policy.Explanation) string {
	output := textutil.EscapeLine(fmt.Sprintf("%s %s", explanation.Verdict, explanation.Target))
	addField := func(label, value string) {
		if value != "" {
			output += fmt.Sprintf("\n  %-8s %s", label+":", textutil.EscapeLine(value))
		}
	}
	addField("why", explanation.Reason)
	addField("rule", explanation.Source.String())
	addField("secrets", strings.Join(explanation.Secrets, ", "))
	addField("fix", explanation.Fix)
	if explanation.HTTPOnly && !strings.Contains(explanation.Target, "/") {
		addField("note", "method or path rules apply to this host; specify a URL to explain one request")
	}
	return output
}

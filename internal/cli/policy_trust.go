package cli

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/config"
	"github.com/cordon/cordon/internal/report"
	"github.com/cordon/cordon/internal/trust"
	"github.com/cordon/cordon/sandbox"
)

func (a *app) newPolicyTrustCommand() *cobra.Command {
	var revoke bool
	cmd := &cobra.Command{
		Use:   "trust",
		Short: "Trust this repository's policy and settings until they change",
		Long: `Approve the permissions that .cordon/policy.yml and .cordon/config.yml request. Restrictions need no approval.
Trust is pinned to the repository's path, to the content of both files, and to each script or Dockerfile they name.`,
		Example: `  cordon policy check     # review the requested permissions first
  cordon policy trust`,
		Args: requireArgs(0, 0),
		RunE: a.withClient(func(_ *cobra.Command, client *sandbox.Client, _ []string) error {
			if revoke {
				return a.revokeTrust(client)
			}
			return a.grantTrust(client)
		}),
	}
	cmd.Flags().BoolVar(&revoke, "revoke", false, "revoke the trust in this repository's files")
	a.addJSONFlag(cmd)
	return cmd
}

func (a *app) grantTrust(client *sandbox.Client) error {
	_, trustRequest, err := config.LoadTrusted(client)
	if err != nil {
		return err
	}
	reviews, err := client.Trust(trustRequest)
	switch {
	case err != nil:
		return err
	case a.json:
		return report.WriteJSON(a.stdout, reviews)
	case len(reviews) == 0:
		a.printInfo("nothing in this repository needs trust")
	default:
		a.printInfo("trusted, until they change:\n" + trust.FormatReviews(reviews, -1))
	}
	return nil
}

func (a *app) revokeTrust(client *sandbox.Client) error {
	if err := client.RevokeTrust(); err != nil {
		return err
	}
	a.printInfo("this repository's files are no longer trusted")
	if a.json {
		return report.WriteJSON(a.stdout, []sandbox.TrustReview{})
	}
	return nil
}

// printUntrustedLines prints the lines of the repository's files that require trust and do not have it.
func (a *app) printUntrustedLines(client *sandbox.Client, trustRequest sandbox.TrustRequest) error {
	reviews, err := client.ReviewTrust(trustRequest)
	reviews = slices.DeleteFunc(reviews, func(review sandbox.TrustReview) bool { return review.Trusted })
	if len(reviews) > 0 {
		a.printInfo("these lines take effect after `cordon policy trust`:\n" + trust.FormatReviews(reviews, -1))
	}
	return err
}

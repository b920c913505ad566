package sandbox

import (
	"context"

	"github.com/cordon/cordon/internal/policyload"
	"github.com/cordon/cordon/internal/trust"
	"github.com/cordon/cordon/policy"
	"github.com/cordon/cordon/sandbox/api"
)

type (
	// TrustRequest holds what one of a repository's files grants. The client finds the policy's request itself.
	// A caller that reads the repository's settings passes theirs.
	TrustRequest = trust.Request
	// TrustReview is a TrustRequest, and whether the user has accepted it.
	TrustReview = trust.Review
)

// LoadPolicy returns the policy that request would run under, without what its agent adds. It does not ask for
// trust: the repository's file counts as accepted.
func (c *Client) LoadPolicy(request api.Request) (*policy.Policy, error) {
	files, err := c.policies.ReadFiles()
	if err != nil {
		return nil, err
	}
	return files.Build(&request, policy.Grants{})
}

// ExplainPolicy returns the decision that a run of request would get for target, which is HOST[:PORT],
// [METHOD] URL, a path or a command line. The prefix file: or cmd: says which. It needs trust as a run does.
func (c *Client) ExplainPolicy(request api.Request, target string) (policy.Explanation, error) {
	rules, err := c.LoadPolicy(request)
	if err != nil {
		return policy.Explanation{}, err
	}
	if err := c.RequireTrust(request.Trust); err != nil {
		return policy.Explanation{}, err
	}
	return c.policies.ExplainTarget(rules, target)
}

// SuggestRules returns the smallest rules for a policy file that would have allowed what a run was denied.
func (c *Client) SuggestRules(ctx context.Context, run string) (policy.Suggestions, error) {
	result, err := c.Get(ctx, run)
	if err != nil {
		return policy.Suggestions{}, err
	}
	rules, err := c.LoadPolicy(api.Request{})
	if err != nil {
		return policy.Suggestions{}, err
	}
	return policyload.SuggestRules(rules, result.Denied), nil
}

// ReviewTrust returns the state of each of the repository's files that needs trust.
func (c *Client) ReviewTrust(settings ...TrustRequest) ([]TrustReview, error) {
	files, err := c.policies.ReadFiles()
	if err != nil {
		return nil, err
	}
	return files.ReviewTrust(settings...), nil
}

// Trust accepts the repository's files with their current content, and returns what they grant.
func (c *Client) Trust(settings ...TrustRequest) ([]TrustReview, error) {
	if c.tree.LocateErr != nil {
		return nil, c.tree.LocateErr
	}
	files, err := c.policies.ReadFiles()
	if err != nil {
		return nil, err
	}
	if err := files.AcceptTrust(settings...); err != nil {
		return nil, err
	}
	return files.ReviewTrust(settings...), nil
}

// RevokeTrust removes all trust in the repository's files.
func (c *Client) RevokeTrust() error {
	if c.tree.LocateErr != nil {
		return c.tree.LocateErr
	}
	return c.policies.RevokeTrust()
}

// RequireTrust fails unless the repository's files are trusted, or the user accepts them when asked. once is
// api.Request.Trust.
func (c *Client) RequireTrust(once bool, settings ...TrustRequest) error {
	files, err := c.policies.ReadFiles()
	if err != nil {
		return err
	}
	return files.RequireTrust(once, settings...)
}

package agent

import (
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/cordon/cordon/policy"
	"github.com/cordon/cordon/sandbox/api"
)

// account is a credential with the endpoint to which the run sends it.
type account struct {
	Credential
	endpoint *url.URL
	// baseURLSource is the variable or file that overrides Credential.URL, or "".
	baseURLSource string
	// withheldToken is the subscription token that was not used because of a base URL, or nil.
	withheldToken *account
}

// newAccount returns the account for credential. Its endpoint is baseURL if that is set, and credential.URL otherwise.
func newAccount(credential Credential, baseURL setting) (*account, error) {
	vendorURL, _ := parseBaseURL(credential.URL)
	if baseURL.value == "" {
		return &account{Credential: credential, endpoint: vendorURL}, nil
	}
	endpoint, ok := parseBaseURL(baseURL.value)
	if !ok {
		// The message omits the value, which may contain a password.
		return nil, api.NewInvalidArgumentError("the base URL in "+baseURL.source+" cannot be used",
			"Write http:// or https://, a host, and no user name or password.")
	}
	if endpoint.Path == "" {
		endpoint.Path = vendorURL.Path
	}
	// In the sandbox, the host's loopback interface is reachable only as policy.Localhost.
	address, err := netip.ParseAddr(endpoint.Hostname())
	if err == nil && (address.IsLoopback() || address.IsUnspecified()) {
		endpoint.Host = strings.TrimSuffix(policy.Localhost+":"+endpoint.Port(), ":")
	}
	return &account{Credential: credential, endpoint: endpoint, baseURLSource: baseURL.source}, nil
}

// parseBaseURL accepts an http or https URL with a host and without user information.
func parseBaseURL(text string) (parsed *url.URL, ok bool) {
	parsed, err := url.Parse(strings.TrimRight(text, "/"))
	if err != nil {
		return nil, false
	}
	return parsed, (parsed.Scheme == "http" || parsed.Scheme == "https") && parsed.Hostname() != "" && parsed.User == nil
}

// getPort returns the port of address, or the default port of its scheme.
func getPort(address *url.URL) uint16 {
	if port, err := strconv.ParseUint(address.Port(), 10, 16); err == nil {
		return uint16(port)
	}
	if address.Scheme == "https" {
		return 443
	}
	return 80
}

// getOrigin returns the endpoint in the syntax of a secret's host in a policy.
func (a *account) getOrigin() string { return a.endpoint.Scheme + "://" + a.endpoint.Host }

// usesVendorEndpoint reports whether the endpoint has the origin of the credential's default URL.
func (a *account) usesVendorEndpoint() bool {
	vendorURL, _ := parseBaseURL(a.URL)
	return a.endpoint.Scheme == vendorURL.Scheme && getPort(a.endpoint) == getPort(vendorURL) &&
		strings.EqualFold(strings.TrimSuffix(a.endpoint.Hostname(), "."), vendorURL.Hostname())
}

// isBoundByPolicy reports whether rules declare the credential as a secret for the endpoint.
func (a *account) isBoundByPolicy(rules *policy.Policy) bool {
	if rules == nil {
		return false
	}
	bound := rules.GetSecretsFor(a.endpoint.Hostname(), getPort(a.endpoint), a.endpoint.Scheme == "https")
	return slices.ContainsFunc(bound, func(secret *policy.Secret) bool { return secret.Name == a.Variable })
}

func (a *account) describeWithholding() string {
	return fmt.Sprintf("%s is a subscription token for %s, so it is not sent to %s, the base URL in %s",
		a.Variable, a.URL, a.getOrigin(), a.baseURLSource)
}

func (a *account) describeBinding() string {
	return fmt.Sprintf("To send the token there, pass `--secret %s@%s`, or list that host under `secrets` in your policy.",
		a.Variable, a.getOrigin())
}

func (a *account) String() string {
	if a.Variable == "" {
		return "model with no credential at " + a.getOrigin()
	}
	kind := "API key"
	if a.Subscription {
		kind = "subscription"
	}
	if a.baseURLSource != "" {
		return fmt.Sprintf("%s (%s) at %s", kind, a.Variable, a.getOrigin())
	}
	return fmt.Sprintf("%s (%s)", kind, a.Variable)
}

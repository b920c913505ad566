package gateway

import (
	"context"
	"net/url"
	"slices"

	"github.com/cordon/cordon/internal/environ"
	"github.com/cordon/cordon/internal/gateway/secret"
	"github.com/cordon/cordon/policy"
)

// CredentialsConfig says whose secrets to look up, and where.
type CredentialsConfig struct {
	Policy *policy.Policy
	// Environ is the host's environment, which supplies proxy settings, CA settings and secrets.
	Environ environ.List
	// CacheDir has the same meaning as the cacheDir parameter of NewPresetResolver.
	CacheDir string
	// SandboxHome is the home directory in the sandbox.
	SandboxHome string
	// ModelKeyName names the secret that holds an agent's API key, if there is one.
	ModelKeyName string
	// SkipCommands gives each secret that a command supplies a dummy value, for a dry run.
	SkipCommands bool
}

// Credentials are a policy with the values of its secrets and the settings of its registries. Loading them is the
// only part of a gateway's start that can fail or prompt the user, so it is done once, before a run is stored.
type Credentials struct {
	config  CredentialsConfig
	secrets *secret.Vault
	presets presetSet
}

// LoadCredentials looks up the secrets and presets of config.Policy, and fails if one is missing.
func LoadCredentials(ctx context.Context, config CredentialsConfig) (*Credentials, error) {
	presets, err := loadPresets(config)
	if err != nil {
		return nil, err
	}
	declared := slices.Clone(config.Policy.Secrets)
	for i := range declared {
		if config.SkipCommands && declared[i].From.Command != "" {
			declared[i].From = policy.SecretOrigin{Value: "<redacted>"}
		}
	}
	secrets, err := secret.Open(
		ctx, declared, config.Environ, listUpstreamCredentials(presets, config.Environ), config.ModelKeyName)
	if err != nil {
		return nil, err
	}
	return &Credentials{config: config, secrets: secrets, presets: presets}, nil
}

// listUpstreamCredentials returns the credentials of mirrors and of the host's proxy, which are redacted like secrets.
func listUpstreamCredentials(presets presetSet, env environ.List) []string {
	var values []string
	for _, mirror := range presets.Mirrors {
		values = append(values, secret.ExtractCredentials(mirror.Authorization)...)
	}
	proxyURL, err := url.Parse("//" + trimScheme(readProxyConfig(env).HTTPProxy))
	if err == nil && proxyURL.User != nil {
		values = append(values, secret.ExtractCredentials(formatProxyAuthorization(proxyURL))...)
	}
	return values
}

// Notes returns the report's notes on how the secrets are redacted.
func (c *Credentials) Notes() []string { return c.secrets.Notes() }

// Redact returns text with a mask in place of each value of a declared secret.
func (c *Credentials) Redact(text string) string {
	if len(c.config.Policy.Secrets) == 0 {
		return text
	}
	return c.secrets.Redactor().RedactString(text)
}

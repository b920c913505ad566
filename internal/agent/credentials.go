package agent

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/cordon/cordon/policy"
	"github.com/cordon/cordon/sandbox/api"
)

const useAPIKeySetting = "`use_subscription: false` (`cordon config set use_subscription false`)"

// selectAccount selects the run's credential: a custom provider's, else a subscription token, else an API key.
// It returns nil if the definition has no credentials.
func (d *Definition) selectAccount(options Options) (*account, error) {
	if len(d.Credentials) == 0 {
		return nil, nil
	}
	custom, err := d.findCustomProviderAccount(options)
	if custom != nil || err != nil {
		return custom, err
	}
	candidates, err := d.listProviderCredentials(options)
	if err != nil {
		return nil, err
	}
	var token, key *Credential
	for _, candidate := range slices.Backward(candidates) { // the first one that is set wins
		switch {
		case !isSecretAvailable(candidate.Variable, options):
		case candidate.Subscription:
			token = &candidate
		default:
			key = &candidate
		}
	}
	prefersSubscription := !options.Request.UseAPIKey
	if prefersSubscription && token != nil {
		return d.selectSubscriptionAccount(candidates, *token, key, options.Policy)
	}
	if key == nil {
		return nil, d.newNoCredentialError(candidates, prefersSubscription)
	}
	login := d.findSetting(d.Login, key.Provider)
	if prefersSubscription && login.value != "" {
		return nil, api.NewMissingDependencyError(fmt.Sprintf(
			"%s has a subscription login on this machine (%s), but this run would bill %s, "+
				"since logins stay outside the sandbox", d.Name, login.source, key.Variable),
			describeSubscriptionSetup(candidates)+" To bill the key, set "+useAPIKeySetting+".")
	}
	return d.resolveAccount(*key)
}

func isSecretAvailable(variable string, options Options) bool {
	return strings.TrimSpace(os.Getenv(variable)) != "" || slices.Contains(options.DeclaredSecrets, variable)
}

// selectSubscriptionAccount returns the account of token if the token may be sent to its endpoint, and otherwise
// that of key. key is nil if no API key is set.
func (d *Definition) selectSubscriptionAccount(
	candidates []Credential, token Credential, key *Credential, rules *policy.Policy,
) (*account, error) {
	keyVariables := joinVariables(candidates, false)
	if token.UnusableReason != "" {
		return nil, api.NewMissingDependencyError(
			fmt.Sprintf("%s cannot be kept outside the sandbox: %s", token.Variable, token.UnusableReason),
			"To bill an API key, set "+keyVariables+" and "+useAPIKeySetting+".")
	}
	tokenAccount, err := d.resolveAccount(token)
	if err != nil {
		return nil, err
	}
	if tokenAccount.usesVendorEndpoint() || tokenAccount.isBoundByPolicy(rules) {
		return tokenAccount, nil
	}
	if key == nil {
		fix := "Unset the base URL to use the subscription. "
		if keyVariables != "" {
			fix += "For an API key, set " + keyVariables + ". "
		}
		return nil, api.NewMissingDependencyError(tokenAccount.describeWithholding(), fix+tokenAccount.describeBinding())
	}
	keyAccount, err := d.resolveAccount(*key)
	if err != nil {
		return nil, err
	}
	keyAccount.withheldToken = tokenAccount
	return keyAccount, nil
}

// resolveAccount returns the account for credential, with the user's base URL if one is set.
func (d *Definition) resolveAccount(credential Credential) (*account, error) {
	return newAccount(credential, d.findSetting(slices.Concat(credential.BaseURL, d.BaseURL), credential.Provider))
}

// findCustomProviderAccount returns nil unless the agent's settings select a user-defined provider. The account's
// Variable is empty if the provider needs no key, as with a local model.
func (d *Definition) findCustomProviderAccount(options Options) (*account, error) {
	name := d.findSetting(d.CustomProvider.Name, "").value
	baseURL := d.findSetting(d.CustomProvider.URL, name)
	if name == "" || baseURL.value == "" {
		return nil, nil
	}
	variable := d.findSetting(d.CustomProvider.Variable, name).value
	if variable != "" && !isSecretAvailable(variable, options) {
		return nil, api.NewMissingDependencyError(
			fmt.Sprintf("%s has no credential for the provider %q", d.Name, name), "Set "+variable+".")
	}
	return newAccount(Credential{Variable: variable, URL: d.Credentials[len(d.Credentials)-1].URL}, baseURL)
}

// listProviderCredentials returns the credentials of the selected provider, or all if none is selected.
func (d *Definition) listProviderCredentials(options Options) ([]Credential, error) {
	provider := d.findSetting(d.Provider, "").value
	if d.ModelHasProviderPrefix {
		provider, _, _ = strings.Cut(d.resolveModel(options), "/")
	}
	if provider == "" {
		return d.Credentials, nil
	}
	var matching []Credential
	var knownProviders []string
	for _, credential := range d.Credentials {
		knownProviders = append(knownProviders, credential.Provider)
		if credential.Provider == provider {
			matching = append(matching, credential)
		}
	}
	if len(matching) == 0 {
		return nil, api.NewMissingDependencyError(
			fmt.Sprintf("Cordon knows no credential for %s's provider %q", d.Name, provider),
			fmt.Sprintf("Use a model of %s (as PROVIDER/MODEL if the agent requires that), "+
				"or list the provider under `credentials` in %s/%s.yml.",
				strings.Join(knownProviders, ", "), getUserAgentsDir(), d.Name))
	}
	return matching, nil
}

// resolveModel returns the model from the request, else from the user's arguments, else from the agent's settings.
func (d *Definition) resolveModel(options Options) string {
	if options.Request.Model != "" {
		return options.Request.Model
	}
	flags := findFlagValues(options.Args, []string{"-m", "--model"}, false)
	if len(flags) > 0 {
		return flags[0].value
	}
	return d.findSetting(d.Model, "").value
}

func (d *Definition) newNoCredentialError(candidates []Credential, prefersSubscription bool) error {
	fix := "For an API key, set " + joinVariables(candidates, false) +
		" (any value will do for a local model that checks none)."
	if !prefersSubscription {
		return api.NewMissingDependencyError(d.Name+" has no API key, and use_subscription is false", fix)
	}
	if joinVariables(candidates, true) != "" {
		fix = describeSubscriptionSetup(candidates) + " " + fix
	}
	cause := d.Name + " has no credential"
	login := d.findSetting(d.Login, candidates[0].Provider)
	if login.value != "" {
		cause += ": its login (" + login.source + ") stays outside the sandbox"
	}
	return api.NewMissingDependencyError(cause, fix)
}

// describeSubscriptionSetup tells the user how to supply the first usable subscription token among credentials.
func describeSubscriptionSetup(credentials []Credential) string {
	for _, credential := range credentials {
		if !credential.Subscription || credential.UnusableReason != "" {
			continue
		}
		if credential.TokenCommand == "" {
			return "To use a subscription, put its token in " + credential.Variable + "."
		}
		return fmt.Sprintf("To use a subscription, run `%s` and put the token in %s.",
			credential.TokenCommand, credential.Variable)
	}
	return "To use the subscription, run the agent outside Cordon: it has no token that can stay outside a sandbox."
}

// joinVariables returns "A or B" for the usable credentials whose Subscription field equals isSubscription.
func joinVariables(credentials []Credential, isSubscription bool) string {
	var names []string
	for _, credential := range slices.Backward(credentials) {
		if credential.Subscription == isSubscription && credential.UnusableReason == "" {
			names = append(names, credential.Variable)
		}
	}
	return strings.Join(names, " or ")
}

package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
)

// Policy is the effective policy of one run: its merged layers, bounded by the ceiling. The zero value allows no
// connection. It is safe for concurrent use, and must not be copied.
type Policy struct {
	Files Files
	// NoHistory replaces the git history in the sandbox with one synthetic commit.
	NoHistory bool
	Limits    Limits
	// PassEnv names the host environment variables that are passed to the sandbox unchanged.
	PassEnv        []string
	Secrets        []Secret
	DeniedCommands []CommandRule
	// HostPorts are the ports of the host's loopback interface that the sandbox can connect to.
	HostPorts []uint16
	// Notes describe the requested limits and hosts that the ceiling reduced or denied.
	Notes []string
	// Ceiling is never nil in a Policy that New returns.
	Ceiling *Ceiling

	allow, deny   []*compiledRule
	secretHosts   [][]*compiledRule // parallel to Secrets
	ask           Located[bool]
	historySource Source
	variableNames []Located[string]
	limits        limitList
	presets       PresetResolver

	networkOnce sync.Once
	network     *networkRules
}

// Options are the parameters of New other than the layers. The zero value is valid.
type Options struct {
	Ceiling *Ceiling
	Presets PresetResolver
	// Defaults are the limits that apply if no layer sets them. A higher ceiling does not raise them.
	Defaults Limits
	// Workspace resolves file patterns that start with a slash.
	Workspace Workspace
}

// New merges layers, in order of increasing precedence: lists are concatenated, and the last layer that sets a single
// value wins. It fails if a layer requests something that the ceiling forbids.
func New(options Options, layers ...*Layer) (*Policy, error) {
	ceiling := cmp.Or(options.Ceiling, &Ceiling{})
	merged := mergeLayers(append(slices.Clip(layers), &ceiling.restrictions))
	for _, patterns := range [][]Pattern{merged.hide, merged.readOnly, merged.include, merged.export} {
		if err := options.Workspace.resolvePatterns(patterns); err != nil {
			return nil, err
		}
	}
	p := &Policy{
		Files: Files{
			Hide:     NewPatterns(merged.hide...),
			ReadOnly: NewPatterns(merged.readOnly...),
			Include:  NewPatterns(merged.include...),
			Export:   NewPatterns(merged.export...),
		},
		NoHistory:      merged.noHistory.Value,
		DeniedCommands: merged.commands,
		Ceiling:        ceiling,
		allow:          merged.allow,
		deny:           merged.deny,
		ask:            merged.ask,
		historySource:  merged.noHistory.Source,
		presets:        options.Presets,
	}
	p.setLimits(merged.limits, options.Defaults.toFlagSpec().toList())
	if err := p.setSecrets(merged.secrets); err != nil {
		return nil, err
	}
	if err := p.setVariables(merged.variables); err != nil {
		return nil, err
	}
	if err := ceiling.checkLayer(merged); err != nil {
		return nil, err
	}
	if err := p.setHostPorts(); err != nil {
		return nil, err
	}
	p.noteIneffectiveFlags()
	return p, nil
}

// setLimits caps each of limits at the ceiling. An unset limit becomes the lower of the ceiling and its default.
func (p *Policy) setLimits(limits, defaults limitList) {
	for i, maximum := range p.Ceiling.limits {
		requested := limits[i]
		if maximum.value == 0 || requested.value != 0 && requested.value <= maximum.value {
			continue
		}
		limits[i] = maximum
		if requested.value != 0 {
			p.Notes = append(p.Notes, fmt.Sprintf("The %s limit is %s, not %s: the ceiling allows no more (%s).",
				maximum.key, maximum, requested, maximum.source))
		} else if defaults[i].value != 0 {
			limits[i].value = min(maximum.value, defaults[i].value)
		}
	}
	p.limits = limits
	p.Limits = limits.toLimits()
}

func (p *Policy) setSecrets(secrets []Secret) error {
	for _, secret := range secrets {
		hostRules, err := compileSecretHosts(secret)
		if err != nil {
			return err
		}
		secret.Hosts = nil
		for _, rule := range hostRules {
			secret.Hosts = append(secret.Hosts, rule.Host)
		}
		if err := p.Ceiling.checkSecret(secret, hostRules); err != nil {
			return err
		}
		p.Secrets = append(p.Secrets, secret)
		p.secretHosts = append(p.secretHosts, hostRules)
	}
	return nil
}

// setVariables fails if a variable would expose or shadow one of p.Secrets.
func (p *Policy) setVariables(variables []Located[string]) error {
	for _, variable := range variables {
		name, _, hasValue := strings.Cut(variable.Value, "=")
		for _, secret := range p.Secrets {
			if name == secret.Name || name == secret.From.Env && !hasValue {
				return variable.Source.NewError(
					fmt.Sprintf("%s is a secret (%s), so it cannot be passed as a variable", name, secret.Source),
					"Keep one of the two. As a secret, its value stays outside the sandbox.")
			}
		}
		if !hasValue && !slices.Contains(p.PassEnv, name) {
			p.PassEnv = append(p.PassEnv, name)
		}
		p.variableNames = append(p.variableNames, Located[string]{Value: name, Source: variable.Source})
	}
	return nil
}

func (p *Policy) setHostPorts() error {
	for _, rule := range addLocalhostAliases(slices.Concat(p.allow, slices.Concat(p.secretHosts...))) {
		port := rule.endpoint.port
		if rule.endpoint.hosts.name != Localhost || port == 0 || slices.Contains(p.HostPorts, port) {
			continue
		}
		if !permitsPort(p.Ceiling.hostPorts, port) {
			return newCeilingError(p.Ceiling.hostPorts.Source, fmt.Sprintf("the host port %d (%s)", port, rule.Source))
		}
		p.HostPorts = append(p.HostPorts, port)
	}
	return nil
}

// noteIneffectiveFlags adds a note for each allow flag that the ceiling denies on all its ports. It skips rules from
// files, of which there can be thousands.
func (p *Policy) noteIneffectiveFlags() {
	if p.Ceiling.File == "" {
		return
	}
	for _, rule := range p.allow {
		if rule.Source.Line != 0 || !rule.endpoint.hosts.isExact() || rule.endpoint.anyPort {
			continue
		}
		if source, denied := p.findCeilingDenial(rule.endpoint); denied {
			p.Notes = append(p.Notes, fmt.Sprintf("%s (%s) stays closed: the ceiling does not allow it (%s).",
				rule.Host, rule.Source, source))
		}
	}
}

// findCeilingDenial reports whether the ceiling denies e on all its ports, and returns the denying rule's source.
func (p *Policy) findCeilingDenial(e endpoint) (source Source, denied bool) {
	ports := defaultPorts
	if e.port != 0 {
		ports = []uint16{e.port}
	}
	for _, port := range ports {
		decision := p.DecideConnection(e.hosts.String(), port)
		if decision.Verdict != Deny || decision.Source.File != p.Ceiling.File {
			return Source{}, false
		}
		source = decision.Source
	}
	return source, true
}

// RequiresApproval reports whether a connection to an unlisted host waits for approval.
func (p *Policy) RequiresApproval() bool { return p.ask.Value }

// IsOffline reports whether p cannot allow any connection.
func (p *Policy) IsOffline() bool {
	return len(p.allow) == 0 && len(p.Secrets) == 0 && !p.RequiresApproval()
}

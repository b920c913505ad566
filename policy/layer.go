package policy

import (
	"cmp"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/srcloc"
)

// Layer is the validated form of one policy file, of the flags or of an agent's grants. The zero value is empty.
type Layer struct {
	allow, deny                     []*compiledRule
	ask, noHistory                  Located[bool]
	secrets                         []Secret
	hide, readOnly, include, export []Pattern
	commands                        []CommandRule
	variables                       []Located[string] // NAME, or NAME=VALUE from a flag
	limits                          limitList
}

// LayerSpec is the unvalidated content of a policy file.
type LayerSpec struct {
	Allow, Deny []Rule
	// Unlisted is "deny" or "ask".
	Unlisted                        Located[string]
	Secrets                         []Secret
	Hide, ReadOnly, Include, Export []Located[string]
	// History is "full" or "none".
	History        Located[string]
	DeniedCommands []Located[string]
	// PassEnv contains variable names.
	PassEnv []Located[string]
	Limits  LimitsSpec
}

// NewLayer validates spec.
func NewLayer(spec LayerSpec) (*Layer, error) {
	for _, name := range spec.PassEnv {
		if !isVariableName(name.Value) {
			return nil, newVariableNameError(name.Source)
		}
	}
	return compileLayer(spec, isVariableName)
}

// Secrets returns the secrets that l declares.
func (l *Layer) Secrets() []Secret { return l.secrets }

// newVariableNameError omits the name, which could be a secret value written by mistake.
func newVariableNameError(source Source) error {
	return source.NewError("this is not the name of a variable", "Use only letters, digits and _, as in RUST_LOG.")
}

// compileLayer validates spec except for PassEnv, whose syntax depends on the caller.
func compileLayer(spec LayerSpec, isValidSecretName func(string) bool) (*Layer, error) {
	l := &Layer{secrets: spec.Secrets, variables: spec.PassEnv, limits: spec.Limits.toList()}
	var errs [11]error
	l.allow, errs[0] = compileRules(spec.Allow, validateAllowRule)
	l.deny, errs[1] = compileRules(spec.Deny, validateDenyRule)
	l.ask, errs[2] = parseToggle(spec.Unlisted, "deny", "ask")
	l.hide, errs[3] = compilePatterns(spec.Hide, true)
	l.readOnly, errs[4] = compilePatterns(spec.ReadOnly, true)
	l.include, errs[5] = compilePatterns(spec.Include, false)
	l.export, errs[6] = compilePatterns(spec.Export, false)
	l.noHistory, errs[7] = parseToggle(spec.History, "full", "none")
	l.commands, errs[8] = compileCommandRules(spec.DeniedCommands)
	errs[9] = validateSecrets(spec.Secrets, isValidSecretName)
	errs[10] = l.limits.validateValues()
	if err := cmp.Or(errs[:]...); err != nil {
		return nil, err
	}
	return l, nil
}

// parseToggle converts a two-valued enum to a bool. An unset word stays unset.
func parseToggle(word Located[string], falseName, trueName string) (Located[bool], error) {
	if !word.IsSet() {
		return Located[bool]{}, nil
	}
	choice, err := srcloc.MatchEnum(word, falseName, trueName)
	return Located[bool]{Value: choice == trueName, Source: word.Source}, err
}

// mergeLayers merges layers in order of increasing precedence. No later layer can undo git.history: none.
func mergeLayers(layers []*Layer) *Layer {
	merged := &Layer{}
	for _, l := range layers {
		merged.allow = append(merged.allow, l.allow...)
		merged.deny = append(merged.deny, l.deny...)
		merged.hide = append(merged.hide, l.hide...)
		merged.readOnly = append(merged.readOnly, l.readOnly...)
		merged.include = append(merged.include, l.include...)
		merged.export = append(merged.export, l.export...)
		merged.commands = append(merged.commands, l.commands...)
		merged.variables = append(merged.variables, l.variables...)
		if l.ask.IsSet() {
			merged.ask = l.ask
		}
		if l.noHistory.IsSet() && !merged.noHistory.Value {
			merged.noHistory = l.noHistory
		}
		for i, limit := range l.limits {
			if !limit.source.IsZero() {
				merged.limits[i] = limit
			}
		}
		for _, secret := range l.secrets {
			merged.addSecret(secret)
		}
	}
	return merged
}

// addSecret adds the hosts of secret to an earlier secret of the same name. If their From differs, it replaces that
// secret instead, so that a value is never sent to the hosts of another value.
func (l *Layer) addSecret(secret Secret) {
	i := slices.IndexFunc(l.secrets, func(existing Secret) bool { return existing.Name == secret.Name })
	switch {
	case i < 0:
		if secret.From == (SecretOrigin{}) {
			secret.From.Env = secret.Name
		}
		l.secrets = append(l.secrets, secret)
	case secret.From == SecretOrigin{} || secret.From == l.secrets[i].From:
		l.secrets[i].Hosts = slices.Concat(l.secrets[i].Hosts, secret.Hosts)
	default:
		l.secrets[i] = secret
	}
}

// Grants are the permissions that an agent or a setup command adds to a policy.
type Grants struct {
	Allow     []string
	Secrets   []Secret
	HostPorts []uint16
	Source    Source
}

// ToLayer validates g and converts it to a Layer.
func (g Grants) ToLayer() (*Layer, error) {
	spec := LayerSpec{Allow: append(newHostRules(g.Allow, g.Source), newHostPortRules(g.HostPorts, g.Source)...)}
	for _, secret := range g.Secrets {
		secret.Source = cmp.Or(secret.Source, g.Source)
		spec.Secrets = append(spec.Secrets, secret)
	}
	return NewLayer(spec)
}

// Flags are the policy flags of `cordon run`.
type Flags struct {
	Allow, Secrets, Env, Include, Export []string
	HostPorts                            []uint16
	Limits                               Limits
}

// ToLayer validates f and converts it to a Layer.
func (f Flags) ToLayer() (*Layer, error) {
	spec := LayerSpec{
		Allow: slices.Concat(
			newHostRules(f.Allow, Source{File: "--allow"}),
			newHostPortRules(f.HostPorts, Source{File: "--host-port"}),
		),
		Include: locateAll(f.Include, Source{File: "--include"}),
		Export:  locateAll(f.Export, Source{File: "--export"}),
		PassEnv: locateAll(f.Env, Source{File: "--env"}),
		Limits:  f.Limits.toFlagSpec(),
	}
	for _, variable := range spec.PassEnv {
		if name, _, _ := strings.Cut(variable.Value, "="); name == "" {
			return nil, newVariableNameError(variable.Source)
		}
	}
	for _, value := range f.Secrets {
		secret, err := parseSecretFlag(value)
		if err != nil {
			return nil, err
		}
		spec.Secrets = append(spec.Secrets, secret)
	}
	return compileLayer(spec, isVariableName)
}

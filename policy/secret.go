package policy

import (
	"fmt"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"
)

// Secret is a value that the gateway substitutes for a placeholder in requests.
type Secret struct {
	// Name is the environment variable that contains the placeholder in the sandbox.
	Name string       `json:"name"`
	From SecretOrigin `json:"from"`
	// Hosts are HOST, HOST:PORT, *.HOST or a URL without a path. They are allowed implicitly, unless a rule
	// restricts them.
	Hosts  []string `json:"hosts"`
	Source Source   `json:"source"`
}

// String formats s in the syntax of a policy file. It never contains the value.
func (s Secret) String() string {
	from := ""
	if s.From != (SecretOrigin{}) {
		from = "from: " + FormatScalars(s.From.String()) + ", "
	}
	return fmt.Sprintf("%s: {%shosts: [%s]}", FormatScalars(s.Name), from, FormatScalars(sortUnique(s.Hosts)...))
}

// SecretOrigin is the origin of a secret's value. One of Env, File, Command and Value is set.
type SecretOrigin struct {
	Env     string `json:"env,omitempty"`
	File    string `json:"file,omitempty"`
	Command string `json:"cmd,omitempty"`
	// Dir is the working directory of Command, and the base of a relative File.
	Dir   string `json:"dir,omitempty"`
	Value string `json:"-"`
}

// ParseSecretOrigin parses env:NAME, file:PATH or cmd:COMMAND. An unset input gives the zero From.
func ParseSecretOrigin(input Located[string]) (SecretOrigin, error) {
	kind, argument, _ := strings.Cut(input.Value, ":")
	kind = strings.ToLower(strings.TrimSpace(kind))
	argument = strings.TrimSpace(argument)
	switch {
	case !input.IsSet():
		return SecretOrigin{}, nil
	case kind == "env" && isVariableName(argument):
		return SecretOrigin{Env: argument}, nil
	case kind == "file" && argument != "":
		return SecretOrigin{File: argument}, nil
	case kind == "cmd" && argument != "":
		return SecretOrigin{Command: argument}, nil
	default:
		// The input could be the secret value, so the message omits it.
		return SecretOrigin{}, input.Source.NewError(
			`the secret has an invalid "from"`,
			"Write env:NAME, file:PATH or cmd:COMMAND.",
		)
	}
}

// String formats f in the syntax of a policy file. It never contains the value.
func (f SecretOrigin) String() string {
	switch {
	case f.Env != "":
		return "env:" + f.Env
	case f.File != "":
		return "file:" + f.File
	case f.Command != "":
		return "cmd:" + f.Command
	default:
		return "memory"
	}
}

// ResolveFilePath returns f.File as an absolute path. home is the user's home directory.
func (f SecretOrigin) ResolveFilePath(home string) string { return ResolvePath(f.File, f.Dir, home) }

// ResolvePath returns the absolute form of file: a leading ~ expands to home, and a relative path is joined to dir.
func ResolvePath(file, dir, home string) string {
	switch {
	case file == "~" || strings.HasPrefix(file, "~/"):
		return filepath.Join(home, file[1:])
	case filepath.IsAbs(file):
		return filepath.Clean(file)
	default:
		return filepath.Join(dir, file)
	}
}

// GetSecretsFor returns the secrets whose values may be sent to host and port, on a TLS or a plaintext connection.
func (p *Policy) GetSecretsFor(host string, port uint16, usesTLS bool) []*Secret {
	name, addr, err := parseHost(host)
	if err != nil {
		return nil
	}
	return p.findSecrets(target{name, addr, port}, usesTLS)
}

func (p *Policy) findSecrets(t target, usesTLS bool) []*Secret {
	var secrets []*Secret
	for i, hostRules := range p.secretHosts {
		if slices.ContainsFunc(hostRules, func(r *compiledRule) bool { return r.endpoint.permitsSecret(t, usesTLS) }) {
			secrets = append(secrets, &p.Secrets[i])
		}
	}
	return secrets
}

// permitsSecret reports whether a secret that is bound to e may be sent to t.
func (e endpoint) permitsSecret(t target, usesTLS bool) bool {
	if e.port != 0 && e.port != t.port || !usesTLS && !e.allowsPlaintext() {
		return false
	}
	if t.name == Localhost && e.hosts.prefix.Addr().IsLoopback() {
		return true
	}
	return e.hosts.covers(hostPattern{name: t.name, prefix: netip.PrefixFrom(t.addr, t.addr.BitLen())})
}

// allowsPlaintext reports whether a secret that is bound to e may also be sent without TLS.
func (e endpoint) allowsPlaintext() bool {
	return e.scheme == "http" || e.scheme == "" && e.port != 0 && e.port != 443
}

// parseSecretFlag parses NAME@HOST, the value of --secret.
func parseSecretFlag(value string) (Secret, error) {
	source := Source{File: "--secret"}
	name, host, hasHost := strings.Cut(value, "@")
	if !hasHost || !isVariableName(name) {
		// The input could be the secret value, so the message omits it.
		return Secret{}, source.NewError("a secret is written NAME@HOST",
			"Put the value in a variable, and give its name and its host, as in FORGE_TOKEN@api.example.com.")
	}
	return Secret{Name: name, Hosts: []string{host}, Source: source}, nil
}

func isVariableName(name string) bool {
	const letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_"
	return name != "" && strings.Contains(letters, name[:1]) && strings.Trim(name, letters+"0123456789") == ""
}

func validateSecrets(secrets []Secret, isValidName func(string) bool) error {
	for _, secret := range secrets {
		if !isValidName(secret.Name) {
			return newVariableNameError(secret.Source)
		}
		if _, err := compileSecretHosts(secret); err != nil {
			return err
		}
	}
	return nil
}

func compileSecretHosts(secret Secret) ([]*compiledRule, error) {
	if len(secret.Hosts) == 0 {
		return nil, secret.Source.NewError("the secret "+secret.Name+" has no hosts", "Add hosts: [api.example.com].")
	}
	return compileRules(newHostRules(secret.Hosts, secret.Source), func(rule *compiledRule) error {
		hosts := rule.endpoint.hosts
		if rule.preset != "" || rule.endpoint.anyPort || hosts.name == anyHost || hosts.name == "" && !hosts.isExact() {
			return rule.Source.NewError(quote(rule.Host)+" is too wide for a secret",
				`Name a host, optionally with a port, or "*.example.com".`)
		}
		return nil
	})
}

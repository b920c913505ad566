package preset

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/cordon/cordon/internal/engine"
)

const (
	cratesIndexURL    = "https://index.crates.io"
	cratesDownloadURL = "https://static.crates.io"
	// cargoSandboxConfig applies everywhere, because Cargo reads .cargo in each ancestor of its working directory.
	cargoSandboxConfig = "/.cargo/config.toml"
)

type cargoConfig struct {
	Source     map[string]cargoSource   `toml:"source,omitempty"`
	Registries map[string]cargoRegistry `toml:"registries,omitempty"`
}

type cargoSource struct {
	ReplaceWith string `toml:"replace-with,omitempty"`
	Registry    string `toml:"registry,omitempty"`
}

type cargoRegistry struct {
	Index    string `toml:"index,omitempty"`
	Token    string `toml:"token,omitempty"`
	Provider string `toml:"credential-provider,omitempty"`
}

func (l Loader) loadCargo(p *Preset) error {
	host, err := l.readCargoFile("config")
	if err != nil {
		return err
	}
	credentials, err := l.readCargoFile("credentials")
	if err != nil {
		return err
	}
	sandbox := cargoConfig{Source: map[string]cargoSource{}, Registries: map[string]cargoRegistry{}}
	for _, name := range slices.Sorted(maps.Keys(host.Registries)) {
		tokenVariable := "CARGO_REGISTRIES_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_")) + "_TOKEN"
		token := cmp.Or(l.Environ.Get(tokenVariable), credentials.Registries[name].Token, host.Registries[name].Token)
		registry := cargoRegistry{Index: p.addSparseIndex(host.Registries[name].Index, token)}
		if token != "" {
			// Cargo requires some token. The gateway replaces it with the real one.
			registry.Token = "held-by-cordon"
			registry.Provider = "cargo:token"
		}
		if registry.Index != "" {
			sandbox.Registries[name] = registry
		}
	}
	replacement := host.Source["crates-io"].ReplaceWith
	replacementIndex := p.addSparseIndex(host.Source[replacement].Registry, "")
	if replacementIndex != "" {
		sandbox.Source[replacement] = cargoSource{Registry: replacementIndex}
	}
	if replacementIndex != "" || sandbox.Registries[replacement].Index != "" {
		sandbox.Source["crates-io"] = cargoSource{ReplaceWith: replacement}
	} else {
		p.addMirror(cratesIndexURL, "")
		p.addMirror(cratesDownloadURL, "")
	}
	if len(sandbox.Source)+len(sandbox.Registries) == 0 {
		return nil
	}
	data, err := toml.Marshal(sandbox)
	if err != nil {
		return fmt.Errorf("encode %s: %w", cargoSandboxConfig, err)
	}
	p.Files = []engine.File{{Path: cargoSandboxConfig, Data: data}}
	return nil
}

// addSparseIndex is addMirror for a Cargo index. It returns "" for a git index, since fetching one requires POST.
func (p *Preset) addSparseIndex(index, token string) string {
	rawURL, isSparse := strings.CutPrefix(index, "sparse+")
	if !isSparse {
		return ""
	}
	sandboxURL := p.addMirror(rawURL, token)
	if sandboxURL == "" {
		return ""
	}
	return "sparse+" + sandboxURL
}

// readCargoFile parses name or name.toml in CARGO_HOME, and applies the CARGO_REGISTRIES_*_INDEX variables.
func (l Loader) readCargoFile(name string) (cargoConfig, error) {
	path := filepath.Join(l.resolvePath("CARGO_HOME", ".cargo"), name)
	content := readConfigFile(path)
	if content == "" {
		path += ".toml"
		content = readConfigFile(path)
	}
	// This type omits credential-provider, which may be a list and is not needed.
	var file struct {
		Source     map[string]cargoSource
		Registries map[string]struct{ Index, Token string }
	}
	if content != "" {
		if err := toml.Unmarshal([]byte(content), &file); err != nil {
			return cargoConfig{}, newInvalidConfigError(path)
		}
	}
	config := cargoConfig{Source: file.Source, Registries: map[string]cargoRegistry{}}
	for name, registry := range file.Registries {
		config.Registries[name] = cargoRegistry{Index: registry.Index, Token: registry.Token}
	}
	for _, entry := range l.Environ {
		rest, isRegistry := strings.CutPrefix(entry, "CARGO_REGISTRIES_")
		if name, index, isIndex := strings.Cut(rest, "_INDEX="); isRegistry && isIndex {
			name = strings.ToLower(strings.ReplaceAll(name, "_", "-"))
			config.Registries[name] = cargoRegistry{Index: index, Token: config.Registries[name].Token}
		}
	}
	return config, nil
}

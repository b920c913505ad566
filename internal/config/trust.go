package config

import (
	"reflect"

	"github.com/cordon/cordon/images"
	"github.com/cordon/cordon/internal/trust"
	"github.com/cordon/cordon/internal/yamlconf"
	"github.com/cordon/cordon/policy"
)

// requiresTrust reports whether a repository needs trust to change key from its value in s to its value in repo.
// For a key that has no case here, every change needs trust.
func (s *Settings) requiresTrust(repo *Settings, key string) bool {
	switch key {
	case "verify":
		return false
	case "setup":
		return repo.Setup.hasGrants()
	case "timeout":
		return s.Timeout != 0 && (repo.Timeout == 0 || repo.Timeout > s.Timeout)
	case "max_retries":
		return repo.MaxRetries > s.MaxRetries
	case "notifications":
		return repo.Notifications && !s.Notifications
	case "hooks":
		return len(repo.Hooks) > 0
	case "toolchains":
		return len(repo.Toolchains) > 0
	default:
		return !reflect.DeepEqual(repo.getValue(key), s.getValue(key))
	}
}

// newTrustRequest lists the entries of repo, which was parsed from file, that need trust to override base.
func newTrustRequest(file *yamlconf.File, repo *layer, base *Settings, root string) trust.Request {
	request := trust.Request{File: file.Name, Content: file.Data}
	values := &repo.values
	for _, entry := range repo.entries {
		if entry.Value.Kind == yamlconf.Null || !base.requiresTrust(values, entry.Key) {
			continue
		}
		switch entry.Key {
		case "hooks":
			for _, hook := range values.Hooks {
				statement := policy.Statement{Key: entry.Key, Value: formatValue(hook), Source: hook.Source}
				request.Statements = append(request.Statements, statement)
				request.Commands = append(request.Commands, hook.Command)
			}
			continue
		case "setup":
			request.Commands = append(request.Commands, values.Setup.Command)
		case "image":
			request.Inputs = images.ListInputFiles(values.Image, root)
		case "toolchains":
			request.PinnedPaths = append(request.PinnedPaths, values.Toolchains...)
		case "result_dir":
			request.PinnedPaths = append(request.PinnedPaths, values.ResultDir)
		}
		statement := policy.Statement{Key: entry.Key, Value: formatValue(values.getValue(entry.Key)), Source: entry.Source}
		request.Statements = append(request.Statements, statement)
	}
	return request
}

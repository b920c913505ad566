package config

import (
	"slices"
	"strings"

	"github.com/cordon/cordon/sandbox/api"
)

// recordRepositoryValue notes that the repository's file, with trust, set key to its value in repo.
func (s *Settings) recordRepositoryValue(repo *Settings, key string) {
	values := &s.repository
	switch key {
	case "hooks":
		values.Hooks = listEnabledHooks(repo.Hooks)
	case "toolchains":
		values.Toolchains = repo.Toolchains
	case "setup":
		values.Setup = new(api.Setup(repo.Setup))
	case "image":
		values.Image = repo.Image
	case "engine":
		values.Engine = string(repo.Engine)
	case "result_dir":
		values.ResultDir = repo.ResultDir
	case "runtime":
		values.EngineConfig.Runtime = repo.Runtime
	default:
		s.repositorySetsKube = s.repositorySetsKube || strings.HasPrefix(key, "kube.")
	}
}

// getProvenance returns the provenance of a request that s has filled. flagKeys are the keys that flags have set.
func (s *Settings) getProvenance(flagKeys []string) *api.Provenance {
	values := s.repository
	if s.repositorySetsKube {
		values.EngineConfig.Kube = s.EngineConfig().Kube
	}
	fields := map[string]*string{"image": &values.Image, "engine": &values.Engine, "result_dir": &values.ResultDir}
	for key, field := range fields {
		if slices.Contains(flagKeys, key) {
			*field = ""
		}
	}
	return &api.Provenance{Repository: values}
}

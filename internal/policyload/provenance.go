package policyload

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"

	"github.com/cordon/cordon/images"
	"github.com/cordon/cordon/internal/fsutil"
	"github.com/cordon/cordon/internal/yamlconf"
	"github.com/cordon/cordon/sandbox/api"
)

// RefreshProvenance gives request a Provenance for the run that is about to start. If request comes from a
// record, the values that a repository supplied are replaced by those of the current, trusted settings.
// applySettings fills a request from those. If it is nil, the values are dropped.
func (l *Loader) RefreshProvenance(request *api.Request, applySettings func(*api.Request) error) error {
	provenance := *cmp.Or(request.Provenance, &api.Provenance{})
	digest, err := l.checkStoredPolicyFile(request, provenance)
	if err != nil {
		return err
	}
	if provenance.Stored {
		provenance.Repository, err = l.replaceRepositorySettings(request, provenance, applySettings)
		if err != nil {
			return err
		}
	}
	request.Provenance = &api.Provenance{Repository: provenance.Repository, PolicyFileDigest: digest}
	return nil
}

// checkStoredPolicyFile returns the digest of request.PolicyFile. Naming a file with --policy accepts
// its content at that time; one in the workspace may have been changed since, by a merge for example.
func (l *Loader) checkStoredPolicyFile(request *api.Request, provenance api.Provenance) (string, error) {
	if request.PolicyFile == "" {
		return "", nil
	}
	file, err := yamlconf.Read(request.PolicyFile)
	if err != nil {
		return "", err
	}
	digest := fmt.Sprintf("%x", sha256.Sum256(file.Data))
	if !provenance.Stored || request.Trust || digest == provenance.PolicyFileDigest {
		return digest, nil
	}
	resolved, _ := filepath.EvalSymlinks(request.PolicyFile)
	if !fsutil.IsWithin(request.PolicyFile, l.Tree.Root) && !fsutil.IsWithin(resolved, l.Tree.Root) {
		return digest, nil
	}
	layer, err := l.parseLayer(file, filepath.Dir(request.PolicyFile))
	if err != nil || len(layer.ListEscalations(GetDefaultLimits())) == 0 {
		return digest, err
	}
	return "", api.NewInvalidArgumentError(
		"the earlier run's --policy file "+request.PolicyFile+" grants rights and may have changed since that run",
		"Read it, then add --trust to accept its current content.")
}

// replaceRepositorySettings returns the values of request that come from the repository afterwards.
func (l *Loader) replaceRepositorySettings(
	request *api.Request, provenance api.Provenance, applySettings func(*api.Request) error,
) (api.PrivilegedSettings, error) {
	current := api.Request{Agent: &api.AgentRequest{}, Trust: request.Trust}
	if applySettings != nil {
		if err := applySettings(&current); err != nil {
			return api.PrivilegedSettings{}, err
		}
	}
	stored := provenance.Repository
	if provenance.Unknown {
		if err := l.excludeFlagValues(&stored, provenance.TrustedOnce, request.Trust, &current); err != nil {
			return api.PrivilegedSettings{}, err
		}
	}
	before := *request
	if applySettings != nil {
		stored.Hooks = request.Hooks // a hook that the user has removed from their own settings must not run either
	}
	request.Hooks = replaceItems(request.Hooks, stored.Hooks, current.Hooks)
	request.Toolchains = replaceItems(request.Toolchains, stored.Toolchains, current.Toolchains)
	replaceValue(&request.Image, stored.Image, current.Image)
	replaceValue(&request.Engine, stored.Engine, current.Engine)
	replaceValue(&request.ResultDir, stored.ResultDir, current.ResultDir)
	replaceValue(&request.EngineConfig.Runtime, stored.EngineConfig.Runtime, current.EngineConfig.Runtime)
	replaceValue(&request.EngineConfig.Kube, stored.EngineConfig.Kube, current.EngineConfig.Kube)
	if setup := stored.Setup; setup != nil && len(setup.Allow)+len(setup.Secrets) > 0 {
		replaceValue(&request.Setup, setup, current.Setup)
	}
	if request.Agent != nil && applySettings != nil {
		agent := *request.Agent
		agent.UseAPIKey = current.Agent.UseAPIKey
		request.Agent = &agent
	}
	l.reportReplacedSettings(&before, request)
	return cmp.Or(current.Provenance, &api.Provenance{}).Repository, nil
}

// replaceValue sets field to current if it still has the repository's stored value.
func replaceValue[Value any](field *Value, stored, current Value) {
	if !reflect.ValueOf(stored).IsZero() && reflect.DeepEqual(*field, stored) {
		*field = current
	}
}

// replaceItems returns current, followed by the items that are in neither stored nor current.
func replaceItems[Item comparable](items, stored, current []Item) []Item {
	return slices.Concat(current, slices.DeleteFunc(slices.Clone(items), func(item Item) bool {
		return slices.Contains(stored, item) || slices.Contains(current, item)
	}))
}

// excludeFlagValues handles a record without provenance, whose image, engine and result directory may
// have come from flags. It removes from stored those that can be kept. It fails for an image or an engine that
// may be the repository's and differs from the current settings, unless accepted (--trust) is true.
func (l *Loader) excludeFlagValues(
	stored *api.PrivilegedSettings, trustedOnce, accepted bool, current *api.Request,
) error {
	keys, err := l.listRepositoryKeys()
	if err != nil {
		return err
	}
	wasTrusted := trustedOnce || l.getTrustStore().HasHistory(filepath.Join(yamlconf.RepoDir, yamlconf.ConfigFileName))
	mayBeRepositorys := func(key string) bool { return wasTrusted || slices.Contains(keys, key) }
	if !mayBeRepositorys("result_dir") {
		stored.ResultDir = ""
	}
	kind := images.Classify(stored.Image)
	requiresBuild := kind == images.KindDockerfile || kind == images.KindDevcontainer
	for _, setting := range []struct {
		key, current  string
		stored        *string
		requiresTrust bool
	}{
		{"image", current.Image, &stored.Image,
			stored.Image != "" && stored.Image != api.HostImage && (requiresBuild || mayBeRepositorys("image"))},
		{"engine", current.Engine, &stored.Engine, stored.Engine == "kube" && mayBeRepositorys("engine")},
	} {
		switch {
		case *setting.stored == setting.current:
		case setting.requiresTrust && !accepted:
			return api.NewInvalidArgumentError(fmt.Sprintf(
				"the earlier run's record does not say whether its %s %q came from this repo's files",
				setting.key, *setting.stored), "Add --trust to use it again.")
		default:
			*setting.stored = ""
		}
	}
	return nil
}

// listRepositoryKeys returns the top-level keys of the repository's settings file.
func (l *Loader) listRepositoryKeys() ([]string, error) {
	file, err := yamlconf.FindInRepo(l.Tree.Root, yamlconf.ConfigFileName)
	if file == nil {
		return nil, err
	}
	document, err := yamlconf.Parse(file.Name, file.Data)
	if err != nil {
		return nil, err
	}
	var keys []string
	for _, entry := range document.Entries {
		keys = append(keys, yamlconf.NormalizeKey(entry.Key))
	}
	return keys, nil
}

// reportReplacedSettings names each setting that has lost a value of the earlier run.
func (l *Loader) reportReplacedSettings(before, after *api.Request) {
	for _, setting := range []struct {
		key     string
		changed bool
	}{
		{"hooks", after.Agent != nil && len(replaceItems(before.Hooks, after.Hooks, nil)) > 0},
		{"toolchains", len(replaceItems(before.Toolchains, after.Toolchains, nil)) > 0},
		{"setup", !reflect.DeepEqual(before.Setup, after.Setup)},
		{"image", before.Image != after.Image},
		{"engine", before.Engine != after.Engine},
		{"runtime", before.EngineConfig.Runtime != after.EngineConfig.Runtime},
		{"kube", !reflect.DeepEqual(before.EngineConfig.Kube, after.EngineConfig.Kube)},
		{"result_dir", before.ResultDir != after.ResultDir},
	} {
		if setting.changed {
			l.Notify("`" + setting.key + "` follows the current settings, which differ from the earlier run's")
		}
	}
}

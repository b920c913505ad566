package config

import (
	"os"

	"github.com/cordon/cordon/internal/store"
	"github.com/cordon/cordon/internal/trust"
	"github.com/cordon/cordon/internal/yamlconf"
	"github.com/cordon/cordon/sandbox/api"
)

// Workspace is the part of sandbox.Client that this package uses.
type Workspace interface {
	// Root returns the work tree root, or "" outside a workspace.
	Root() string
	RequireTrust(once bool, settings ...trust.Request) error
	ReviewTrust(settings ...trust.Request) ([]trust.Review, error)
	Trust(settings ...trust.Request) ([]trust.Review, error)
}

// Load returns the settings for starting a run. If the repository's file needs trust, it prompts or fails as
// Workspace.RequireTrust does. trustOnce is the value of --trust.
func Load(workspace Workspace, trustOnce bool) (*Settings, error) {
	layers, err := readLayers(workspace.Root())
	if err != nil {
		return nil, err
	}
	if len(layers.trustRequest.Statements) > 0 {
		if err := workspace.RequireTrust(trustOnce, layers.trustRequest); err != nil {
			return nil, err
		}
	}
	return layers.mergeSettings(true), nil
}

// Apply fills request from the settings that Load returns.
func Apply(workspace Workspace, request *api.Request) error {
	settings, err := Load(workspace, request.Trust)
	if err != nil {
		return err
	}
	settings.FillRequest(request)
	return nil
}

// LoadTrusted is Load for commands that start no run. It never prompts, and omits untrusted values. It also returns the
// trust request of the repository's file.
func LoadTrusted(workspace Workspace) (*Settings, trust.Request, error) {
	layers, err := readLayers(workspace.Root())
	if err != nil {
		return nil, trust.Request{}, err
	}
	isTrusted := false
	if len(layers.trustRequest.Statements) > 0 {
		reviews, err := workspace.ReviewTrust(layers.trustRequest)
		if err != nil {
			return nil, trust.Request{}, err
		}
		isTrusted = reviews[0].Trusted
	}
	return layers.mergeSettings(isTrusted), layers.trustRequest, nil
}

// layerStack contains the layers, in order of increasing precedence.
type layerStack struct {
	user, repo, environment *layer
	trustRequest            trust.Request // of repo
}

func readLayers(root string) (*layerStack, error) {
	userFile, err := findUserFile()
	if err != nil {
		return nil, err
	}
	repoFile, err := yamlconf.FindInRepo(root, yamlconf.ConfigFileName)
	if err != nil {
		return nil, err
	}
	return parseLayers(root, userFile, repoFile, os.Getenv)
}

// parseLayers treats a nil userFile or repoFile as empty.
func parseLayers(root string, userFile, repoFile *yamlconf.File, getenv func(string) string) (*layerStack, error) {
	user, err := parseFile(userFile, root)
	if err != nil {
		return nil, err
	}
	repo, err := parseFile(repoFile, root)
	if err != nil {
		return nil, err
	}
	environment, err := parseEnvironment(root, getenv)
	if err != nil {
		return nil, err
	}
	layers := &layerStack{user: user, repo: repo, environment: environment}
	if repoFile != nil {
		base := newDefaultSettings()
		base.applyLayer(user)
		layers.trustRequest = newTrustRequest(repoFile, repo, base, root)
	}
	return layers, nil
}

func findUserFile() (*yamlconf.File, error) {
	dir, noHomeErr := store.GetConfigDir()
	if noHomeErr != nil {
		return nil, nil // a user without a home directory has no settings file
	}
	return yamlconf.Find(dir, yamlconf.ConfigFileName)
}

// mergeSettings applies the layers to the defaults. Unless isTrusted, it skips the entries that need trust.
func (l *layerStack) mergeSettings(isTrusted bool) *Settings {
	s := newDefaultSettings()
	s.applyLayer(l.user)
	for _, entry := range l.repo.entries {
		requiresTrust := s.requiresTrust(&l.repo.values, entry.Key)
		if requiresTrust && !isTrusted {
			continue
		}
		s.applyEntry(l.repo, entry)
		if requiresTrust {
			s.recordRepositoryValue(&l.repo.values, entry.Key)
		}
	}
	s.applyLayer(l.environment)
	return s
}

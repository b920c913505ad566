package config

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/cordon/cordon/internal/gateway"
	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/internal/yamlconf"
	"github.com/cordon/cordon/policy"
	"github.com/cordon/cordon/sandbox/api"
)

// InitResult is the result of Init. Its paths are relative to the work tree root.
type InitResult struct {
	Written []string `json:"written"`
	Kept    []string `json:"kept"`
	// Presets are the presets that the new policy allows.
	Presets []string `json:"presets"`
	Notes   []string `json:"notes"`
}

// Init creates the repository's settings file and policy file, unless they exist. It trusts a policy that it
// created, and never an existing one.
func Init(workspace Workspace) (*InitResult, error) {
	if workspace.Root() == "" {
		return nil, newNoWorkspaceError()
	}
	workTree, err := os.OpenRoot(workspace.Root())
	if err != nil {
		return nil, fmt.Errorf("open the work tree: %w", err)
	}
	defer workTree.Close()
	result := &InitResult{Written: []string{}, Kept: []string{}, Presets: []string{}, Notes: []string{}}
	ecosystems := detectEcosystems(workTree.FS())
	err = result.createFile(workTree, yamlconf.ConfigFileName, func() string { return renderSettingsTemplate(ecosystems) })
	if err != nil {
		return nil, err
	}
	err = result.createFile(
		workTree,
		yamlconf.PolicyFileName,
		func() string { return result.renderPolicyTemplate(ecosystems) },
	)
	if err != nil {
		return nil, err
	}
	if len(result.Presets) > 0 {
		if _, err := workspace.Trust(); err != nil {
			result.Notes = append(result.Notes, "the new policy is not trusted: "+err.Error())
		}
	}
	return result, nil
}

func newNoWorkspaceError() error {
	return api.NewInvalidArgumentError("the current directory is not in a workspace",
		"Change to a directory of your project.")
}

// createFile writes the result of render to NAME.yml, unless the repository has that file.
func (r *InitResult) createFile(workTree *os.Root, name string, render func() string) error {
	existing, err := yamlconf.FindInRepo(workTree.Name(), name)
	if err != nil {
		return err
	}
	if existing != nil {
		r.Kept = append(r.Kept, existing.Name)
		return nil
	}
	file := filepath.Join(yamlconf.RepoDir, name+".yml")
	err = errors.Join(workTree.MkdirAll(yamlconf.RepoDir, 0o755), workTree.WriteFile(file, []byte(render()), 0o644))
	if err != nil {
		return api.NewMissingDependencyError("cannot write "+file+": "+textutil.EscapeLine(err.Error()),
			"Make "+yamlconf.RepoDir+" a writable directory.")
	}
	r.Written = append(r.Written, file)
	return nil
}

// renderSettingsTemplate comments out every command, because an enabled one runs with every task and is untested.
func renderSettingsTemplate(ecosystems []ecosystem) string {
	var setupCommands, verifyCommands []string
	for _, e := range ecosystems {
		if e.setup != "" {
			setupCommands = append(setupCommands, e.setup)
		}
		if e.verify != "" {
			verifyCommands = append(verifyCommands, e.verify)
		}
	}
	content := "# Cordon's settings for this repo. Remove the # before a key to use it.\n" +
		"# `cordon config show` lists every key, and where its value comes from.\n\n" +
		"# Checks that must pass on a run's changes, in a fresh sandbox.\n" +
		"# verify: [" + cmp.Or(policy.FormatScalars(verifyCommands...), "make test") + "]\n\n"
	if len(setupCommands) > 0 {
		content += "# Installs the dependencies before a task.\n" +
			"# setup: " + policy.FormatScalars(strings.Join(setupCommands, " && ")) + "\n\n"
	}
	return content + "# Ends a run that takes longer. Its changes are kept.\n# timeout: 30m\n"
}

// renderPolicyTemplate comments out a preset that does not resolve on this machine, since it would fail every run.
func (r *InitResult) renderPolicyTemplate(ecosystems []ecosystem) string {
	var rules strings.Builder
	resolvePreset := gateway.NewPresetResolver(os.Environ(), "")
	for _, e := range ecosystems {
		host := policy.PresetPrefix + e.preset
		commentMarker := ""
		if _, err := resolvePreset(e.preset); err != nil {
			commentMarker = "# "
			r.Notes = append(r.Notes, host+" is commented out, because "+strings.TrimPrefix(err.Error(), host+": "))
		} else {
			r.Presets = append(r.Presets, e.preset)
		}
		fmt.Fprintf(&rules, "    %s- %s  # downloads only, for %s\n", commentMarker, host, textutil.EscapeLine(e.markerFile))
	}
	return `# What a run in this repo may do. An agent also reaches its own API, and nothing
# else is allowed. After a denial, ` + "`cordon policy learn`" + ` prints the rules to add.
network:
  allow:
` + rules.String() + `    # - api.example.com

# The sandbox gets a placeholder, and only these hosts get the value.
# secrets:
#   FORGE_TOKEN: {from: "env:FORGE_TOKEN", hosts: [api.example.com]}

# Git-ignored files are absent inside, unless they are included.
# files: {include: [.env.test], readonly: [.github/workflows]}

# commands: {deny: ["git push *"]}
`
}

package images

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/cordon/cordon/internal/fsutil"
	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/sandbox/api"
)

// maxBracketCount bounds the nesting of a devcontainer.json, since its parser is recursive.
const maxBracketCount = 10_000

// devcontainer is the part of a devcontainer.json that selects the image.
type devcontainer struct {
	Image string `json:"image"`
	Build struct {
		Dockerfile string            `json:"dockerfile"`
		Context    string            `json:"context"`
		Target     string            `json:"target"`
		Args       map[string]string `json:"args"`
	} `json:"build"`
	// Dockerfile and Context are the legacy forms of the keys in Build.
	Dockerfile string `json:"dockerFile"`
	Context    string `json:"context"`

	path        string
	ignoredKeys []string
}

func (r *resolver) resolveDevcontainer(ctx context.Context, path string) (*record, error) {
	config, err := readDevcontainer(path)
	if err != nil {
		return nil, err
	}
	if len(config.ignoredKeys) > 0 {
		keys := textutil.EscapeLine(strings.Join(config.ignoredKeys, ", "))
		r.request.AddNote("Only the image of devcontainer.json is used. Ignored: " + keys + ".")
	}
	if config.getDockerfile() == "" {
		if err := r.request.CheckReference(config.Image); err != nil {
			return nil, err
		}
		return r.resolveReference(ctx, config.Image)
	}
	spec, err := config.readBuildSpec(r.request.Root)
	if err != nil {
		return nil, err
	}
	return r.resolveBuild(ctx, spec)
}

// findDevcontainer returns the path of the devcontainer.json that ref names in the workspace root.
func findDevcontainer(root, ref string) string {
	if ref != devcontainerAlias {
		path := makeAbsolute(root, ref)
		if filepath.Base(path) == ".devcontainer" {
			return filepath.Join(path, "devcontainer.json")
		}
		return path
	}
	candidates := []string{
		filepath.Join(root, ".devcontainer/devcontainer.json"), filepath.Join(root, ".devcontainer.json"),
	}
	for _, path := range candidates {
		if _, err := os.Stat(path); err == nil {
			return path
		}
	}
	return candidates[0]
}

func readDevcontainer(path string) (*devcontainer, error) {
	content, err := readTextFile(path, "devcontainer.json")
	if err != nil {
		return nil, err
	}
	if strings.Count(content, "[")+strings.Count(content, "{") > maxBracketCount {
		return nil, api.NewInvalidArgumentError(path+" has over 10,000 lists and objects", "Check that it is the right file.")
	}
	config, err := parseDevcontainer(content)
	if err != nil {
		return nil, api.NewInvalidArgumentError(path+": "+textutil.EscapeLine(strings.TrimPrefix(err.Error(), "hujson: ")),
			"Correct it. It is JSON, in which comments and trailing commas are allowed.")
	}
	if config.Image == "" && config.getDockerfile() == "" {
		return nil, api.NewInvalidArgumentError(path+` has neither "image" nor "build.dockerfile"`,
			"Add one, or name an image with --image. Docker Compose configurations are not supported.")
	}
	config.path = path
	return config, nil
}

func parseDevcontainer(content string) (*devcontainer, error) {
	data, err := hujson.Standardize([]byte(content + "\n")) // a final line comment needs the newline
	if err != nil {
		return nil, err
	}
	var config devcontainer
	if err := json.Unmarshal(data, &config); err != nil {
		return nil, err
	}
	var raw struct{ Build json.RawMessage }
	if err := json.Unmarshal(data, &raw); err != nil {
		return nil, err
	}
	config.ignoredKeys = slices.Concat(
		listUnknownKeys(data, "", "$schema", "name", "image", "build", "dockerfile", "context"),
		listUnknownKeys(raw.Build, "build.", "dockerfile", "context", "target", "args"))
	return &config, nil
}

// listUnknownKeys returns the sorted keys of object that are not in knownKeys, each with prefix added.
func listUnknownKeys(object []byte, prefix string, knownKeys ...string) []string {
	var members map[string]json.RawMessage
	_ = json.Unmarshal(object, &members) // an absent object has no keys
	var keys []string
	for key := range members {
		if !slices.Contains(knownKeys, strings.ToLower(key)) {
			keys = append(keys, prefix+key)
		}
	}
	slices.Sort(keys)
	return keys
}

func (d *devcontainer) getDockerfile() string { return cmp.Or(d.Build.Dockerfile, d.Dockerfile) }

func (d *devcontainer) readBuildSpec(root string) (*buildSpec, error) {
	dockerfilePath, err := d.resolvePath(root, d.getDockerfile())
	if err != nil {
		return nil, err
	}
	spec, err := readBuildSpec(dockerfilePath)
	if err != nil {
		return nil, err
	}
	for name, value := range d.Build.Args {
		if strings.Contains(value, "${") {
			return nil, api.NewInvalidArgumentError(
				fmt.Sprintf("%s: the build argument %q uses a variable, and a repository may not read the host's", d.path, name),
				"Write the value itself, or build the image yourself and name it with --image.")
		}
	}
	spec.target = d.Build.Target
	spec.args = d.Build.Args
	spec.contextDir, err = d.resolvePath(root, cmp.Or(d.Build.Context, d.Context, "."))
	return spec, err
}

// resolvePath resolves name, a path in d. If d is in the workspace root, the result must be too, so that a repository
// cannot have other host files built into an image.
func (d *devcontainer) resolvePath(root, name string) (string, error) {
	path, err := filepath.EvalSymlinks(filepath.Join(filepath.Dir(d.path), name))
	if err != nil {
		return "", api.NewInvalidArgumentError(fmt.Sprintf("%s names %q: %v", d.path, name, err),
			"Correct the path. It is relative to that file's directory.")
	}
	if _, isInWorkspace := fsutil.RelativeWithin(d.path, root); !isInWorkspace {
		return path, nil
	}
	resolvedRoot, err := filepath.EvalSymlinks(root)
	if err != nil {
		return "", fmt.Errorf("resolve the workspace: %w", err)
	}
	if _, isInWorkspace := fsutil.RelativeWithin(path, resolvedRoot); !isInWorkspace {
		return "", api.NewInvalidArgumentError(fmt.Sprintf("%s names %q, which is outside the workspace", d.path, name),
			"Keep the Dockerfile and its context inside the workspace.")
	}
	return path, nil
}

package images

import (
	"path/filepath"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
)

const (
	// Default names the built-in Dockerfile, for engines that cannot run the host image.
	Default = "default"
	// devcontainerAlias names the workspace's devcontainer.json at either standard location.
	devcontainerAlias = "devcontainer"
)

// Kind is the type of source that an image name refers to.
type Kind string

// The kinds of image name. KindRecipe is the kind of Default.
const (
	KindReference    Kind = "reference"
	KindArchive      Kind = "archive"
	KindDockerfile   Kind = "dockerfile"
	KindDevcontainer Kind = "devcontainer"
	KindRecipe       Kind = "recipe"
)

// Classify returns the kind of ref. It reads no file, so that a file in a repository cannot shadow a registry's image.
func Classify(ref string) Kind {
	base := filepath.Base(ref)
	lowerBase := strings.ToLower(base)
	hasSuffix := func(suffix string) bool { return strings.HasSuffix(lowerBase, suffix) }
	isPath := strings.HasPrefix(ref, ".") || strings.HasPrefix(ref, "/")
	switch {
	case ref == Default:
		return KindRecipe
	case strings.Contains(ref, "@sha256:"), !isPath && strings.Contains(ref, ":"):
		return KindReference
	case ref == devcontainerAlias, lowerBase == ".devcontainer", hasSuffix("devcontainer.json"):
		return KindDevcontainer
	case hasSuffix(".tar"), hasSuffix(".tar.gz"), hasSuffix(".tgz"):
		return KindArchive
	case isPath, ref == "dockerfile", hasSuffix(".dockerfile"), strings.HasPrefix(lowerBase, "dockerfile."),
		strings.HasPrefix(base, "Dockerfile"), strings.HasPrefix(base, "Containerfile"):
		return KindDockerfile
	default:
		return KindReference
	}
}

// ListReferenceAliases returns the fully qualified forms of ref, or nil if it is not a registry reference.
func ListReferenceAliases(ref string) []string {
	parsed, err := name.ParseReference(ref)
	if err != nil || Classify(ref) != KindReference {
		return nil
	}
	return []string{parsed.Name(), strings.Replace(parsed.Name(), name.DefaultRegistry+"/", "docker.io/", 1)}
}

// ListInputFiles returns the files that define the image ref in the workspace root, so that trust can be pinned to
// them. A file that cannot be read is listed too, and fails in Resolve.
func ListInputFiles(ref, root string) []string {
	switch Classify(ref) {
	case KindDockerfile:
		return []string{findDockerfile(makeAbsolute(root, ref))}
	case KindDevcontainer:
		path := findDevcontainer(root, ref)
		config, err := readDevcontainer(path)
		if err != nil || config.getDockerfile() == "" {
			return []string{path}
		}
		return []string{path, filepath.Join(filepath.Dir(path), config.getDockerfile())}
	default:
		return nil
	}
}

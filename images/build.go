package images

import (
	"context"
	_ "embed"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"

	"github.com/cordon/cordon/internal/engine"
	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/sandbox/api"
)

// maxWithheldListed bounds the paths in the message about withheld files.
const maxWithheldListed = 20

//go:embed recipes/default.Dockerfile
var defaultDockerfile string

// buildSpec has the inputs of a build.
type buildSpec struct {
	// dockerfile is the Dockerfile's text.
	dockerfile string
	// dockerfilePath and contextDir are empty for the built-in Dockerfile.
	dockerfilePath, contextDir string
	target                     string
	args                       map[string]string
}

// findDockerfile returns path, or the Dockerfile in it if it is a directory.
func findDockerfile(path string) string {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return filepath.Join(path, "Dockerfile")
	}
	return path
}

// readBuildSpec reads the Dockerfile at or in path. Its directory is the build context.
func readBuildSpec(path string) (*buildSpec, error) {
	path = findDockerfile(path)
	dockerfile, err := readTextFile(path, "Dockerfile")
	if err != nil {
		return nil, err
	}
	return &buildSpec{dockerfile: dockerfile, dockerfilePath: path, contextDir: filepath.Dir(path)}, nil
}

// resolveBuild builds spec unless an image with the same Dockerfile, arguments and copied files is cached.
func (r *resolver) resolveBuild(ctx context.Context, spec *buildSpec) (*record, error) {
	if err := r.requireLocalImages(); err != nil {
		return nil, err
	}
	if err := r.request.CheckBuild(); err != nil {
		return nil, err
	}
	files, err := openBuildContext(spec, r.request.NewContextFilter)
	if err != nil {
		return nil, err
	}
	copied, err := files.selectFiles(listCopySources(spec.dockerfile))
	if err != nil {
		return nil, err
	}
	contentDigest, err := files.computeContentDigest(r.cache, copied)
	if err != nil {
		return nil, err
	}
	withheldNote := describeWithheld(copied.withheld)
	key := computeDigest(spec.dockerfile, spec.target, fmt.Sprintf("%q", spec.args), contentDigest)
	built, err := r.getOrFetch(ctx, key, (*record).hasBlobs, func() (*record, error) {
		if withheldNote != "" {
			fmt.Fprintln(r.request.Log, withheldNote) // a build that fails has no result to put the note in
		}
		return r.buildInDaemon(ctx, spec, files)
	})
	if err == nil && withheldNote != "" {
		r.request.AddNote(withheldNote)
	}
	return built, err
}

// describeWithheld returns the message for the withheld paths in names, or "" if there are none.
func describeWithheld(names []string) string {
	if len(names) == 0 {
		return ""
	}
	list := textutil.EscapeLine(strings.Join(names[:min(len(names), maxWithheldListed)], ", "))
	if len(names) > maxWithheldListed {
		list += fmt.Sprintf(" and %d more", len(names)-maxWithheldListed)
	}
	return "Hidden files, untracked secret files and .git are withheld from the image's build context: " + list +
		". To use a secret file, add it to files.include. To silence this message, add the paths to .dockerignore."
}

func (r *resolver) buildInDaemon(ctx context.Context, spec *buildSpec, files *buildContext) (*record, error) {
	ref := r.request.Ref
	if r.request.ImageStore == nil {
		return nil, api.NewMissingDependencyError(
			"building "+ref+" needs Docker or Podman, and this program has no Docker engine",
			"Run `cordon image build` once; after that the image runs without a daemon.")
	}
	archive, writer := io.Pipe()
	defer archive.Close()
	go func() { writer.CloseWithError(files.writeArchive(writer, spec.dockerfile)) }()
	id, err := r.request.ImageStore.BuildImage(ctx, engine.ImageBuild{
		Context: archive, Dockerfile: archivedDockerfile, Target: spec.target, Args: spec.args,
		AuthConfigs: findAuthConfigs(ctx, listBaseImages(spec.dockerfile, spec.args)), Log: r.request.Log,
	})
	if err != nil {
		return nil, fmt.Errorf("cannot build the image %s: %w", ref, err)
	}
	built, err := r.importFromDaemon(ctx, ref, id)
	if err != nil {
		return nil, err
	}
	built.setOrigin(SourceBuild, ref, id)
	built.DaemonID = id
	return built, nil
}

// findAuthConfigs returns the user's credentials for only the registries of refs. It omits those that it cannot
// read, since the daemon then reports a clearer error.
func findAuthConfigs(ctx context.Context, refs []string) map[string]engine.AuthConfig {
	configs := map[string]engine.AuthConfig{}
	for _, ref := range refs {
		parsed, err := name.ParseReference(ref)
		if err != nil {
			continue
		}
		authenticator, err := authn.Resolve(ctx, authn.DefaultKeychain, parsed.Context())
		if err != nil || authenticator == authn.Anonymous {
			continue
		}
		auth, err := authn.Authorization(ctx, authenticator)
		if err != nil {
			continue
		}
		server := parsed.Context().RegistryStr()
		if server == name.DefaultRegistry {
			server = authn.DefaultAuthKey
		}
		configs[server] = engine.AuthConfig{
			Username: auth.Username, Password: auth.Password,
			IdentityToken: auth.IdentityToken, RegistryToken: auth.RegistryToken,
		}
	}
	return configs
}

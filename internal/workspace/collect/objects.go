package collect

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/cordon/cordon/internal/changeset"
	"github.com/cordon/cordon/internal/git"
	"github.com/cordon/cordon/internal/layer"
	"github.com/cordon/cordon/internal/workspace/gitdir"
	"github.com/cordon/cordon/internal/workspace/snapshot"
)

// maxMetadataSize limits the size of a commit or a tree, which git holds in memory.
const maxMetadataSize = 32 << 20

// createTempRepo creates a bare repository whose only alternate is the snapshot's,
// so that a commit cannot refer to an object that was withheld from the workload.
func (g *gitImporter) createTempRepo() (git.Repo, error) {
	dir, err := g.collector.createTempDir()
	if err != nil {
		return git.Repo{}, err
	}
	config := "[core]\nbare = true\nbigFileThreshold = 16m\nfsync = none\n[pack]\nwriteReverseIndex = false\n"
	if g.format == changeset.SHA256 {
		config += "[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n"
	}
	snapshotGitDir := g.collector.getSnapshotRepo().GitDir
	err = errors.Join(
		gitdir.AddAlternate(dir+"/objects", snapshotGitDir+"/objects"),
		os.Mkdir(dir+"/refs", 0o700),
		os.WriteFile(dir+"/HEAD", []byte("ref: refs/heads/unused\n"), 0o600),
		os.WriteFile(dir+"/config", []byte(config), 0o600))
	if err != nil {
		return git.Repo{}, fmt.Errorf("create a temporary repository: %w", err)
	}
	env := []string{"GIT_ALLOC_LIMIT=1g", "GIT_SHALLOW_FILE=" + snapshotGitDir + "/shallow"}
	return git.Repo{Dir: dir, GitDir: dir, Isolated: true, Env: env}, nil
}

// copyObjects copies the layer's loose objects and packs to g.quarantine.
func (g *gitImporter) copyObjects(ctx context.Context) error {
	const batchSize = 32
	files := slices.DeleteFunc(slices.Clone(g.entries.objectFiles), func(file layer.Entry) bool {
		return file.Size < 0 || file.Size > maxFileSize
	})
	var totalSize int64
	for _, file := range files {
		totalSize += file.Size
	}
	if totalSize > maxTotalSize {
		return rejectionError(fmt.Sprintf("their objects exceed %d GiB", maxTotalSize>>30))
	}
	return snapshot.ForEachParallel(ctx, len(files), batchSize, func(i int) error {
		if err := g.copyGitFile(ctx, files[i], g.quarantine); err != nil || path.Ext(files[i].Path) != ".pack" {
			return err
		}
		// The workload's pack index is not trusted. A corrupt pack matters
		// only if a commit needs one of its objects, which verifyObjects detects.
		err := g.quarantine.Stream(ctx, nil, nil, "index-pack", strings.TrimPrefix(files[i].Path, ".git/"))
		if _, isRejected := findRejection(err); isRejected {
			return nil
		}
		return err
	})
}

// copyGitFile copies a file of the layer's git directory to the same path in destination.
func (g *gitImporter) copyGitFile(ctx context.Context, entry layer.Entry, destination git.Repo) error {
	source, err := g.collector.request.Layer.Open(ctx, entry.Path)
	if err != nil {
		return err
	}
	defer source.Close()
	size, err := writeFile(destination.GitDir+strings.TrimPrefix(entry.Path, ".git"), io.LimitReader(source, entry.Size))
	if err == nil && size < entry.Size {
		err = io.ErrUnexpectedEOF
	}
	if err != nil {
		return fmt.Errorf("copy %q: %w", entry.Path, err)
	}
	return nil
}

// writeFile creates the file name, and its directory if necessary, with content.
func writeFile(name string, content io.Reader) (size int64, err error) {
	if err := os.MkdirAll(path.Dir(name), 0o700); err != nil {
		return 0, err
	}
	file, err := os.Create(name)
	if err != nil {
		return 0, err
	}
	size, err = io.Copy(file, content)
	return size, errors.Join(err, file.Close())
}

// verifyObjects returns a temporary repository with the objects that tips reach
// and the snapshot lacks, in one pack that git has hashed again and checked.
func (g *gitImporter) verifyObjects(ctx context.Context, tips []changeset.ID) (git.Repo, error) {
	missingOption, checkOption := "--missing=error", "--strict"
	if isPartialClone(g.collector.manifest) {
		// A partial clone lacks blobs by design, which --strict would reject.
		missingOption, checkOption = "--missing=allow-promisor", "--fsck-objects"
	}
	revListArgs := []string{"rev-list", "--objects", "--no-object-names", missingOption, "--stdin"}
	ids, err := g.quarantine.Output(ctx, gitdir.FormatRange(tips, g.initialTips), revListArgs...)
	if err != nil {
		return git.Repo{}, err
	}
	if err := validateObjectHeaders(ctx, g.quarantine, tips, ids); err != nil {
		return git.Repo{}, err
	}
	verified, err := g.createTempRepo()
	if err != nil || len(ids) == 0 {
		return verified, err
	}
	if err := transferObjects(ctx, g.quarantine, verified, ids, checkOption); err != nil {
		return git.Repo{}, err
	}
	// An object whose file name was not its hash is now missing.
	return verified, verified.Stream(ctx, gitdir.FormatRange(tips, g.initialTips), nil, append(revListArgs, "--quiet")...)
}

func isPartialClone(manifest *snapshot.Manifest) bool {
	return slices.ContainsFunc(manifest.ListDescendants(snapshot.PackDir), func(entry snapshot.Entry) bool {
		return path.Ext(entry.Path) == ".promisor"
	})
}

// validateObjectHeaders checks that tips are commits, and that the objects in ids, one on each
// line, are within the size limits. It reads only headers, so that no decompression bomb is inflated.
func validateObjectHeaders(ctx context.Context, repo git.Repo, tips []changeset.ID, ids []byte) error {
	input := io.MultiReader(gitdir.FormatLines("", tips), bytes.NewReader(ids))
	output, err := repo.Output(ctx, input, "cat-file", "--buffer", "--batch-check=%(objecttype) %(objectsize)")
	if err != nil {
		return err
	}
	var totalSize int64
	lineCount := 0
	for line := range strings.Lines(string(output)) {
		lineCount++
		objectType, sizeText, _ := strings.Cut(strings.TrimSpace(line), " ")
		size, err := strconv.ParseInt(sizeText, 10, 64)
		if err != nil || (lineCount <= len(tips) && objectType != "commit") {
			return rejectionError("an object is missing, or a ref points to an object that is not a commit")
		}
		totalSize += size
		if size > maxFileSize || totalSize > maxTotalSize || (objectType != "blob" && size > maxMetadataSize) {
			return rejectionError("their objects are too large")
		}
	}
	return nil
}

// transferObjects packs the objects in ids, and indexes the pack in destination with index-pack's checkOption.
func transferObjects(ctx context.Context, source, destination git.Repo, ids []byte, checkOption string) error {
	reader, writer := io.Pipe()
	packResult := make(chan error, 1)
	go func() {
		packResult <- source.Stream(ctx, bytes.NewReader(ids), writer,
			"pack-objects", "--quiet", "--stdout", "--window=0", "--compression=1", "--delta-base-offset")
		_ = writer.Close()
	}()
	indexErr := destination.Stream(ctx, reader, nil, "index-pack", "--stdin", checkOption)
	// Draining lets pack-objects finish, so its error is never a result of index-pack's, and can take precedence.
	_, _ = io.Copy(io.Discard, reader)
	return cmp.Or(<-packResult, indexErr)
}

// storeAcceptedPacks moves the packs of g.accepted to the object store, and syncs them.
func (g *gitImporter) storeAcceptedPacks(ctx context.Context) error {
	store, err := g.collector.request.Store.Repo(ctx)
	if err != nil {
		return err
	}
	paths, err := movePacks(g.accepted, store)
	if err != nil {
		return err
	}
	return changeset.SyncFiles(paths)
}

// movePacks renames each pack before its index, and returns the new paths.
func movePacks(source, destination git.Repo) (paths []string, err error) {
	const packDir = "/objects/pack/"
	entries, err := os.ReadDir(source.GitDir + packDir)
	if err != nil {
		return nil, fmt.Errorf("list git packs: %w", err)
	}
	for _, extension := range []string{".pack", ".idx"} {
		for _, entry := range entries {
			name := packDir + entry.Name()
			if path.Ext(name) != extension {
				continue
			}
			if err := os.Rename(source.GitDir+name, destination.GitDir+name); err != nil {
				return nil, fmt.Errorf("move git pack: %w", err)
			}
			paths = append(paths, destination.GitDir+name)
		}
	}
	return paths, nil
}

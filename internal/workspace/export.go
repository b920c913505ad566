package workspace

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/changeset"
	"github.com/cordon/cordon/internal/fsutil"
	"github.com/cordon/cordon/internal/workspace/snapshot"
)

// ExportChanges returns the paths to remove from the snapshot, and the tar archive to extract afterwards, in
// order to reproduce changes in a sandbox: the files, commits, index, stashes and unfinished git operation.
func (a *ActiveSnapshot) ExportChanges(
	ctx context.Context, changes *changeset.Changes,
) (removals []string, archive io.ReadCloser, err error) {
	if err := a.validateInheritedChanges(ctx, changes); err != nil {
		return nil, nil, err
	}
	gitDir, err := a.lease.CreateTempDir()
	if err != nil {
		return nil, nil, err
	}
	if a.lease.Manifest.Git.Present && changes.HasGitState() {
		if err := a.exportGitState(ctx, changes, gitDir); err != nil {
			return nil, nil, errors.Join(fmt.Errorf("export the run's git state: %w", err), os.RemoveAll(gitDir))
		}
	}
	reader, writer := io.Pipe()
	go func() {
		err := a.writeArchive(ctx, tar.NewWriter(writer), changes, gitDir)
		_ = os.RemoveAll(gitDir)
		writer.CloseWithError(err)
	}()
	return listRemovals(a.lease.Manifest, changes.Files), reader, nil
}

// listRemovals returns the topmost paths of manifest that files change, or that become empty directories.
func listRemovals(manifest *snapshot.Manifest, files []changeset.File) []string {
	isRemoved := map[string]bool{}
	isDeleted := map[string]bool{}
	hasNewContent := map[string]bool{} // by ancestor of a changed file
	for _, file := range files {
		name := string(file.Path)
		isRemoved[name] = true
		isDeleted[name] = !file.New.Exists()
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			hasNewContent[dir] = hasNewContent[dir] || file.New.Exists()
		}
	}
	isRemainingFile := func(entry snapshot.Entry) bool { return !entry.IsDir() && !isDeleted[entry.Path] }
	for dir := range hasNewContent {
		hasDependencies := slices.ContainsFunc(manifest.DependencyDirs, func(dependencyDir string) bool {
			return fsutil.IsWithin(dependencyDir, dir)
		})
		if !hasNewContent[dir] && !hasDependencies && !slices.ContainsFunc(manifest.ListDescendants(dir), isRemainingFile) {
			isRemoved[dir] = true
		}
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(isRemoved)), func(name string) bool {
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			if isRemoved[dir] {
				return true
			}
		}
		return manifest.Find(name) == nil
	})
}

// writeArchive writes the files of changes, and those in gitDir under .git, and closes archive.
func (a *ActiveSnapshot) writeArchive(
	ctx context.Context, archive *tar.Writer, changes *changeset.Changes, gitDir string,
) error {
	if err := writeDirectories(archive, changes); err != nil {
		return err
	}
	blobs, err := a.snapshotter.store.NewReader(ctx)
	if err != nil {
		return err
	}
	defer blobs.Close()
	for _, file := range slices.Concat(changes.Files, listStateFiles(changes)) {
		if !file.New.Exists() {
			continue
		}
		if err := writeChangedFile(archive, blobs, file); err != nil {
			return fmt.Errorf("archive %q: %w", file.Path, err)
		}
	}
	if err := writeGitDir(archive, gitDir); err != nil {
		return fmt.Errorf("archive the git directory: %w", err)
	}
	return archive.Close()
}

// writeDirectories writes the directories with custom permissions that contain a file of changes, outermost first.
func writeDirectories(archive *tar.Writer, changes *changeset.Changes) error {
	dirs := map[changeset.Path]bool{}
	for _, file := range changes.Files {
		for dir := path.Dir(string(file.Path)); file.New.Exists() && dir != "."; dir = path.Dir(dir) {
			if _, isCustom := changes.Directories[changeset.Path(dir)]; isCustom {
				dirs[changeset.Path(dir)] = true
			}
		}
	}
	for _, dir := range slices.Sorted(maps.Keys(dirs)) {
		header := &tar.Header{Typeflag: tar.TypeDir, Name: string(dir), Mode: int64(changes.GetDirectoryMode(dir))}
		if err := writeEntry(archive, header, strings.NewReader("")); err != nil {
			return fmt.Errorf("archive %q: %w", dir, err)
		}
	}
	return nil
}

func writeChangedFile(archive *tar.Writer, blobs *changeset.Reader, file changeset.File) error {
	content, size, err := blobs.Open(file.New.ID)
	if err != nil {
		return err
	}
	if file.New.Mode == changeset.Symlink {
		target, err := io.ReadAll(content)
		if err != nil {
			return err
		}
		header := &tar.Header{Typeflag: tar.TypeSymlink, Name: string(file.Path), Linkname: string(target), Mode: 0o777}
		return writeEntry(archive, header, content)
	}
	header := &tar.Header{Name: string(file.Path), Mode: int64(file.New.Mode & 0o777), Size: size}
	if file.Permissions != 0 {
		header.Mode = int64(file.Permissions.Perm())
	}
	return writeEntry(archive, header, content)
}

func writeGitDir(archive *tar.Writer, gitDir string) error {
	return fs.WalkDir(os.DirFS(gitDir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		file, err := os.Open(gitDir + "/" + name)
		if err != nil {
			return err
		}
		defer file.Close()
		header := &tar.Header{Name: ".git/" + name, Mode: 0o644, Size: snapshot.Lstat(file.Name()).Size}
		return writeEntry(archive, header, file)
	})
}

func writeEntry(archive *tar.Writer, header *tar.Header, content io.Reader) error {
	header.ModTime = time.Now()
	header.Format = tar.FormatGNU // allows any bytes in a name
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	_, err := io.CopyN(archive, content, header.Size)
	return err
}

// listStateFiles returns the state files of an unfinished operation, with paths relative to the work tree.
func listStateFiles(changes *changeset.Changes) (files []changeset.File) {
	if changes.Unfinished == nil {
		return nil
	}
	for _, file := range changes.Unfinished.StateFiles {
		file.Path = ".git/" + file.Path
		files = append(files, file)
	}
	return files
}

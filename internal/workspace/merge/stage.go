package merge

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/cordon/cordon/internal/changeset"
	"github.com/cordon/cordon/internal/textutil"
)

// stagingDir contains new files before their installation and backups of replaced files. It is
// inside the work tree so that both moves are renames, which succeed on a full disk.
const stagingDir = ".cordon-merge"

func getStagingPath(stepIndex int) string { return stagingDir + "/new-" + strconv.Itoa(stepIndex) }
func getBackupPath(stepIndex int) string  { return stagingDir + "/old-" + strconv.Itoa(stepIndex) }

// stageFiles writes the planned files to stagingDir and fills in j.Steps, removals first, and j.Directories.
func (s *session) stageFiles(j *journal) error {
	files := s.outcome.Plan.Files
	if len(files) == 0 {
		return nil
	}
	if err := errors.Join(s.tree.root.RemoveAll(stagingDir), s.tree.root.Mkdir(stagingDir, 0o700)); err != nil {
		return err
	}
	if err := s.tree.root.WriteFile(stagingDir+"/.gitignore", []byte("*\n"), 0o600); err != nil {
		return err
	}
	for _, file := range files {
		if !file.New.Exists() {
			j.Steps = append(j.Steps, fileStep{Path: file.Path})
		}
	}
	var unsynced []string
	for _, file := range files {
		if !file.New.Exists() {
			continue
		}
		stagingPath := getStagingPath(len(j.Steps))
		info, err := s.stageFile(stagingPath, file)
		if err != nil {
			return fmt.Errorf("write %s: %w", textutil.EscapeLine(string(file.Path)), err)
		}
		j.Steps = append(j.Steps, fileStep{Path: file.Path, NewFile: new(newStatInfo(info))})
		if file.New.IsRegular() {
			unsynced = append(unsynced, filepath.Join(s.request.Root, stagingPath))
		}
		for _, dir := range listParents(string(file.Path)) {
			if info := s.tree.statCache[dir]; info == nil || !info.IsDir() {
				j.Directories = append(j.Directories, changeset.Path(dir))
			}
		}
	}
	slices.Sort(j.Directories)
	j.Directories = slices.Compact(j.Directories)
	return changeset.SyncFiles(unsynced)
}

func (s *session) stageFile(stagingPath string, file changeset.File) (fs.FileInfo, error) {
	content, _, err := s.merger.blobs.Open(file.New.ID)
	if err != nil {
		return nil, err
	}
	if file.New.IsRegular() {
		err = s.stageRegularFile(stagingPath, file, content)
	} else {
		err = s.stageSymlink(stagingPath, content)
	}
	if err != nil {
		return nil, err
	}
	return s.tree.root.Lstat(stagingPath)
}

func (s *session) stageSymlink(stagingPath string, content io.Reader) error {
	const maxTargetLength = 4096
	target, err := io.ReadAll(io.LimitReader(content, maxTargetLength))
	if err != nil {
		return err
	}
	return s.tree.root.Symlink(string(target), stagingPath)
}

// stageRegularFile writes content with file.Permissions. If those are zero, a new
// file gets the user's umask, and a modified file keeps its permissions.
func (s *session) stageRegularFile(stagingPath string, file changeset.File, content io.Reader) error {
	maxMode := fs.FileMode(0o666)
	if file.New.Mode == changeset.Executable {
		maxMode = 0o777
	}
	output, err := s.tree.root.OpenFile(stagingPath, os.O_WRONLY|os.O_CREATE|os.O_EXCL, maxMode)
	if err != nil {
		return err
	}
	_, err = io.Copy(output, content)
	switch {
	case file.Permissions != 0:
		// The executable bit follows the merged mode, and no file becomes world-writable.
		err = errors.Join(err, output.Chmod(file.Permissions&maxMode&^0o002|maxMode&0o500))
	case file.Old.IsRegular():
		permissions := s.tree.statCache[string(file.Path)].Mode().Perm()
		if file.Old.Mode != file.New.Mode {
			// Everyone who may read the file may execute it, unless maxMode clears those bits.
			permissions = (permissions | 0o100 | permissions&0o044>>2) & maxMode
		}
		err = errors.Join(err, output.Chmod(permissions))
	}
	return errors.Join(err, output.Close())
}

package workspace

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/changeset"
	"github.com/cordon/cordon/internal/git"
	"github.com/cordon/cordon/internal/workspace/gitdir"
)

// exportGitState writes to dir the files of the git directory that differ from the snapshot's after changes.
func (a *ActiveSnapshot) exportGitState(ctx context.Context, changes *changeset.Changes, dir string) error {
	store, err := a.snapshotter.store.Repo(ctx)
	if err != nil {
		return err
	}
	format, err := a.snapshotter.store.Format(ctx)
	if err != nil {
		return err
	}
	initialHead := a.lease.Manifest.Git.InitialHead()
	head := changes.Head
	if head == changes.Base {
		head = initialHead
	}
	if err := writeRefs(dir, changes, head); err != nil {
		return err
	}
	tips := slices.Concat(changes.ListRootCommits(), changes.ListIndexBlobs())
	if head.Commit != "" {
		tips = append(tips, head.Commit)
	}
	if err := a.writePack(ctx, store, tips, dir+"/objects/pack"); err != nil {
		return err
	}
	committed, err := format.DiffCommits(ctx, store, initialHead.Commit, head.Commit)
	if err != nil {
		return err
	}
	return a.writeIndex(ctx, store, formatIndexUpdates(format, committed, changes), dir+"/index")
}

// writeRefs writes HEAD, the moved branches and the stash list to the git directory dir.
func writeRefs(dir string, changes *changeset.Changes, head changeset.Head) error {
	files := map[string][]byte{"HEAD": gitdir.FormatHead(head)}
	for _, ref := range changes.Refs {
		files[ref.Name] = []byte(ref.New + "\n")
	}
	if count := len(changes.Stashes); count > 0 {
		files[changeset.StashRef] = []byte(changes.Stashes[count-1].Commit + "\n")
		files["logs/"+changeset.StashRef] = formatStashReflog(changes.Stashes)
	}
	for name, content := range files {
		if err := os.MkdirAll(path.Dir(dir+"/"+name), 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(dir+"/"+name, content, 0o600); err != nil {
			return err
		}
	}
	return nil
}

func formatStashReflog(stashes []changeset.Stash) (reflog []byte) {
	previous := changeset.ID(strings.Repeat("0", len(stashes[0].Commit)))
	for _, stash := range stashes {
		reflog = fmt.Appendf(reflog, "%s %s Cordon <cordon@localhost> %d +0000\t%s\n",
			previous, stash.Commit, time.Now().Unix(), stash.Message)
		previous = stash.Commit
	}
	return reflog
}

// writePack writes to packDir the objects that tips reach and the snapshot lacks, if there are any.
func (a *ActiveSnapshot) writePack(ctx context.Context, store git.Repo, tips []changeset.ID, packDir string) error {
	initialTips, err := gitdir.ReadInitialTips(a.lease.Slot)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(packDir, 0o700); err != nil {
		return err
	}
	return store.Stream(ctx, gitdir.FormatRange(tips, initialTips), nil, "-c", "core.fsync=none",
		"pack-objects", "--quiet", "--revs", "--non-empty", "--missing=allow-any", "--window=0", packDir+"/pack")
}

// writeIndex writes to indexPath the snapshot's index with updates applied, unless there are none.
func (a *ActiveSnapshot) writeIndex(
	ctx context.Context, store git.Repo, updates *bytes.Buffer, indexPath string,
) error {
	if updates.Len() == 0 {
		return nil
	}
	if err := a.copyIndex(indexPath); err != nil {
		return fmt.Errorf("copy the snapshot's index: %w", err)
	}
	store.Index = indexPath
	store.WorkTree = a.lease.TreeDir()
	return store.Stream(ctx, updates, nil, "-c", "core.checkStat=minimal", "update-index", "-z", "--index-info")
}

// copyIndex copies the snapshot's index, if it has one, with its modification time.
func (a *ActiveSnapshot) copyIndex(destination string) error {
	data, err := os.ReadFile(a.lease.TreeDir() + "/.git/index")
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	modTime := time.Unix(0, a.lease.Manifest.Find(".git/index").ModTime)
	return errors.Join(os.WriteFile(destination, data, 0o600), os.Chtimes(destination, modTime, modTime))
}

// formatIndexUpdates returns the input of `git update-index -z --index-info` that restores the run's final index.
func formatIndexUpdates(
	format changeset.ObjectFormat,
	committed []changeset.File,
	changes *changeset.Changes,
) *bytes.Buffer {
	var updates bytes.Buffer
	writeUpdate := func(name changeset.Path, entry changeset.TreeEntry, stage int) {
		fmt.Fprintf(&updates, "%o %s %d\t%s\x00", entry.Mode, cmp.Or(entry.ID, format.ZeroID()), stage, name)
	}
	for _, file := range committed {
		writeUpdate(file.Path, file.New, 0)
	}
	for _, staged := range changes.Staged {
		writeUpdate(staged.Path, staged.Final, 0)
	}
	if operation := changes.Unfinished; operation != nil {
		for _, name := range operation.ListUnmergedPaths() {
			writeUpdate(changeset.Path(name), changeset.TreeEntry{}, 0)
		}
		for _, entry := range operation.Unmerged {
			writeUpdate(entry.Path, entry.Version, entry.Stage)
		}
	}
	return &updates
}

package gitdir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/cordon/cordon/internal/changeset"
	"github.com/cordon/cordon/internal/git"
	"github.com/cordon/cordon/internal/workspace/snapshot"
)

const packedRefsPath = ".git/packed-refs"

// NewSnapshotRepo returns the repository of the snapshot in treeDir, which no workload can write.
func NewSnapshotRepo(treeDir string) git.Repo {
	return git.Repo{Dir: treeDir, GitDir: treeDir + "/.git", WorkTree: treeDir, Isolated: true}
}

// ParsePackedRefs returns the object IDs in a packed-refs file by ref name. It validates neither.
func ParsePackedRefs(data []byte) map[string]string {
	refs := map[string]string{}
	for line := range strings.Lines(string(data)) {
		if id, name, ok := strings.Cut(strings.TrimSpace(line), " "); ok && id != "#" {
			refs[name] = id
		}
	}
	return refs
}

// ReadInitialRefs returns the object IDs of the non-symbolic refs in slot's repository, by name.
func ReadInitialRefs(slot *snapshot.Slot) (map[string]string, error) {
	data, err := os.ReadFile(slot.TreeDir() + "/" + packedRefsPath)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("read the snapshot's refs: %w", err)
	}
	return ParsePackedRefs(data), nil
}

// ReadInitialTips returns object IDs from which all the history in slot's repository is reachable.
func ReadInitialTips(slot *snapshot.Slot) ([]changeset.ID, error) {
	refs, err := ReadInitialRefs(slot)
	if err != nil {
		return nil, err
	}
	var tips []changeset.ID
	for _, id := range refs {
		tips = append(tips, changeset.ID(id))
	}
	if head := slot.Manifest.Git.InitialHead().Commit; head != "" {
		tips = append(tips, head)
	}
	return tips, nil
}

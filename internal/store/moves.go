package store

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"

	"github.com/cordon/cordon/internal/fsutil"
)

// movesFile holds one move a line, oldest first.
const movesFile = "moves.jsonl"

// move records a former path of the work tree.
type move struct {
	From string `json:"from"`
	// LastRun is the highest ID among the runs that were created before the move.
	LastRun int `json:"last_run"`
}

// recordMove points the store at the work tree's new path.
func (s *Store) recordMove(root string) {
	if root == s.root {
		return
	}
	moved := move{From: s.root}
	if info, err := os.Stat(filepath.Join(s.dir, "index")); err == nil {
		moved.LastRun = int(info.Size() / rowSize)
	}
	path := filepath.Join(s.dir, movesFile)
	earlier, _ := os.ReadFile(path)
	line, _ := json.Marshal(moved)
	if fsutil.WriteFileAtomic(path, append(append(earlier, line...), '\n')) == nil {
		_ = replaceSymlink(root, filepath.Join(s.dir, rootLink))
	}
	s.root = root
}

// rebasePaths updates those host paths of record's request that were inside a former path of the work tree.
func (s *Store) rebasePaths(record *Record) {
	request := &record.Request
	if request.ResultDir == "" && request.PolicyFile == "" && len(request.Mounts) == 0 {
		return
	}
	paths := []*string{&request.ResultDir, &request.PolicyFile}
	for index := range request.Mounts {
		paths = append(paths, &request.Mounts[index])
	}
	lines, _ := os.ReadFile(filepath.Join(s.dir, movesFile))
	for line := range bytes.Lines(lines) {
		var moved move
		if json.Unmarshal(line, &moved) != nil || record.Result.ID > moved.LastRun {
			continue
		}
		for _, path := range paths {
			isRebased := fsutil.IsWithin(s.root, moved.From) && fsutil.IsWithin(*path, s.root)
			if fsutil.IsWithin(*path, moved.From) && !isRebased {
				*path = s.root + strings.TrimPrefix(*path, moved.From)
			}
		}
	}
}

func replaceSymlink(target, path string) error {
	temporary := path + "." + rand.Text()
	if err := os.Symlink(target, temporary); err != nil {
		return err
	}
	return os.Rename(temporary, path)
}

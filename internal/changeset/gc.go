package changeset

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/cordon/cordon/internal/fsutil"
	"github.com/cordon/cordon/internal/git"
)

// Lock serializes GC with the use of objects that no record references yet. Such a user holds a shared lock until its
// record is written. The caller of GC takes an exclusive lock before it reads the records.
func (s *ObjectStore) Lock(mode fsutil.LockMode) (*os.File, error) {
	if err := os.MkdirAll(filepath.Dir(s.dir), 0o700); err != nil {
		return nil, fmt.Errorf("create state directory: %w", err)
	}
	return fsutil.Lock(s.dir+".lock", mode)
}

// GC removes the objects that are unreachable from keep, except packs with a .keep or .promisor file, and returns the
// number of bytes freed. The caller holds Lock exclusively.
func (s *ObjectStore) GC(ctx context.Context, keep []*Changes) (freed int64, err error) {
	if _, err := os.Stat(s.dir); errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	repo, err := s.Repo(ctx)
	if err != nil {
		return 0, err
	}
	isReachable, err := listReachableObjects(ctx, repo, keep)
	if err != nil {
		return 0, err
	}
	garbage, err := s.listUnreachablePackFiles(ctx, repo, isReachable)
	if err != nil {
		return 0, err
	}
	for _, path := range s.globObjects("[0-9a-f][0-9a-f]/*") {
		if !isReachable[ID(filepath.Base(filepath.Dir(path))+filepath.Base(path))] {
			garbage = append(garbage, path)
		}
	}
	for _, path := range append(garbage, s.globObjects("tmp_obj_*")...) {
		info, err := os.Lstat(path)
		if err != nil {
			continue
		}
		if err := os.Remove(path); err == nil {
			freed += info.Size()
		}
	}
	return freed, nil
}

func (s *ObjectStore) globObjects(pattern string) []string {
	paths, _ := fs.Glob(os.DirFS(s.getObjectsDir()), pattern) // fails only on a bad pattern
	for i, path := range paths {
		paths[i] = filepath.Join(s.getObjectsDir(), path)
	}
	return paths
}

func listReachableObjects(ctx context.Context, repo git.Repo, keep []*Changes) (map[ID]bool, error) {
	isReachable := map[ID]bool{}
	var tips strings.Builder
	for _, c := range keep {
		for _, id := range c.ListBlobs() {
			isReachable[id] = true
		}
		for _, id := range c.ListRootCommits() {
			tips.WriteString(string(id) + "\n")
		}
	}
	if tips.Len() == 0 {
		return isReachable, nil
	}
	// One run's base may be another's commit, so nothing is excluded.
	output, err := repo.Output(ctx, strings.NewReader(tips.String()),
		"rev-list", "--objects", "--no-object-names", "--missing=allow-any", "--stdin")
	for id := range strings.FieldsSeq(string(output)) {
		isReachable[ID(id)] = true
	}
	return isReachable, err
}

func (s *ObjectStore) listUnreachablePackFiles(
	ctx context.Context, repo git.Repo, isReachable map[ID]bool,
) (files []string, err error) {
	for _, indexPath := range s.globObjects("pack/*.idx") {
		name := strings.TrimSuffix(filepath.Base(indexPath), "idx")
		if len(s.globObjects("pack/"+name+"keep"))+len(s.globObjects("pack/"+name+"promisor")) > 0 {
			continue
		}
		isNeeded, err := packContainsAny(ctx, repo, indexPath, isReachable)
		if err != nil {
			return nil, err
		}
		if !isNeeded {
			files = append(files, s.globObjects("pack/"+name+"*")...)
		}
	}
	return files, nil
}

func packContainsAny(ctx context.Context, repo git.Repo, indexPath string, isReachable map[ID]bool) (bool, error) {
	file, err := os.Open(indexPath)
	if err != nil {
		return false, err
	}
	defer file.Close()
	output, err := repo.Output(ctx, file, "show-index")
	for word := range strings.FieldsSeq(string(output)) {
		if isReachable[ID(word)] {
			return true, err
		}
	}
	return false, err
}

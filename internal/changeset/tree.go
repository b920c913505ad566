package changeset

import (
	"bytes"
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/cordon/cordon/internal/git"
)

// The modes that occur in git trees but not in Changes.Files.
const (
	directoryMode Mode = 0o40000
	Gitlink       Mode = 0o160000
)

// Exists reports whether entry is not the zero TreeEntry, which denotes an absent file.
func (entry TreeEntry) Exists() bool { return entry.Mode != 0 }

// IsRegular reports whether entry is a regular file, executable or not.
func (entry TreeEntry) IsRegular() bool { return entry.Mode == Regular || entry.Mode == Executable }

// ParseTreeEntry parses an octal mode and an object ID as git prints them.
func ParseTreeEntry(mode, id string) TreeEntry {
	bits, _ := strconv.ParseUint(mode, 8, 32)
	if bits == 0 {
		return TreeEntry{}
	}
	return TreeEntry{Mode: Mode(bits), ID: ID(id)}
}

// SelectFiles returns the files within any of paths, or all files if paths is empty.
func SelectFiles(files []File, paths []string) []File {
	return slices.DeleteFunc(slices.Clone(files), func(f File) bool {
		return len(paths) > 0 && !slices.ContainsFunc(paths, f.Path.IsWithin)
	})
}

// FindFile returns the element of files, which must be sorted, that has path.
func FindFile(files []File, path Path) (File, bool) {
	i, ok := slices.BinarySearchFunc(files, path, func(f File, path Path) int { return cmp.Compare(f.Path, path) })
	if !ok {
		return File{}, false
	}
	return files[i], true
}

// SortFiles sorts files by path, which is the order of Changes.Files and of git's index.
func SortFiles(files []File) {
	slices.SortFunc(files, func(a, b File) int { return cmp.Compare(a.Path, b.Path) })
}

type treeLeaf struct {
	path string
	TreeEntry
}

// buildDiffTreeArgs writes two trees with the Old and New versions of files, and returns the git arguments that
// compare them. The trees contain no other files, so the cost is proportional to the size of the change.
func (s *ObjectStore) buildDiffTreeArgs(files []File, options ...string) ([]string, error) {
	var before, after []treeLeaf
	for _, f := range files {
		if f.Old.Exists() {
			before = append(before, treeLeaf{string(f.Path), f.Old})
		}
		if f.New.Exists() {
			after = append(after, treeLeaf{string(f.Path), f.New})
		}
	}
	from, err := s.writeTree(before)
	if err != nil {
		return nil, err
	}
	to, err := s.writeTree(after)
	command := []string{
		"-c",
		"core.bigFileThreshold=" + strconv.Itoa(LargeFileThreshold),
		"-c",
		"core.quotePath=false",
		"diff-tree",
		"-r",
		"-M",
	}
	return slices.Concat(command, options, []string{string(from), string(to)}), err
}

// writeTree stores the tree of leaves, which must be sorted. It overwrites their paths.
func (s *ObjectStore) writeTree(leaves []treeLeaf) (ID, error) {
	var tree bytes.Buffer
	for len(leaves) > 0 {
		name, _, nested := strings.Cut(leaves[0].path, "/")
		entry, count := leaves[0].TreeEntry, 1
		if nested {
			for count = 0; count < len(leaves) && strings.HasPrefix(leaves[count].path, name+"/"); count++ {
				leaves[count].path = leaves[count].path[len(name)+1:]
			}
			id, err := s.writeTree(leaves[:count])
			if err != nil {
				return "", err
			}
			entry = TreeEntry{Mode: directoryMode, ID: id}
		}
		raw, err := hex.DecodeString(string(entry.ID))
		if err != nil {
			return "", fmt.Errorf("decode object ID %q: %w", entry.ID, err)
		}
		fmt.Fprintf(&tree, "%o %s\x00%s", entry.Mode, name, raw)
		leaves = leaves[count:]
	}
	return s.writeObject("tree", &tree, int64(tree.Len()))
}

// DiffCommits returns the files that differ between the commits from and to in repo. An empty ID denotes the empty
// tree.
func (f ObjectFormat) DiffCommits(ctx context.Context, repo git.Repo, from, to ID) ([]File, error) {
	if from == to {
		return nil, nil
	}
	empty := ID(hex.EncodeToString(f.hashEmptyTree()))
	output, err := repo.Output(ctx, nil, "diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none",
		string(cmp.Or(from, empty)), string(cmp.Or(to, empty)))
	if err != nil {
		return nil, err
	}
	var files []File
	for record := range slices.Chunk(git.SplitNUL(output), 2) {
		columns := strings.Fields(strings.TrimPrefix(record[0], ":"))
		files = append(files, File{
			Path: Path(record[1]),
			Old:  ParseTreeEntry(columns[0], columns[2]),
			New:  ParseTreeEntry(columns[1], columns[3]),
		})
	}
	SortFiles(files)
	return files, nil
}

func (f ObjectFormat) hashEmptyTree() []byte {
	sum := f.NewHash()
	sum.Write([]byte("tree 0\x00"))
	return sum.Sum(nil)
}

package collect

import (
	"context"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/changeset"
	"github.com/cordon/cordon/internal/fsutil"
	"github.com/cordon/cordon/internal/layer"
)

const (
	maxRefCount    = 10_000
	maxRefFileSize = 1024
	maxObjectCount = 1_000_000
)

// gitDirEntries lists the parts of a layer's git directory that are read: HEAD, refs, objects, the index,
// two reflogs and the state of an unfinished operation. The configuration and hooks are never read.
type gitDirEntries struct {
	// isReplaced means that the layer removes the snapshot's git directory.
	isReplaced bool
	// isOverLimit means that the lists are incomplete.
	isOverLimit bool
	// headKind and packedRefsKind are 0 if the layer does not change that file.
	headKind, packedRefsKind layer.Kind
	// looseRefs and worktrees are names.
	looseRefs, worktrees []string
	objectFiles          []layer.Entry
	// indexFiles are the index and the shared part of a split index.
	indexFiles []layer.Entry
	stateFiles []layer.Entry
	// hasFile has the other regular files, by path in the git directory.
	hasFile map[string]bool
}

func newGitDirEntries() *gitDirEntries { return &gitDirEntries{hasFile: map[string]bool{}} }

// scanGitDir lists the layer's git directory, and reports whether the layer has any other entry.
func (c *collector) scanGitDir(ctx context.Context) (entries *gitDirEntries, hasWorkTreeEntries bool, err error) {
	entries = newGitDirEntries()
	err = c.request.Layer.Walk(ctx, func(entry layer.Entry) error {
		if c.manifest.Git.Present && fsutil.IsWithin(entry.Path, ".git") {
			return entries.visitEntry(entry)
		}
		hasWorkTreeEntries = true
		return skipChildren(entry)
	})
	return entries, hasWorkTreeEntries, err
}

// visitEntry is the Walk callback for .git and its descendants.
func (g *gitDirEntries) visitEntry(entry layer.Entry) error {
	name := strings.TrimPrefix(entry.Path, ".git/")
	fileCount := len(g.looseRefs) + len(g.stateFiles) + len(g.hasFile) + len(g.worktrees)
	switch {
	case entry.Path == ".git":
		g.isReplaced = entry.Kind != layer.Dir
		return nil
	case name == "HEAD":
		g.headKind = entry.Kind
	case name == "packed-refs":
		g.packedRefsKind = entry.Kind
	case fileCount > 2*maxRefCount || len(g.objectFiles) > maxObjectCount:
		g.isOverLimit = true
	case isDirectory(entry):
		return g.visitDirectory(name)
	case entry.Kind == layer.File:
		g.addFile(name, entry)
	}
	return skipChildren(entry)
}

func (g *gitDirEntries) visitDirectory(name string) error {
	parent, base := path.Split(name)
	if parent == "worktrees/" {
		g.worktrees = append(g.worktrees, base)
		return nil
	}
	isRefDir := fsutil.IsWithin(name, "refs") && len(name) < maxRefFileSize
	if isRefDir || isStatePath(name) || parent == "objects/" ||
		slices.Contains([]string{"objects", "logs", "logs/refs", "info", "worktrees"}, name) {
		return nil
	}
	return fs.SkipDir
}

func (g *gitDirEntries) addFile(name string, entry layer.Entry) {
	sharedIndexID, isSharedIndex := strings.CutPrefix(name, "sharedindex.")
	switch {
	case isStatePath(name):
		g.stateFiles = append(g.stateFiles, entry)
	case name == "index" || (isSharedIndex && isHex(sharedIndexID)):
		g.hasFile[name] = true
		g.indexFiles = append(g.indexFiles, entry)
	case strings.HasPrefix(name, "worktrees/"),
		slices.Contains([]string{"logs/HEAD", "logs/" + changeset.StashRef, "info/sparse-checkout"}, name):
		g.hasFile[name] = true
	case fsutil.IsWithin(name, "refs"):
		g.looseRefs = append(g.looseRefs, name)
	case isObjectFile(name):
		g.objectFiles = append(g.objectFiles, entry)
	}
}

// isObjectFile reports whether name, relative to the git directory, is a loose object or a pack.
func isObjectFile(name string) bool {
	const maxIDLength = 64
	rest, isInObjects := strings.CutPrefix(name, "objects/")
	dir, base := path.Split(rest)
	if dir == "pack/" {
		return isInObjects && path.Ext(base) == ".pack"
	}
	return isInObjects && len(dir) == len("ab/") && isHex(dir[:2]) && isHex(base) && len(base) <= maxIDLength
}

func (g *gitDirEntries) isUnchanged() bool {
	return !g.isReplaced && g.headKind == 0 && g.packedRefsKind == 0 &&
		len(g.looseRefs)+len(g.hasFile)+len(g.stateFiles) == 0
}

func isHex(text string) bool { return text != "" && strings.Trim(text, "0123456789abcdef") == "" }

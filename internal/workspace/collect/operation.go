package collect

import (
	"bytes"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/changeset"
	"github.com/cordon/cordon/internal/layer"
)

// maxStateSize limits the total size of an unfinished operation's state files.
const maxStateSize = 64 << 20

type operationMarker struct{ file, command string }

// operationMarkers are the state files that identify an operation. The first
// match wins, because a rebase also writes CHERRY_PICK_HEAD or MERGE_HEAD.
var operationMarkers = []operationMarker{
	{"rebase-apply/applying", "am"},
	{"rebase-apply/next", "rebase"},
	{"rebase-merge/head-name", "rebase"},
	{"MERGE_HEAD", "merge"},
	{"CHERRY_PICK_HEAD", "cherry-pick"},
	{"REVERT_HEAD", "revert"},
	{"sequencer/todo", "cherry-pick"},
	{"BISECT_START", "bisect"},
}

// isStatePath reports whether name, relative to the git directory, belongs to an unfinished operation.
func isStatePath(name string) bool {
	for _, directory := range []string{"rebase-apply", "rebase-merge", "sequencer", "refs/bisect", "refs/rewritten"} {
		if changeset.Path(name).IsWithin(directory) {
			return validatePath(name, false) == ""
		}
	}
	return slices.Contains([]string{
		"MERGE_HEAD", "MERGE_MSG", "MERGE_MODE", "MERGE_AUTOSTASH", "SQUASH_MSG", "CHERRY_PICK_HEAD", "REVERT_HEAD",
		"REBASE_HEAD", "ORIG_HEAD", "BISECT_START", "BISECT_LOG", "BISECT_NAMES", "BISECT_TERMS", "BISECT_EXPECTED_REV",
	}, name)
}

// isCommitList reports whether the state file name lists commits that the operation needs to continue or abort.
func isCommitList(name string) bool {
	return strings.HasPrefix(name, "refs/") || slices.Contains([]string{
		"MERGE_HEAD", "MERGE_AUTOSTASH", "CHERRY_PICK_HEAD", "REVERT_HEAD", "REBASE_HEAD", "ORIG_HEAD",
		"orig-head", "onto", "autostash", "head",
	}, path.Base(name))
}

// importOperation sets Changes.Unfinished to the operation in progress, if there is one, and stores its state files.
func (g *gitImporter) importOperation(ctx context.Context) error {
	c := g.collector
	markerIndex := slices.IndexFunc(operationMarkers, func(marker operationMarker) bool {
		return slices.ContainsFunc(g.entries.stateFiles, func(file layer.Entry) bool {
			return file.Path == ".git/"+marker.file
		})
	})
	if markerIndex < 0 {
		return nil
	}
	operation := &changeset.Operation{Command: operationMarkers[markerIndex].command}
	var totalSize int64
	for _, file := range g.entries.stateFiles {
		if file.Size > maxStateSize-totalSize {
			c.reportLeftOut(file.Path,
				fmt.Sprintf("the state files of the unfinished git %s exceed %d MiB", operation.Command, maxStateSize>>20), "")
			continue
		}
		content, err := c.readLayerFile(ctx, file.Path, max(file.Size, 0))
		if err != nil {
			return err
		}
		totalSize += int64(len(content))
		if err := g.addStateFile(operation, strings.TrimPrefix(file.Path, ".git/"), content); err != nil {
			return err
		}
	}
	changeset.SortFiles(operation.StateFiles)
	slices.Sort(operation.Commits)
	// MERGE_HEAD holds the ID of the tag object if an annotated tag is merged. Such an ID is not a
	// commit, and one that the snapshot has needs no import.
	isInitialTag := map[changeset.ID]bool{}
	for name, id := range g.initialRefs {
		if strings.HasPrefix(name, tagPrefix) {
			isInitialTag[changeset.ID(id)] = true
		}
	}
	operation.Commits = slices.DeleteFunc(slices.Compact(operation.Commits), func(id changeset.ID) bool {
		return isInitialTag[id]
	})
	g.changes.Unfinished = operation
	return nil
}

// addStateFile stores content, and adds it and the commits that it lists to operation.
func (g *gitImporter) addStateFile(operation *changeset.Operation, name string, content []byte) error {
	id, err := g.collector.request.Store.WriteBlob(bytes.NewReader(content), int64(len(content)))
	if err != nil {
		return fmt.Errorf("store the state file %q: %w", name, err)
	}
	operation.StateFiles = append(operation.StateFiles,
		changeset.File{Path: changeset.Path(name), New: changeset.TreeEntry{Mode: changeset.Regular, ID: id}})
	if name == "sequencer/todo" && operation.Command == "cherry-pick" && bytes.HasPrefix(content, []byte("revert")) {
		operation.Command = "revert"
	}
	if !isCommitList(name) {
		return nil
	}
	for word := range strings.FieldsSeq(string(content)) {
		if isValidID(word, g.format) && len(operation.Commits) < maxRefCount {
			operation.Commits = append(operation.Commits, changeset.ID(word))
		}
	}
	return nil
}

func (g *gitImporter) reportOperation() {
	operation := g.changes.Unfinished
	if operation == nil {
		return
	}
	name := "index"
	for _, marker := range operationMarkers {
		if _, exists := changeset.FindFile(operation.StateFiles, changeset.Path(marker.file)); exists {
			name, _, _ = strings.Cut(marker.file, "/")
			break
		}
	}
	reason := "the run ended with " + operation.Describe()
	if paths := operation.ListUnmergedPaths(); len(paths) > 0 {
		reason += " in " + formatPath(strings.Join(paths, ", "))
	}
	g.collector.reportLeftOut(".git/"+name, reason+", so it stays pending",
		"Finish it, or cancel it with `"+operation.GetAbortCommand()+"`, in a run that starts with --from.")
}

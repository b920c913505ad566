// Package collect validates a sandbox's upper layer, and stores its changes as a changeset.
// The layer is untrusted: its entries may be invalid, duplicated or in any order.
package collect

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"

	"github.com/cordon/cordon/internal/changeset"
	"github.com/cordon/cordon/internal/git"
	"github.com/cordon/cordon/internal/layer"
	"github.com/cordon/cordon/internal/workspace/gitdir"
	"github.com/cordon/cordon/internal/workspace/snapshot"
	"github.com/cordon/cordon/policy"
	"github.com/cordon/cordon/sandbox/api"
)

// The limits on what is collected.
const (
	maxFileSize  = 2 << 30
	maxTotalSize = 8 << 30
	// maxEntriesPerQuota limits the new entries under a new directory, or directly in an
	// existing one, so that one directory cannot use up maxNewEntries.
	maxEntriesPerQuota = 200_000
	maxNewEntries      = 1_000_000
	maxPathDepth       = 100
	maxPathLength      = 2048
	// maxReportedEntries limits the length of Result.LeftOut and of Result.Denied.
	maxReportedEntries = 1000
)

// Request identifies a layer, and the snapshot and rules that apply to it.
type Request struct {
	// Root is the host's work tree.
	Root  string
	Lease *snapshot.Lease
	Store *changeset.ObjectStore
	Files policy.Files
	// ExcludedDirs are relative paths under which no change is collected.
	ExcludedDirs []string
	Layer        layer.Reader
}

// Result holds the collected changes, and the reasons for those that were left out.
type Result struct {
	Changes *changeset.Changes
	LeftOut []api.LeftOut
	Denied  []api.Event
	Notes   []string
}

// collector holds the state that the phases of one collection share.
type collector struct {
	request  Request
	manifest *snapshot.Manifest
	result   Result
	// tempDir is created on first use.
	tempDir string
	// unreportedCount is the number of paths that did not fit in result.LeftOut.
	unreportedCount int
	// isTracked has the paths to which ignore rules do not apply, such as those
	// that the run's commits change, and their ancestors.
	isTracked map[string]bool
	// sparsePaths has the paths that the workload excluded from its work tree.
	// The value is the index entry if that changed, and otherwise zero.
	sparsePaths map[string]changeset.TreeEntry
}

func newCollector(request Request) *collector {
	c := &collector{request: request, manifest: request.Lease.Manifest, isTracked: map[string]bool{}}
	c.resetChanges()
	return c
}

func (c *collector) resetChanges() {
	base := c.manifest.Git.Base
	c.result.Changes = &changeset.Changes{Snapshot: c.manifest.OriginID(), Base: base, Head: base}
}

// ReadChanges collects request.Layer. It only adds objects to the store, so it can be repeated.
func ReadChanges(ctx context.Context, request Request) (*Result, error) {
	c := newCollector(request)
	defer c.removeTempDir()
	gitDir, hasWorkTreeEntries, err := c.scanGitDir(ctx)
	if err != nil {
		return nil, fmt.Errorf("list the run's git directory: %w", err)
	}
	if err := c.collectGitState(ctx, gitDir); err != nil {
		return nil, fmt.Errorf("collect the run's git state: %w", err)
	}
	if hasWorkTreeEntries || len(c.sparsePaths) > 0 {
		if err := c.collectFiles(ctx); err != nil {
			return nil, fmt.Errorf("collect the run's files: %w", err)
		}
	}
	if err := c.classifyStaged(ctx); err != nil {
		return nil, fmt.Errorf("compare the run's index with its files: %w", err)
	}
	if c.unreportedCount > 0 {
		c.addNote(fmt.Sprintf("%d more paths were left out than are named here.", c.unreportedCount))
	}
	return &c.result, c.request.Store.Flush()
}

// createTempDir returns a new directory that exists until removeTempDir.
func (c *collector) createTempDir() (dir string, err error) {
	if c.tempDir == "" {
		c.tempDir, err = c.request.Lease.CreateTempDir()
		if err != nil {
			return "", err
		}
	}
	return os.MkdirTemp(c.tempDir, "")
}

func (c *collector) removeTempDir() { _ = os.RemoveAll(c.tempDir) }

// getSnapshotRepo returns the repository as it was when the run started.
func (c *collector) getSnapshotRepo() git.Repo {
	return gitdir.NewSnapshotRepo(c.request.Lease.TreeDir())
}

// readLayerFile returns at most the first limit bytes of the regular file name in the layer.
func (c *collector) readLayerFile(ctx context.Context, name string, limit int64) ([]byte, error) {
	file, err := c.request.Layer.Open(ctx, name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, limit))
	if err != nil {
		return nil, fmt.Errorf("read %q: %w", name, err)
	}
	return data, nil
}

func (c *collector) markTracked(name string) {
	for ; !c.isTracked[name] && name != "." && name != "/"; name = path.Dir(name) {
		c.isTracked[name] = true
	}
}

func (c *collector) addNote(note string) { c.result.Notes = append(c.result.Notes, note) }

func (c *collector) reportLeftOut(name, reason, fix string) {
	if len(c.result.LeftOut) == maxReportedEntries {
		c.unreportedCount++
		return
	}
	c.result.LeftOut = append(c.result.LeftOut, api.LeftOut{Path: name, Why: reason, Fix: fix})
}

func (c *collector) reportIgnored(name string) {
	c.reportLeftOut(name, "git ignores it", "To collect it, add its path to files.export in .cordon/policy.yml.")
}

func (c *collector) reportDenial(denial api.Event) {
	isDuplicate := slices.ContainsFunc(c.result.Denied, func(event api.Event) bool {
		return event.Target == denial.Target
	})
	if len(c.result.Denied) < maxReportedEntries && !isDuplicate {
		c.result.Denied = append(c.result.Denied, denial)
	}
}

func isDirectory(entry layer.Entry) bool {
	return entry.Kind == layer.Dir || entry.Kind == layer.OpaqueDir
}

// skipChildren returns the result with which a Walk callback skips the descendants of entry.
func skipChildren(entry layer.Entry) error {
	if isDirectory(entry) {
		return fs.SkipDir
	}
	return nil
}

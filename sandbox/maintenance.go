package sandbox

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cordon/cordon/images"
	"github.com/cordon/cordon/internal/review"
	"github.com/cordon/cordon/internal/runner"
	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/internal/worktree"
	"github.com/cordon/cordon/sandbox/api"
)

type (
	// Diagnosis holds the results of Doctor.
	Diagnosis = runner.Diagnosis
	// EngineDiagnosis holds the results of one engine's checks.
	EngineDiagnosis = runner.EngineDiagnosis
	// GCResult says what GC did.
	GCResult = review.GCResult
	// WorkTree describes a work tree that has had runs.
	WorkTree = worktree.Info
)

// Doctor checks what runs depend on. The error says why no run can start with engineName, which is as in
// api.Request.Engine, if that is so.
func (c *Client) Doctor(ctx context.Context, engineName string, config api.EngineConfig) (*Diagnosis, error) {
	return c.runner.Doctor(ctx, engineName, config)
}

// FetchImage pulls or builds the image ref again, and returns its pinned name. Runs then use the cached image.
func (c *Client) FetchImage(ctx context.Context, ref string) (string, error) {
	return c.runner.RefreshImage(ctx, ref)
}

// ListImages returns the cached images, most recently used first.
func (c *Client) ListImages() ([]images.CachedImage, error) { return images.List(c.tree.GetImageDir()) }

// GC frees the files of discarded runs, and removes the runs that ended longer ago than retention. It never removes
// pending work. Besides this work tree, it covers those that no longer exist, where nobody could run it.
func (c *Client) GC(ctx context.Context, retention time.Duration) (*GCResult, error) {
	result := &GCResult{}
	cutoff := time.Now().Add(-retention)
	trees, err := worktree.List(c.tree.StateDir)
	errs := []error{err}
	for _, tree := range trees {
		if tree.Root != c.tree.Root && !tree.Store.IsOrphaned() {
			continue
		}
		// Recovery writes objects, so it comes before the collector locks the object store.
		other := newClient(c.options, c.engines, tree)
		err := other.Recover(ctx)
		if err == nil {
			err = other.reviewer.CollectGarbage(ctx, cutoff, result)
		}
		errs = append(errs, err)
	}
	errs = append(errs, c.reviewer.CollectSharedGarbage(ctx, trees, c.engines, cutoff, result))
	return result, errors.Join(errs...)
}

// ListWorkTrees returns every work tree in the state directory, sorted by path.
func (c *Client) ListWorkTrees() ([]WorkTree, error) {
	trees, err := worktree.List(c.tree.StateDir)
	return worktree.Describe(trees), err
}

// OpenWorkTree returns a client with c's options for the work tree whose WorkTree.ID is id.
func (c *Client) OpenWorkTree(id string) (*Client, error) {
	trees, err := worktree.List(c.tree.StateDir)
	if err != nil {
		return nil, err
	}
	tree := worktree.FindByID(trees, id)
	if tree == nil {
		return nil, api.NewInvalidArgumentError(fmt.Sprintf("%q is not the ID of a work tree", textutil.Truncate(id, 80)),
			"`cordon list --all` shows each run as TREE:RUN.")
	}
	return newClient(c.options, c.engines, tree), nil
}

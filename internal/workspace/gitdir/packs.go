package gitdir

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/cordon/cordon/internal/changeset"
	"github.com/cordon/cordon/internal/workspace/snapshot"
)

const (
	// The files in Request.ObjectsDir that store the packStack of the full and of the synthetic history.
	fullStackFile      = "full"
	syntheticStackFile = "made-up"

	// When a stack has maxLayerCount layers, all but the lowest retainedLayerCount are packed again as one.
	maxLayerCount      = 8
	retainedLayerCount = 2
	// baseLayerSkip ends the lowest layer far enough behind HEAD that a rebase rarely invalidates it.
	baseLayerSkip = "--skip=50"
)

// packStack stores the history as layers of packs, so that new commits cost one
// small pack, and a rewritten commit invalidates only its layer and those above.
type packStack struct {
	// CloneDigest changes when a shallow or partial clone gains objects of old commits.
	CloneDigest uint64      `json:"extent"`
	Layers      []packLayer `json:"layers"`
}

// packLayer has the objects that Tips reach and the lower layers lack.
type packLayer struct {
	Tips  []changeset.ID `json:"tips"`
	Packs []string       `json:"packs"`
	// Size is the total size of the pack files. It detects truncation by a power failure.
	Size int64 `json:"size"`
}

func (s *packStack) getTopTips() []changeset.ID {
	if len(s.Layers) == 0 {
		return nil
	}
	return s.Layers[len(s.Layers)-1].Tips
}

func (s *packStack) listPacks() (packs []string) {
	for _, layer := range s.Layers {
		packs = append(packs, layer.Packs...)
	}
	return packs
}

// ListReusablePacks returns the names of the packs in objectsDir on which the next snapshot builds.
func ListReusablePacks(objectsDir string) (packs []string) {
	for _, name := range []string{fullStackFile, syntheticStackFile} {
		stack := readCache[packStack](objectsDir + "/" + name)
		packs = append(packs, stack.listPacks()...)
	}
	return packs
}

// addPacks updates the stack, and adds its packs and a pack of the staged objects to the result.
func (b *builder) addPacks(ctx context.Context) error {
	state := &b.result.Git
	stackPath := b.request.ObjectsDir + "/" + fullStackFile
	if state.SyntheticReason != "" {
		stackPath = b.request.ObjectsDir + "/" + syntheticStackFile
	}
	stack := readCache[packStack](stackPath)
	if digest := b.computeCloneDigest(); stack.CloneDigest != digest {
		stack = packStack{CloneDigest: digest}
	}
	if err := b.updateStack(ctx, &stack); err != nil {
		return err
	}
	if err := writeCache(stackPath, stack); err != nil {
		return err
	}
	indexPacks, err := b.packExtraObjects(ctx, "--single-worktree", "--indexed-objects")
	if err != nil {
		return err
	}
	for _, name := range append(indexPacks, stack.listPacks()...) {
		b.addPack(name)
	}
	if state.SyntheticCommit == "" {
		return nil
	}
	// Merging needs the real HEAD, so its pack is retained but is not part of the snapshot.
	headPacks, err := b.packExtraObjects(ctx, "--no-walk", string(state.Base.Commit))
	state.Packs = append(state.Packs, headPacks...)
	return err
}

func (b *builder) computeCloneDigest() uint64 {
	promisorFiles, _ := fs.Glob(os.DirFS(b.paths.CommonDir), "objects/pack/*.promisor")
	return xxhash.Sum64(fmt.Append(nil, promisorFiles, string(b.shallow)))
}

// updateStack removes the truncated and obsolete layers, and adds those that the current tips need.
func (b *builder) updateStack(ctx context.Context, stack *packStack) error {
	tips := b.listTips()
	isTruncated := func(layer packLayer) bool { return b.measurePacks(layer.Packs) != layer.Size }
	if i := slices.IndexFunc(stack.Layers, isTruncated); i >= 0 {
		stack.Layers = stack.Layers[:i]
	}
	for len(stack.Layers) > 0 && !b.areAllReachable(ctx, stack.getTopTips(), tips) {
		stack.Layers = stack.Layers[:len(stack.Layers)-1]
	}
	if slices.Equal(stack.getTopTips(), tips) {
		return nil
	}
	if len(stack.Layers) >= maxLayerCount {
		stack.Layers = stack.Layers[:retainedLayerCount]
	}
	if len(stack.Layers) == 0 {
		if err := b.pushBaseLayer(ctx, stack); err != nil {
			return err
		}
	}
	return b.pushLayer(ctx, stack, tips)
}

// pushBaseLayer adds a layer for the old part of HEAD's history, if there is one.
func (b *builder) pushBaseLayer(ctx context.Context, stack *packStack) error {
	head := string(b.result.Git.Base.Commit)
	if head == "" || b.result.Git.SyntheticReason != "" {
		return nil
	}
	ancestor, err := b.host.OutputText(ctx, "rev-list", "--first-parent", baseLayerSkip, "-n1", head, "--")
	if err != nil || ancestor == "" {
		return err
	}
	return b.pushLayer(ctx, stack, []changeset.ID{changeset.ID(ancestor)})
}

// areAllReachable reports whether tips, which is sorted, reaches every object that previousTips reaches.
// If not, the packs contain an object that the user has since removed, which could be a secret.
func (b *builder) areAllReachable(ctx context.Context, previousTips, tips []changeset.ID) bool {
	movedTips := slices.DeleteFunc(slices.Clone(previousTips), func(id changeset.ID) bool {
		_, found := slices.BinarySearch(tips, id)
		return found
	})
	if len(movedTips) == 0 {
		return true
	}
	unreachable, err := b.staging.Output(ctx, FormatRange(movedTips, tips),
		"rev-list", "--objects", "--missing=allow-any", "-n1", "--stdin")
	return err == nil && len(unreachable) == 0
}

func (b *builder) pushLayer(ctx context.Context, stack *packStack, tips []changeset.ID) error {
	missingOption := "--missing=error"
	if b.config.isPartialClone() {
		missingOption = "--missing=allow-any"
	}
	packs, err := b.writePacks(ctx, FormatRange(tips, stack.getTopTips()), "--revs", missingOption)
	stack.Layers = append(stack.Layers, packLayer{Tips: tips, Packs: packs, Size: b.measurePacks(packs)})
	return err
}

// packExtraObjects packs the objects that revListArgs select and the tree of the initial HEAD lacks.
func (b *builder) packExtraObjects(ctx context.Context, revListArgs ...string) ([]string, error) {
	args := append([]string{"rev-list", "--objects", "--no-object-names", "--missing=allow-any"}, revListArgs...)
	if head := b.result.Git.InitialHead().Commit; head != "" {
		args = append(args, "^"+string(head)+"^{tree}")
	}
	ids, err := b.staging.Output(ctx, nil, append(args, "--")...)
	if err != nil || len(ids) == 0 {
		return nil, err
	}
	return b.writePacks(ctx, bytes.NewReader(ids))
}

// writePacks runs `git pack-objects` on input, and returns the names of the packs in the pool.
// It reuses the host's compressed data and deltas, and computes no new ones.
func (b *builder) writePacks(ctx context.Context, input io.Reader, options ...string) ([]string, error) {
	args := []string{
		"-c", "core.fsync=none", "-c", "pack.writeReverseIndex=false",
		"pack-objects", "--quiet", "--non-empty", "--delta-base-offset", "--window=0", "--compression=0",
	}
	output, err := b.staging.Output(ctx, input, slices.Concat(args, options, []string{b.request.TempDir + "/pack"})...)
	if err != nil {
		return nil, err
	}
	var packs []string
	for hash := range strings.FieldsSeq(string(output)) {
		name := "pack-" + hash
		for _, file := range listPackFiles(name) {
			source, destination := b.request.TempDir+"/"+file, b.getPackPath(file)
			if snapshot.Lstat(destination).Size == snapshot.Lstat(source).Size {
				continue // snapshots hard-link the existing copy
			}
			if err := os.Rename(source, destination); err != nil {
				return nil, fmt.Errorf("store git pack: %w", err)
			}
		}
		packs = append(packs, name)
	}
	return packs, nil
}

func listPackFiles(name string) []string { return []string{name + ".pack", name + ".idx"} }

func (b *builder) getPackPath(file string) string { return b.request.ObjectsDir + "/pack/" + file }

func (b *builder) measurePacks(packs []string) (size int64) {
	for _, name := range packs {
		for _, file := range listPackFiles(name) {
			size += snapshot.Lstat(b.getPackPath(file)).Size
		}
	}
	return size
}

func (b *builder) addPack(name string) {
	b.result.Git.Packs = append(b.result.Git.Packs, name)
	for _, file := range listPackFiles(name) {
		entry := snapshot.NewGeneratedFile(snapshot.PackDir+"/"+file, nil, 0)
		entry.Size = snapshot.Lstat(b.getPackPath(file)).Size
		b.addEntry(entry)
	}
	if b.config.isPartialClone() {
		b.addFile(snapshot.PackDir+"/"+name+".promisor", nil, generatedModTime)
	}
}

package collect

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/internal/workspace/snapshot"
)

func (c *collector) dropChange(ch *change, reason, fix string) {
	ch.isDropped = true
	c.reportLeftOut(ch.path, reason, fix)
}

// dropDenied drops the changes that the policy denies, and those to ignored files that it does not export.
func (c *collector) dropDenied(changes []*change) {
	for _, ch := range changes {
		if denial, isDenied := findDenial(c.request.Files, ch.path, ch.isSymlink()); isDenied {
			c.reportDenial(denial)
			c.dropChange(ch, denial.Why, denial.Fix)
		} else if _, isExported := c.request.Files.Export.Match(ch.path); ch.isIgnored && !isExported {
			ch.isDropped = true
			c.reportIgnored(ch.path)
		}
	}
}

// dropOversized enforces the size limits. It drops the largest files first.
func (c *collector) dropOversized(changes []*change) {
	var totalSize int64
	compareSizes := func(a, b *change) int { return cmp.Compare(a.getSize(), b.getSize()) }
	for _, ch := range slices.SortedStableFunc(slices.Values(changes), compareSizes) {
		if ch.getSize() <= maxFileSize && totalSize+ch.getSize() <= maxTotalSize {
			totalSize += ch.getSize()
			continue
		}
		c.dropChange(ch, fmt.Sprintf("it is too large: the limit is %d GiB for a file and %d GiB in total",
			maxFileSize>>30, maxTotalSize>>30), "")
	}
}

// dropObstructed drops each new file that has a file of the snapshot above or below
// it whose deletion is not in changes, for example because the policy denied that.
func (c *collector) dropObstructed(changes []*change) {
	isRemainingFile := func(entry snapshot.Entry) bool {
		i, found := slices.BinarySearchFunc(changes, entry.Path, func(ch *change, name string) int {
			return strings.Compare(ch.path, name)
		})
		return !entry.IsDir() && (!found || !changes[i].isDeletion())
	}
	for _, ch := range changes {
		if ch.original != nil {
			continue
		}
		isObstructed := slices.ContainsFunc(c.manifest.ListDescendants(ch.path), isRemainingFile)
		for dir := path.Dir(ch.path); dir != "." && !isObstructed; dir = path.Dir(dir) {
			ancestor := c.manifest.Find(dir)
			isObstructed = ancestor != nil && isRemainingFile(*ancestor)
		}
		if isObstructed {
			c.dropChange(ch, "it would replace a path whose deletion is left out", "")
		}
	}
}

// dropIfCaseInsensitive calls dropCaseCollisions if the host's file system ignores case.
func (c *collector) dropIfCaseInsensitive(changes []*change) {
	hasNewFile := slices.ContainsFunc(changes, func(ch *change) bool { return ch.original == nil })
	if hasNewFile && isCaseInsensitive(c.request.Root) {
		c.dropCaseCollisions(changes)
	}
}

// dropCaseCollisions drops each new file whose folded path is that of another file, or is denied.
func (c *collector) dropCaseCollisions(changes []*change) {
	isDeleted := map[string]bool{}
	for _, ch := range changes {
		isDeleted[ch.path] = ch.isDeletion()
	}
	index := caseFoldIndex{}
	for _, entry := range c.manifest.Entries {
		if !entry.IsDir() && !isDeleted[entry.Path] {
			index.insert(entry.Path)
		}
	}
	foldedRules := foldRules(c.request.Files)
	for _, ch := range changes {
		if ch.original != nil {
			continue
		}
		collision := index.insert(ch.path)
		if collision != "" {
			c.dropChange(ch, "this machine's file system does not distinguish it from "+textutil.EscapeLine(collision),
				"Use names that differ in more than case.")
		} else if denial, isDenied := findDenial(foldedRules, textutil.FoldPath(ch.path), ch.isSymlink()); isDenied {
			denial.Target = ch.path
			c.reportDenial(denial)
			c.dropChange(ch, denial.Why, denial.Fix)
		}
	}
}

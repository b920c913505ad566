package merge

import (
	"bytes"
	"context"
	"io"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/changeset"
	"github.com/cordon/cordon/internal/git"
)

// conversionAttributes are the attributes, other than those for line endings, that make `git add` convert content.
var conversionAttributes = []string{"filter", "ident", "working-tree-encoding"}

// cleanFilter converts work tree content to what `git add` would store. It uses the
// attributes and filter drivers of the checkout before the merge, never those of the run.
type cleanFilter struct {
	blobs      *changeset.Reader
	repo       git.Repo
	isFiltered map[changeset.Path]bool
}

// newCleanFilter returns a cleanFilter for files, in which a path counts as filtered if any of attributes is set.
func (s *session) newCleanFilter(
	ctx context.Context, files []changeset.File, attributes ...string,
) (*cleanFilter, error) {
	var paths strings.Builder
	for _, file := range files {
		paths.WriteString(string(file.Path) + "\x00")
	}
	args := append([]string{"check-attr", "-z", "--stdin"}, attributes...)
	output, err := s.host.repo.Output(ctx, strings.NewReader(paths.String()), args...)
	if err != nil {
		return nil, err
	}
	filter := &cleanFilter{blobs: s.merger.blobs, repo: s.host.repoWithStore, isFiltered: map[changeset.Path]bool{}}
	for record := range slices.Chunk(git.SplitNUL(output), 3) { // path, attribute, value
		if value := record[len(record)-1]; value != "unspecified" && value != "unset" {
			filter.isFiltered[changeset.Path(record[0])] = true
		}
	}
	return filter, nil
}

// cleanEntry returns entry with the blob that `git add` would store for it at path.
func (f *cleanFilter) cleanEntry(
	ctx context.Context, path changeset.Path, entry changeset.TreeEntry,
) (changeset.TreeEntry, error) {
	if !entry.IsRegular() {
		return entry, nil
	}
	hasCRLF, err := f.hasCRLF(entry)
	if err != nil || (!hasCRLF && !f.isFiltered[path]) {
		return entry, err
	}
	content, _, err := f.blobs.Open(entry.ID)
	if err != nil {
		return entry, err
	}
	output, err := f.repo.Output(ctx, content,
		"-c", "core.safecrlf=false", "hash-object", "-w", "--stdin", "--path="+string(path))
	entry.ID = changeset.ID(bytes.TrimSpace(output))
	return entry, err
}

func (f *cleanFilter) hasCRLF(entry changeset.TreeEntry) (bool, error) {
	if !entry.IsRegular() {
		return false, nil
	}
	reader, size, err := f.blobs.Open(entry.ID)
	if err != nil || size > changeset.LargeFileThreshold {
		return false, err
	}
	content, err := io.ReadAll(reader)
	return bytes.Contains(content, []byte("\r\n")), err
}

// cleanFile cleans file.Old and file.New. Like git, it preserves the line endings if committed already has CRLF.
func (f *cleanFilter) cleanFile(
	ctx context.Context, file changeset.File, committed changeset.TreeEntry,
) (_ changeset.File, err error) {
	if file.Old.ID == committed.ID && !f.isFiltered[file.Path] {
		hasCRLF, err := f.hasCRLF(file.Old)
		if err != nil || hasCRLF {
			return file, err
		}
	} else {
		file.Old, err = f.cleanEntry(ctx, file.Path, file.Old)
		if err != nil {
			return file, err
		}
	}
	file.New, err = f.cleanEntry(ctx, file.Path, file.New)
	return file, err
}

// applyFilterDrivers runs the checkout's filter drivers, which the sandbox lacks, on the New versions of files.
func (s *session) applyFilterDrivers(ctx context.Context, files []changeset.File) error {
	filter, err := s.newCleanFilter(ctx, files, "filter")
	if err != nil {
		return err
	}
	for i, file := range files {
		if !filter.isFiltered[file.Path] {
			continue
		}
		files[i].New, err = filter.cleanEntry(ctx, file.Path, file.New)
		if err != nil {
			return err
		}
	}
	return nil
}

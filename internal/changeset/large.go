package changeset

import (
	"bufio"
	"cmp"
	"compress/zlib"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
)

// LargeFileThreshold is the size in bytes above which a file is never loaded into memory. Such a file is treated as
// binary: its lines are neither shown nor merged.
const LargeFileThreshold = 32 << 20

// FindLargeBlobs returns the set of ids whose blobs are larger than LargeFileThreshold.
func (s *ObjectStore) FindLargeBlobs(ctx context.Context, ids ...ID) (map[ID]bool, error) {
	var uncheckedIDs strings.Builder
	for _, id := range ids {
		if id != "" && !s.isSmallLooseObject(id) {
			uncheckedIDs.WriteString(string(id) + "\n")
		}
	}
	if uncheckedIDs.Len() == 0 {
		return nil, nil
	}
	repo, err := s.Repo(ctx)
	if err != nil {
		return nil, err
	}
	output, err := repo.Output(ctx, strings.NewReader(uncheckedIDs.String()),
		"cat-file", "--buffer", "--batch-check=%(objectname) %(objectsize)")
	large := map[ID]bool{}
	for line := range strings.Lines(string(output)) {
		id, word, _ := strings.Cut(strings.TrimSpace(line), " ")
		size, _ := strconv.ParseInt(word, 10, 64) // 0 for a missing object
		if size > LargeFileThreshold {
			large[ID(id)] = true
		}
	}
	return large, err
}

// isSmallLooseObject reports whether id is a loose object of at most LargeFileThreshold bytes. It avoids starting git.
func (s *ObjectStore) isSmallLooseObject(id ID) bool {
	const maxDeflateRatio = 1032
	info, err := os.Stat(s.getLoosePath(id))
	if err != nil || info.Size() <= LargeFileThreshold/maxDeflateRatio {
		return err == nil
	}
	file, err := os.Open(s.getLoosePath(id))
	if err != nil {
		return false
	}
	defer file.Close()
	content, err := zlib.NewReader(file)
	if err != nil {
		return false
	}
	var size int64
	_, err = fmt.Fscanf(content, "blob %d", &size)
	return err == nil && size <= LargeFileThreshold
}

// partitionBySize returns in large the files whose patch would make git load a large blob. A pure rename or mode
// change loads nothing, and is returned in small.
func (s *ObjectStore) partitionBySize(ctx context.Context, files []File) (small, large []File, err error) {
	var ids []ID
	for _, f := range files {
		if f.Old.Mode != Gitlink && f.New.Mode != Gitlink {
			ids = append(ids, f.Old.ID, f.New.ID)
		}
	}
	isLarge, err := s.FindLargeBlobs(ctx, ids...)
	if len(isLarge) == 0 {
		return files, nil, err
	}
	netCopyCount := map[ID]int{}
	for _, f := range files {
		if !f.Old.Exists() {
			netCopyCount[f.New.ID]++
		} else if !f.New.Exists() {
			netCopyCount[f.Old.ID]--
		}
	}
	for _, f := range files {
		isRenamed := f.Old.Exists() != f.New.Exists() && netCopyCount[cmp.Or(f.Old.ID, f.New.ID)] == 0
		if (isLarge[f.Old.ID] || isLarge[f.New.ID]) && f.Old.ID != f.New.ID && !isRenamed {
			large = append(large, f)
		} else {
			small = append(small, f)
		}
	}
	return small, large, err
}

// writeLargePatches streams to w the patches that `git diff --binary` would build in memory.
func (s *ObjectStore) writeLargePatches(ctx context.Context, files []File, w io.Writer) error {
	blobs, err := s.NewReader(ctx)
	if err != nil {
		return err
	}
	defer blobs.Close()
	output := bufio.NewWriterSize(w, 64<<10)
	for _, f := range files {
		parts := []File{f}
		if f.Old.Exists() && f.New.Exists() && f.Old.IsRegular() != f.New.IsRegular() {
			parts = []File{{Path: f.Path, Old: f.Old}, {Path: f.Path, New: f.New}}
		}
		for _, part := range parts {
			writePatchHeader(output, part, s.format.ZeroID())
			if err := writeBinaryLiteral(output, blobs, part.New.ID); err != nil {
				return err
			}
		}
	}
	return output.Flush()
}

func writePatchHeader(output io.Writer, f File, zero ID) {
	fmt.Fprintf(output, "diff --git %s %s\n", quoteGitPath("a/"+f.Path), quoteGitPath("b/"+f.Path))
	mode := ""
	switch {
	case !f.Old.Exists():
		fmt.Fprintf(output, "new file mode %o\n", f.New.Mode)
	case !f.New.Exists():
		fmt.Fprintf(output, "deleted file mode %o\n", f.Old.Mode)
	case f.Old.Mode != f.New.Mode:
		fmt.Fprintf(output, "old mode %o\nnew mode %o\n", f.Old.Mode, f.New.Mode)
	default:
		mode = fmt.Sprintf(" %o", f.New.Mode)
	}
	fmt.Fprintf(output, "index %s..%s%s\n", cmp.Or(f.Old.ID, zero), cmp.Or(f.New.ID, zero), mode)
}

// quoteGitPath returns name in git's C-style quoting.
func quoteGitPath(name Path) string {
	quoted := []byte{'"'}
	for _, b := range []byte(name) {
		if b < ' ' || b > '~' || b == '"' || b == '\\' {
			quoted = fmt.Appendf(quoted, `\%03o`, b)
		} else {
			quoted = append(quoted, b)
		}
	}
	return string(quoted) + `"`
}

func writeBinaryLiteral(output *bufio.Writer, blobs *Reader, id ID) (err error) {
	var content io.Reader = strings.NewReader("")
	var size int64
	if id != "" {
		content, size, err = blobs.Open(id)
		if err != nil {
			return err
		}
	}
	fmt.Fprintf(output, "GIT binary patch\nliteral %d\n", size)
	lines := &base85Writer{out: output}
	deflated, _ := zlib.NewWriterLevel(lines, zlib.BestSpeed) // fails only on a bad level
	_, err = io.Copy(deflated, content)
	return errors.Join(err, deflated.Close(), lines.flushLine(), output.WriteByte('\n'))
}

// base85Writer encodes the lines of a git binary patch: a letter for the length, then up to 52 bytes in git's base 85
// alphabet.
type base85Writer struct {
	out    *bufio.Writer
	line   [52]byte
	length int
}

func (b *base85Writer) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		n := copy(b.line[b.length:], rest)
		rest, b.length = rest[n:], b.length+n
		if b.length == len(b.line) {
			if err := b.flushLine(); err != nil {
				return 0, err
			}
		}
	}
	return len(p), nil
}

func (b *base85Writer) flushLine() error {
	const digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~"
	if b.length == 0 {
		return nil
	}
	clear(b.line[b.length:])
	line := append(b.out.AvailableBuffer(), digits[9+b.length])
	for i := 0; i < b.length; i += 4 {
		n := binary.BigEndian.Uint32(b.line[i:])
		line = append(line,
			digits[n/(85*85*85*85)], digits[n/(85*85*85)%85], digits[n/(85*85)%85], digits[n/85%85], digits[n%85])
	}
	b.length = 0
	_, err := b.out.Write(append(line, '\n'))
	return err
}

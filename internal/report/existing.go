package report

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/cordon/cordon/sandbox/api"
)

const (
	jsonSuffix = "-result.json"
	// maxResultSize bounds the reading of a result file, which a repository can supply.
	maxResultSize = 256 << 20
)

// resultSuffixes follow "task-N" in the names of a run's result files. The JSON file is last.
var resultSuffixes = []string{".patch", "-result.md", "-result.html", jsonSuffix}

func formatName(id int, suffix string) string { return fmt.Sprintf("task-%d%s", id, suffix) }

// HasResultFiles reports whether any result file of run id exists in the directory that OpenResultDir would open.
func HasResultFiles(workTree, chosen string, id int) bool {
	directory := cmp.Or(chosen, filepath.Join(workTree, DefaultDir))
	return slices.ContainsFunc(resultSuffixes, func(suffix string) bool {
		info, err := os.Lstat(filepath.Join(directory, formatName(id, suffix)))
		return err == nil && info.Mode().IsRegular()
	})
}

// Header is the part of a result file that identifies its run.
type Header struct {
	ID       int       `json:"id"`
	Started  time.Time `json:"started"`
	Imported bool      `json:"imported"`
}

// ReadRecentHeaders returns the headers of at most limit results in workTree's DefaultDir, highest ID first.
func ReadRecentHeaders(workTree string, limit int) (headers []Header) {
	root, err := os.OpenRoot(filepath.Join(workTree, DefaultDir))
	if err != nil {
		return nil
	}
	defer root.Close()
	names, _ := fs.Glob(root.FS(), "task-*"+jsonSuffix)
	slices.SortFunc(names, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(b, a)) })
	for _, name := range names[:min(limit, len(names))] {
		if header, found := readHeader(root, name); found {
			headers = append(headers, header)
		}
	}
	return headers
}

func readHeader(root *os.Root, name string) (header Header, found bool) {
	if info, err := root.Lstat(name); err != nil || !info.Mode().IsRegular() {
		return header, false
	}
	file, err := root.Open(name)
	if err != nil {
		return header, false
	}
	defer file.Close()
	err = json.NewDecoder(io.LimitReader(file, maxResultSize)).Decode(&header)
	return header, err == nil && !header.Started.IsZero()
}

// renameForeignFiles keeps the result files of another run with result's ID, under names that include its start time.
// Two runs get one ID when work trees share a result directory and start them before either has ended.
func (f *ResultDir) renameForeignFiles(result *api.Result) error {
	other, found := readHeader(f.root, formatName(result.ID, jsonSuffix))
	if !found || other.Started.Equal(result.Started) {
		return nil
	}
	for _, suffix := range resultSuffixes {
		name := formatName(result.ID, suffix)
		err := f.root.Rename(name, other.Started.UTC().Format("20060102T150405.000000Z-")+name)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("keep the result file of another run: %w", err)
		}
	}
	return nil
}

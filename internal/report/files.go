package report

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/cordon/cordon/sandbox/api"
)

// DefaultDir is the default result directory, relative to the work tree.
const DefaultDir = ".cordon/results"

// ResultDir is an open directory for result files.
type ResultDir struct{ root *os.Root }

// OpenResultDir creates and opens customDir or, if that is empty, the git-ignored DefaultDir of workTree.
func OpenResultDir(workTree, customDir string) (*ResultDir, error) {
	var root *os.Root
	var err error
	if customDir == "" {
		root, err = openDefaultDir(workTree)
	} else {
		root, err = openCustomDir(customDir)
	}
	if err != nil {
		return nil, api.NewInvalidArgumentError("cannot write result files: "+err.Error(),
			"Name a writable directory with --result-dir.")
	}
	return &ResultDir{root: root}, nil
}

func openCustomDir(dir string) (*os.Root, error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, err
	}
	return os.OpenRoot(dir)
}

// openDefaultDir follows no symlink, because a repository can contain one at either level of DefaultDir. Unlike
// os.MkdirAll, it does not recreate a work tree that was moved.
func openDefaultDir(workTree string) (*os.Root, error) {
	dir := workTree
	for name := range strings.SplitSeq(DefaultDir, "/") {
		dir = filepath.Join(dir, name)
		if err := ensureDirectory(dir); err != nil {
			return nil, err
		}
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	if _, err := root.Lstat(".gitignore"); err == nil {
		return root, nil
	}
	if err := root.WriteFile(".gitignore", []byte("*\n"), 0o666); err != nil {
		return nil, errors.Join(err, root.Close())
	}
	return root, nil
}

// ensureDirectory creates dir if it is missing, and fails if it is a file or a symlink.
func ensureDirectory(dir string) error {
	if err := os.Mkdir(dir, 0o777); !errors.Is(err, fs.ErrExist) {
		return err
	}
	info, err := os.Lstat(dir)
	if err != nil {
		return err
	}
	if !info.IsDir() {
		return fmt.Errorf("%s is a file or a symlink, expected a directory", dir)
	}
	return nil
}

// Close closes the directory.
func (f *ResultDir) Close() error { return f.root.Close() }

// MarkdownName returns the name of the Markdown result file of run id.
func MarkdownName(id int) string { return formatName(id, "-result.md") }

// Write writes the patch, Markdown and JSON files of result. The file at patchPath is missing if the run changed
// nothing.
func (f *ResultDir) Write(result *api.Result, patchPath string) error {
	if err := f.renameForeignFiles(result); err != nil {
		return err
	}
	if err := f.copyPatch(formatName(result.ID, ".patch"), patchPath); err != nil {
		return err
	}
	diff, err := ReadExcerpt(patchPath, MaxMarkdownDiffBytes)
	if err != nil {
		return err
	}
	if err := f.writeAtomic(MarkdownName(result.ID), strings.NewReader(RenderMarkdown(result, diff))); err != nil {
		return err
	}
	// The JSON file is written last, so that a program that waits for it finds all three.
	var encoded bytes.Buffer
	if err := WriteJSON(&encoded, result); err != nil {
		return fmt.Errorf("encode the result: %w", err)
	}
	return f.writeAtomic(formatName(result.ID, jsonSuffix), &encoded)
}

// copyPatch writes an empty file if patchPath does not exist.
func (f *ResultDir) copyPatch(name, patchPath string) error {
	patch, err := os.Open(patchPath)
	if errors.Is(err, fs.ErrNotExist) {
		return f.writeAtomic(name, strings.NewReader(""))
	}
	if err != nil {
		return err
	}
	defer patch.Close()
	return f.writeAtomic(name, patch)
}

// WriteHTML writes html as the HTML result file of run id, and returns its path.
func (f *ResultDir) WriteHTML(id int, html string) (string, error) {
	name := formatName(id, "-result.html")
	return filepath.Join(f.root.Name(), name), f.writeAtomic(name, strings.NewReader(html))
}

// writeAtomic replaces the file name by renaming a temporary file, so it never writes through a symlink.
func (f *ResultDir) writeAtomic(name string, content io.Reader) error {
	tempName := "." + name + ".tmp"
	_ = f.root.Remove(tempName)
	file, err := f.root.OpenFile(tempName, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, copyErr := io.Copy(file, content)
	if err := errors.Join(copyErr, file.Close()); err != nil {
		return errors.Join(err, f.root.Remove(tempName))
	}
	return f.root.Rename(tempName, name)
}

// WriteJSON writes value in the format of every --json report: indented, and without HTML escaping.
func WriteJSON[Value any](w io.Writer, value Value) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

// Package yamlconf reads, decodes and edits the YAML files in which users write policy, settings, agents and tasks.
//
// Every value keeps its source location, and errors are of type *srcloc.Error. A file that exists but cannot be read
// is an error, never an empty file.
package yamlconf

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/cordon/cordon/internal/srcloc"
)

// RepoDir is the directory of a repository's configuration files, relative to the work tree root.
const RepoDir = ".cordon"

// The base names of the configuration files, without the extension.
const (
	PolicyFileName = "policy"
	ConfigFileName = "config"
)

// File is the content of a configuration file.
type File struct {
	// Name is the path that messages show.
	Name string
	Data []byte
}

// Read reads the file at path, which must exist.
func Read(path string) (*File, error) { return readFile(path, os.OpenFile) }

// Find reads NAME.yml or NAME.yaml in dir. It returns nil if neither exists.
func Find(dir, name string) (*File, error) {
	path, err := findPath("", filepath.Join(dir, name))
	if path == "" {
		return nil, err
	}
	return Read(path)
}

// FindInRepo is Find for RepoDir in the work tree at root. It rejects a symlink that leaves the work tree, through
// which a repository could have any host file quoted in an error message.
func FindInRepo(root, name string) (*File, error) {
	if root == "" {
		return nil, nil
	}
	path, err := findPath(root, filepath.Join(RepoDir, name))
	if path == "" {
		return nil, err
	}
	workTree, err := os.OpenRoot(root)
	if err != nil {
		return nil, newReadError(path, err)
	}
	defer workTree.Close()
	return readFile(path, workTree.OpenFile)
}

// findPath returns whichever of stem.yml and stem.yaml exists under root, or "". It fails if both do.
func findPath(root, stem string) (string, error) {
	found := ""
	for _, path := range []string{stem + ".yml", stem + ".yaml"} {
		_, err := os.Lstat(filepath.Join(root, path))
		switch {
		case errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR):
		case err != nil:
			return "", newReadError(path, err)
		case found != "":
			return "", srcloc.Source{File: path}.NewError("there is also "+found, "Keep one of the two.")
		default:
			found = path
		}
	}
	return found, nil
}

func readFile(path string, openFile func(string, int, fs.FileMode) (*os.File, error)) (*File, error) {
	// Without O_NONBLOCK, opening a FIFO blocks until it has a writer.
	file, err := openFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, newReadError(path, err)
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, newReadError(path, err)
	}
	if !info.Mode().IsRegular() {
		return nil, newReadError(path, errors.New("it is not a regular file"))
	}
	// One byte over the limit is enough for Parse to reject the file.
	data, err := io.ReadAll(io.LimitReader(file, MaxFileSize+1))
	if err != nil {
		return nil, newReadError(path, err)
	}
	return &File{Name: path, Data: data}, nil
}

func newReadError(path string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return srcloc.Source{File: path}.NewError("cannot read it: "+err.Error(),
		"Check that the path names a regular file that you have permission to read.")
}

// DecodeText converts file content to UTF-8 with LF line endings and no byte order mark.
func DecodeText(data []byte) string {
	// The decoder substitutes U+FFFD for invalid input, so it never fails.
	decoded, _, _ := transform.Bytes(textunicode.BOMOverride(textunicode.UTF8.NewDecoder()), data)
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(decoded))
}

package images

import (
	"archive/tar"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/cordon/cordon/sandbox/api"
)

// maxTextSize bounds a Dockerfile, a .dockerignore and a devcontainer.json.
const maxTextSize = 4 << 20

// statRegularFile rejects other file types, since opening a FIFO would block. description is for error messages.
func statRegularFile(path, description string) (os.FileInfo, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, api.NewMissingDependencyError(fmt.Sprintf("cannot read the %s: %v", description, err),
			"Check the path in --image or the `image` setting. A relative one starts at the root of the workspace.")
	}
	if !info.Mode().IsRegular() {
		return nil, api.NewInvalidArgumentError(
			fmt.Sprintf("the %s %s is not a file", description, path), "Name the file itself.")
	}
	return info, nil
}

// readTextFile returns a hand-written file as UTF-8, without a byte order mark and with LF line endings.
func readTextFile(path, description string) (string, error) {
	info, err := statRegularFile(path, description)
	if err != nil {
		return "", err
	}
	if info.Size() > maxTextSize {
		return "", api.NewInvalidArgumentError(
			fmt.Sprintf("the %s %s is over 4 MB", description, path), "Check that it is the right file.")
	}
	newReadError := func(err error) error {
		return api.NewInvalidArgumentError(
			fmt.Sprintf("cannot read the %s: %v", description, err), "Make it a UTF-8 file that you can read.")
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return "", newReadError(err)
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return "", newReadError(err)
	}
	return strings.ReplaceAll(string(data), "\r\n", "\n"), nil
}

// archiveFile adds the file at path to archive as name.
func archiveFile(archive *tar.Writer, name, path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if err := archive.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: info.Size()}); err != nil {
		return fmt.Errorf("archive %s: %w", name, err)
	}
	return copyFile(archive, path)
}

// archiveBytes adds data to archive as the file name.
func archiveBytes(archive *tar.Writer, name string, data []byte) error {
	if err := archive.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(data))}); err != nil {
		return fmt.Errorf("archive %s: %w", name, err)
	}
	_, err := archive.Write(data)
	return err
}

func copyFile(w io.Writer, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := io.Copy(w, file); err != nil {
		return fmt.Errorf("copy %s: %w", path, err)
	}
	return nil
}

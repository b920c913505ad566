package agent

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/policy"
)

// Limits on the total of Definition.CopiedPaths.
const (
	maxCopiedBytes = 64 << 20
	maxCopiedFiles = 10_000
	maxCopiedDepth = 24
)

var errCopyLimitExceeded = errors.New("it exceeds the limit of 64 MiB, 10,000 files or 24 directory levels")

// homeFile is a file in the sandbox's home directory. Its content is that of hostPath, if set, followed by data.
type homeFile struct {
	hostPath     string
	data         []byte
	isExecutable bool
}

// homeFiles is the initial content of the sandbox's home directory, keyed by relative path.
type homeFiles map[string]homeFile

// OpenHomeArchive returns a tar archive of the agent's home directory, and notes on the user's files that it omits.
// conversation is the state to restore, or nil.
func (a *Agent) OpenHomeArchive(conversation *Conversation) (archive io.ReadCloser, notes []string) {
	files, notes := a.definition.collectUserFiles()
	if a.definition.InstructionsFile != "" {
		name := string(a.definition.InstructionsFile)
		files[name] = homeFile{hostPath: files[name].hostPath, data: []byte("\n\n" + sandboxInstructions)}
	}
	for _, file := range a.renderFiles() {
		if !path.IsAbs(file.Path) {
			files[file.Path] = homeFile{data: file.Data}
		}
	}
	for _, script := range a.installation.Scripts {
		files[script.Path] = homeFile{data: script.Data, isExecutable: true}
	}
	for _, file := range a.userArgs.inputFiles {
		files[file.getPathInHome()] = homeFile{data: []byte(a.userArgs.expandSecretReferences(file.content, a.env))}
	}
	maps.Copy(files, a.findRequestedTranscripts())
	if conversation != nil {
		maps.Copy(files, conversation.listFiles())
	}
	reader, writer := io.Pipe()
	go func() { _ = writer.CloseWithError(files.writeTar(writer)) }()
	return reader, notes
}

// collectUserFiles returns the host's files under CopiedPaths, and a note for each omission.
func (d *Definition) collectUserFiles() (files homeFiles, notes []string) {
	files = homeFiles{}
	quota := copyQuota{remainingBytes: maxCopiedBytes, remainingFiles: maxCopiedFiles}
	for _, name := range d.CopiedPaths {
		tree := homeFiles{}
		quotaBefore := quota
		if err := tree.addHostTree(string(name), d.resolveHostPath(name), &quota); err != nil {
			notes = append(notes, fmt.Sprintf("%s ran without ~/%s: %v.", d.Name, name, err))
			quota = quotaBefore
			continue
		}
		withheld := tree.removeSecretFiles()
		if len(withheld) > 0 {
			notes = append(notes, fmt.Sprintf("%s ran without ~/%s: such file names usually hold credentials.",
				d.Name, textutil.Truncate(strings.Join(withheld, ", ~/"), 300)))
		}
		maps.Copy(files, tree)
	}
	return files, notes
}

type copyQuota struct {
	remainingBytes int64
	remainingFiles int
}

// consume deducts one file of size bytes, and reports whether the quota allowed it.
func (q *copyQuota) consume(size int64) bool {
	if size < 0 || size > q.remainingBytes || q.remainingFiles == 0 {
		return false
	}
	q.remainingBytes -= size
	q.remainingFiles--
	return true
}

// addHostTree adds the file or directory at hostPath as name. It follows symlinks, because users commonly link these
// files from a dotfiles repository.
func (h homeFiles) addHostTree(name, hostPath string, quota *copyQuota) error {
	info, err := os.Stat(hostPath)
	if errors.Is(err, fs.ErrNotExist) || path.Base(name) == ".git" {
		return nil
	}
	if err != nil {
		return err
	}
	if policy.IsSecretFileName(name) {
		h[name] = homeFile{} // unread, and listed only for removeSecretFiles to report
		return nil
	}
	if !quota.consume(info.Size()) || strings.Count(name, "/") > maxCopiedDepth {
		return errCopyLimitExceeded
	}
	if !info.IsDir() && !info.Mode().IsRegular() {
		return nil
	}
	file, err := os.Open(hostPath) // for a regular file, this detects a missing read permission early
	if err != nil {
		return err
	}
	defer file.Close()
	if !info.IsDir() {
		h[name] = homeFile{hostPath: hostPath, isExecutable: info.Mode()&0o100 != 0}
		return nil
	}
	children, err := file.Readdirnames(0)
	if err != nil {
		return err
	}
	for _, child := range children {
		if err := h.addHostTree(name+"/"+child, hostPath+"/"+child, quota); err != nil {
			return err
		}
	}
	return nil
}

// removeSecretFiles deletes the entries with a well-known secret file name, and returns their paths, sorted.
func (h homeFiles) removeSecretFiles() (removed []string) {
	for _, name := range slices.Sorted(maps.Keys(h)) {
		if policy.IsSecretFileName(name) {
			delete(h, name)
			removed = append(removed, name)
		}
	}
	return removed
}

func (h homeFiles) writeTar(w io.Writer) error {
	archive := tar.NewWriter(w)
	for _, name := range slices.Sorted(maps.Keys(h)) {
		if err := h[name].writeTarEntry(archive, name); err != nil {
			return fmt.Errorf("archive ~/%s: %w", name, err)
		}
	}
	return archive.Close()
}

func (f homeFile) writeTarEntry(archive *tar.Writer, name string) error {
	header := &tar.Header{Name: name, Mode: 0o600, Size: int64(len(f.data)), ModTime: time.Now()}
	if f.isExecutable {
		header.Mode = 0o700
	}
	var content io.Reader = bytes.NewReader(f.data)
	if f.hostPath != "" {
		file, err := os.Open(f.hostPath)
		if err != nil {
			return err
		}
		defer file.Close()
		info, err := file.Stat()
		if err != nil {
			return err
		}
		header.Size += info.Size()
		header.ModTime = info.ModTime() // agents find their latest conversation by mtime
		content = io.MultiReader(io.LimitReader(file, info.Size()), content)
	}
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	_, err := io.Copy(archive, content)
	return err
}

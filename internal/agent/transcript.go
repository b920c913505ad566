package agent

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/cordon/cordon/internal/fsutil"
)

const (
	// uuidLength is the length of the session IDs by which callers name a transcript.
	uuidLength         = 36
	maxSessionIDLength = 128
)

func (d *Definition) renderTranscriptPattern(workingDir string) string {
	return d.Shim.TranscriptPattern.renderText(templateValues{"dir_slug": slugify(workingDir)})
}

// findRequestedTranscripts returns the host's transcripts that a shim's arguments resume. The user's other
// conversations stay outside the sandbox.
func (a *Agent) findRequestedTranscripts() homeFiles {
	pattern := a.definition.renderTranscriptPattern(a.options.Dir)
	if !a.options.Request.Passthrough || pattern == "" {
		return nil
	}
	var sessionIDs []string
	resumesLatest := false
	for _, arg := range a.options.Args {
		value := arg[strings.LastIndex(arg, "=")+1:]
		if len(value) == uuidLength && isValidSessionID(value) {
			sessionIDs = append(sessionIDs, value)
		}
		resumesLatest = resumesLatest || slices.Contains(a.definition.Shim.ResumeLatestFlags, arg)
	}
	if len(sessionIDs) == 0 && !resumesLatest {
		return nil
	}
	baseDir, glob := doublestar.SplitPattern(pattern)
	hostDir := a.definition.resolveHostPath(HomePath(baseDir))
	files := homeFiles{}
	addFile := func(name string) { files[path.Join(baseDir, name)] = homeFile{hostPath: filepath.Join(hostDir, name)} }
	var latestName string
	var latestTime time.Time
	_ = doublestar.GlobWalk(os.DirFS(hostDir), glob, func(name string, entry fs.DirEntry) error {
		if slices.ContainsFunc(sessionIDs, func(id string) bool { return strings.Contains(entry.Name(), id) }) {
			addFile(name)
		}
		if info, err := entry.Info(); err == nil && info.ModTime().After(latestTime) {
			latestName, latestTime = name, info.ModTime()
		}
		return nil
	}, doublestar.WithFilesOnly())
	if resumesLatest && latestName != "" {
		addFile(latestName)
	}
	return files
}

// ExportTranscripts copies the transcripts in conversation, which may be nil, to the paths at which the agent would
// have written them on the host. It only creates or appends, so a sandbox cannot rewrite a user's conversation.
func (a *Agent) ExportTranscripts(conversation *Conversation, workingDir string) error {
	pattern := a.definition.renderTranscriptPattern(workingDir)
	if conversation == nil || pattern == "" {
		return nil
	}
	var errs []error
	for name, file := range conversation.listFiles() {
		if doublestar.MatchUnvalidated(pattern, name) {
			errs = append(errs, appendTranscript(a.definition.resolveHostPath(HomePath(name)), file.hostPath))
		}
	}
	return errors.Join(errs...)
}

// appendTranscript replaces targetPath with sourcePath, provided that the target is missing or a prefix of the source.
func appendTranscript(targetPath, sourcePath string) error {
	updated, err := os.ReadFile(sourcePath)
	if err != nil {
		return err
	}
	existing, err := os.ReadFile(targetPath)
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return err
	case !bytes.HasPrefix(updated, existing):
		return fmt.Errorf("%s is not a prefix of the sandbox's copy, so it was not changed", targetPath)
	case len(updated) == len(existing):
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(targetPath), 0o700); err != nil {
		return err
	}
	return fsutil.WriteFileAtomic(targetPath, updated)
}

// isValidSessionID accepts only ASCII letters, digits, "_" and a non-leading "-", so that an ID that a sandbox
// printed cannot act as a flag or a path.
func isValidSessionID(id string) bool {
	return id != "" && len(id) <= maxSessionIDLength && id[0] != '-' && slugify(id) == strings.ReplaceAll(id, "_", "-")
}

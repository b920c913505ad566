package agent

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/fsutil"
	"github.com/cordon/cordon/internal/layer"
	"github.com/cordon/cordon/sandbox/api"
)

// ConversationDir is the subdirectory of a run's directory that contains the agent's state files.
const ConversationDir = "conversation"

const (
	sessionStateFile     = "conversation.json"
	maxConversationBytes = 512 << 20
	maxConversationFiles = 20_000
)

// Conversation is the agent's state as a run saved it. A sandbox wrote its files, so Cordon only copies them: into
// another sandbox, or to the host as transcripts.
type Conversation struct {
	SessionState
	dir string
}

// SessionState is Cordon's metadata for a conversation.
type SessionState struct {
	// ID is the agent's session ID, or "" if it reported none.
	ID string `json:"session,omitempty"`
	// TotalUsage includes the runs that this run continues.
	TotalUsage api.Usage `json:"spent"`
}

// Save writes the state to runDir.
func (s SessionState) Save(runDir string) error {
	data, err := json.Marshal(s)
	if err != nil {
		return fmt.Errorf("encode session state: %w", err)
	}
	return fsutil.WriteFileAtomic(filepath.Join(runDir, sessionStateFile), data)
}

// OpenConversation returns the conversation in runDir, or nil if the agent wrote no state files.
func OpenConversation(runDir string) *Conversation {
	conversation := &Conversation{dir: filepath.Join(runDir, ConversationDir)}
	if _, err := os.Stat(conversation.dir); err != nil {
		return nil
	}
	// Without a session ID, the agent resumes its latest conversation.
	if data, err := os.ReadFile(filepath.Join(runDir, sessionStateFile)); err == nil {
		_ = json.Unmarshal(data, &conversation.SessionState)
	}
	return conversation
}

func (c *Conversation) listFiles() homeFiles {
	files := homeFiles{}
	_ = fs.WalkDir(os.DirFS(c.dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			files[name] = homeFile{hostPath: filepath.Join(c.dir, name)}
		}
		return nil
	})
	return files
}

// SaveConversation copies the files that match StatePaths from sandboxHome to runDir, replacing those of an earlier
// attempt. The earlier files remain if the copy fails or no file matches.
func (d *Definition) SaveConversation(ctx context.Context, sandboxHome layer.Reader, runDir string) error {
	if len(d.StatePaths) == 0 {
		return nil
	}
	targetDir := filepath.Join(runDir, ConversationDir)
	stagingDir := targetDir + ".new"
	defer os.RemoveAll(stagingDir)
	quota := copyQuota{remainingBytes: maxConversationBytes, remainingFiles: maxConversationFiles}
	err := sandboxHome.Walk(ctx, func(entry layer.Entry) error {
		isState := slices.ContainsFunc(d.StatePaths, func(pattern HomePath) bool { return pattern.matches(entry.Path) })
		if isDirectory(entry) && !isState && !d.MayContainState(entry.Path) {
			return fs.SkipDir
		}
		if entry.Kind != layer.File || !isState || !filepath.IsLocal(entry.Path) {
			return nil
		}
		if !quota.consume(entry.Size) {
			return fmt.Errorf("it exceeds %d MiB or %d files", maxConversationBytes>>20, maxConversationFiles)
		}
		return copyStateFile(ctx, sandboxHome, entry, filepath.Join(stagingDir, entry.Path))
	})
	if err != nil || quota.remainingFiles == maxConversationFiles {
		return err
	}
	if err := os.RemoveAll(targetDir); err != nil {
		return err
	}
	return os.Rename(stagingDir, targetDir)
}

// MayContainState reports whether dir, which is relative to the home directory, can contain a file that matches
// StatePaths.
func (d *Definition) MayContainState(dir string) bool {
	return slices.ContainsFunc(d.StatePaths, func(pattern HomePath) bool {
		components := strings.Split(string(pattern), "/")
		depth := min(len(components), strings.Count(dir, "/")+1)
		return HomePath(strings.Join(components[:depth], "/")).matches(dir)
	})
}

func copyStateFile(ctx context.Context, sandboxHome layer.Reader, entry layer.Entry, targetPath string) error {
	if err := os.MkdirAll(filepath.Dir(targetPath), 0o700); err != nil {
		return err
	}
	if err := copyLayerFile(ctx, sandboxHome, entry, targetPath, 0o600); err != nil {
		return fmt.Errorf("copy ~/%s: %w", entry.Path, err)
	}
	return os.Chtimes(targetPath, entry.ModTime, entry.ModTime)
}

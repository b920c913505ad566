package merge

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/cordon/cordon/internal/changeset"
	"github.com/cordon/cordon/internal/fsutil"
)

// File names in the journal directory.
const (
	journalName  = "journal.json"
	oldIndexName = "index.old"
	newIndexName = "index.new"
)

// journal lists the modifications that a merge is about to make. It is a stored format. Progress is
// derived from the files in stagingDir, so the journal is not rewritten between steps.
type journal struct {
	Steps []fileStep `json:"Steps"`
	// Directories lists the directories to create, parents first.
	Directories   []changeset.Path  `json:"Folders"`
	ReplacesIndex bool              `json:"Index"`
	History       changeset.Changes `json:"History"`
}

// fileStep moves whatever exists at Path to a backup path and, unless NewFile is nil, installs a new file there.
type fileStep struct {
	Path    changeset.Path `json:"Path"`
	NewFile *statInfo      `json:"Writes"`
}

// statInfo is the stat data that detects a modification of a file. A rename preserves it.
type statInfo struct {
	Size         int64       `json:"Size"`
	ModTimeNanos int64       `json:"Modified"`
	Mode         fs.FileMode `json:"Mode"`
}

func newStatInfo(info fs.FileInfo) statInfo {
	return statInfo{Size: info.Size(), ModTimeNanos: info.ModTime().UnixNano(), Mode: info.Mode()}
}

// getJournalDir returns the directory that exists from before a merge takes index.lock until its cleanup ends.
func getJournalDir(stateDir string) string { return filepath.Join(stateDir, "merging") }

// hasJournalDir reports whether a merge is in progress or was interrupted.
func hasJournalDir(stateDir string) bool {
	_, err := os.Lstat(getJournalDir(stateDir))
	return err == nil
}

func writeJournal(journalDir string, j *journal) error {
	data, err := json.Marshal(j)
	if err != nil {
		return fmt.Errorf("encode merge journal: %w", err)
	}
	if err := fsutil.WriteFileSync(filepath.Join(journalDir, journalName), data); err != nil {
		return fmt.Errorf("write merge journal: %w", err)
	}
	return nil
}

// readJournal returns nil if journalDir contains no journal.
func readJournal(journalDir string) (*journal, error) {
	data, err := os.ReadFile(filepath.Join(journalDir, journalName))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("read merge journal: %w", err)
	}
	var j journal
	if err := json.Unmarshal(data, &j); err != nil {
		return nil, fmt.Errorf("decode merge journal: %w", err)
	}
	return &j, nil
}

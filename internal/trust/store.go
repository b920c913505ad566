package trust

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/fsutil"
)

// Store records the trusted files of the work tree at Root, in StateDir.
type Store struct {
	StateDir, Root string
}

// Review is a Request with its trust status.
type Review struct {
	Request
	Trusted bool `json:"trusted"`
	// PinnedFiles are the files that trust covers in addition to Request.File.
	PinnedFiles []string `json:"pinned,omitempty"`
	// ChangedFiles are the files that differ from when the request was last accepted.
	ChangedFiles []string `json:"changed,omitempty"`

	fingerprints fingerprints
}

// Review compares request with the accepted state. A linked work tree inherits the trust of its main work tree for
// identical content.
func (s Store) Review(request Request) Review {
	current := request.computeFingerprints(s.Root)
	accepted := s.loadRecord(s.Root)[request.File]
	review := Review{Request: request, fingerprints: current, Trusted: maps.Equal(current, accepted)}
	if !review.Trusted {
		mainRoot := findMainWorkTree(s.Root)
		review.Trusted = mainRoot != "" && maps.Equal(current, s.loadRecord(mainRoot)[request.File])
	}
	for _, file := range slices.Sorted(maps.Keys(current)) {
		if file != request.File {
			review.PinnedFiles = append(review.PinnedFiles, file)
		}
		if accepted != nil && !review.Trusted && accepted[file] != current[file] {
			review.ChangedFiles = append(review.ChangedFiles, file)
		}
	}
	return review
}

// Accept trusts the files of reviews with the content that they had when they were reviewed.
func (s Store) Accept(reviews []Review) error {
	record := s.loadRecord(s.Root)
	for _, review := range reviews {
		record[review.File] = review.fingerprints
	}
	data, err := json.Marshal(record)
	if err != nil {
		return fmt.Errorf("encode the trust record: %w", err)
	}
	recordPath := s.getRecordPath(s.Root)
	if err := os.MkdirAll(filepath.Dir(recordPath), 0o700); err != nil {
		return fmt.Errorf("create the trust directory: %w", err)
	}
	if err := fsutil.WriteFileAtomic(recordPath, data); err != nil {
		return fmt.Errorf("write the trust record: %w", err)
	}
	return nil
}

// Revoke removes all trust in the repository: that of its main work tree and of each linked one.
func (s Store) Revoke() error {
	for _, root := range listWorkTrees(s.Root) {
		if _, err := os.Lstat(s.getRecordPath(root)); errors.Is(err, fs.ErrNotExist) {
			continue
		}
		// The empty record remains for HasHistory.
		if err := fsutil.WriteFileAtomic(s.getRecordPath(root), []byte("{}")); err != nil {
			return fmt.Errorf("revoke trust in %s: %w", root, err)
		}
	}
	return nil
}

// HasHistory reports whether a file whose path starts with prefix has been trusted, or trust has been revoked.
func (s Store) HasHistory(prefix string) bool {
	hasPrefix := func(file string) bool { return strings.HasPrefix(file, prefix) }
	return slices.ContainsFunc(listWorkTrees(s.Root), func(root string) bool {
		if _, err := os.Lstat(s.getRecordPath(root)); err != nil {
			return false
		}
		files := slices.Collect(maps.Keys(s.loadRecord(root)))
		return len(files) == 0 || slices.ContainsFunc(files, hasPrefix)
	})
}

func (s Store) getRecordPath(root string) string {
	return filepath.Join(s.StateDir, "trust", fmt.Sprintf("%x.json", sha256.Sum256([]byte(root))))
}

// loadRecord returns the accepted fingerprints by Request.File. An unreadable record trusts nothing.
func (s Store) loadRecord(root string) map[string]fingerprints {
	data, err := os.ReadFile(s.getRecordPath(root))
	if err != nil {
		return map[string]fingerprints{}
	}
	var record map[string]fingerprints
	if err := json.Unmarshal(data, &record); err != nil || record == nil {
		return map[string]fingerprints{}
	}
	return record
}

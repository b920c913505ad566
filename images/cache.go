package images

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/fsutil"
)

// cache is the directory of the image cache. Every entry is created by a rename, and a record only after the blobs
// that it refers to, so readers need no lock.
type cache string

// The subdirectories of a cache.
const (
	recordsDir        = "records" // a record for each name and platform
	blobsDir          = "blobs"   // configs and uncompressed layers, by verified digest
	rootFSDir         = "roots"   // unpacked images, by config digest
	contextDigestsDir = "stamps"  // digests of build contexts
	tempDir           = "tmp"     // incomplete entries, and locks
)

// record is the image that a name resolved to when it was fetched.
type record struct {
	Name     string   `json:"name"`
	Pinned   string   `json:"pinned"`
	Source   Source   `json:"source"`
	Platform string   `json:"platform"`
	Env      []string `json:"env"`
	// DaemonID is set for an image that was copied from a daemon or built by one.
	DaemonID string `json:"daemon_id,omitempty"`
	// Config and Layers are blob digests. Config is empty if no blobs were fetched.
	Config  string    `json:"config,omitempty"`
	Layers  []string  `json:"layers,omitempty"`
	Size    int64     `json:"size"`
	Fetched time.Time `json:"fetched"`
}

// Source is the origin of a cached image.
type Source string

// The origins of a cached image.
const (
	SourceRegistry Source = "registry"
	SourceDaemon   Source = "daemon"
	SourceArchive  Source = "archive"
	SourceBuild    Source = "build"
)

func (r *record) hasBlobs() bool { return r.Config != "" }

// setOrigin names the image ref, pinned to digest. A digest in ref is replaced.
func (r *record) setOrigin(source Source, ref, digest string) {
	unpinned, _, _ := strings.Cut(ref, "@sha256:")
	r.Source = source
	r.Name = ref
	r.Pinned = unpinned + "@" + digest
}

func (c cache) getPath(dir, name string) string { return filepath.Join(string(c), dir, name) }

// useRecord returns the record for key, or nil, and updates its time of last use, which protects it from GC.
func (c cache) useRecord(key string) *record {
	path := c.getPath(recordsDir, key)
	now := time.Now()
	if err := os.Chtimes(path, now, now); errors.Is(err, os.ErrNotExist) {
		return nil
	}
	return readRecord(path)
}

// readRecord returns nil for a file that is absent or corrupt, since either causes a new fetch.
func readRecord(path string) *record {
	var stored record
	data, _ := os.ReadFile(path)
	if err := json.Unmarshal(data, &stored); err != nil {
		return nil
	}
	return &stored
}

func (c cache) writeRecord(key string, image *record) error {
	data, err := json.Marshal(image)
	if err != nil {
		return fmt.Errorf("encode the record of %s: %w", image.Name, err)
	}
	return fsutil.WriteFileAtomic(c.getPath(recordsDir, key), data)
}

// lockKey excludes GC and other writers of key. It creates the cache if necessary.
func (c cache) lockKey(ctx context.Context, key string) (unlock func(), err error) {
	for _, dir := range []string{recordsDir, blobsDir, rootFSDir, contextDigestsDir, tempDir} {
		if err := os.MkdirAll(c.getPath(dir, ""), 0o700); err != nil {
			return nil, fmt.Errorf("create the image cache: %w", err)
		}
	}
	cacheLock, err := fsutil.LockContext(ctx, string(c), fsutil.Shared)
	if err != nil {
		return nil, fmt.Errorf("lock the image cache: %w", err)
	}
	keyLock, err := fsutil.LockContext(ctx, c.getPath(tempDir, key+".lock"), fsutil.Exclusive)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("lock the image: %w", err), cacheLock.Close())
	}
	return func() { _ = errors.Join(keyLock.Close(), cacheLock.Close()) }, nil
}

// computeDigest returns the hexadecimal SHA-256 of parts joined by NUL.
func computeDigest(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:])
}

package snapshot

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"testing"

	"github.com/cordon/cordon/internal/changeset"
)

// newFullManifest returns a manifest with a distinct value in every stored field.
func newFullManifest() *Manifest {
	stat := StatInfo{Size: 1, ModTime: -2, ChangeTime: 3, Inode: 1 << 63, Mode: 0o100644}
	return &Manifest{
		ID:              "id",
		RulesDigest:     "rules",
		DependenciesKey: "dependencies",
		bootID:          "boot",
		Git: Git{
			Present:         true,
			Base:            changeset.Head{Branch: "branch", Commit: "commit"},
			SyntheticCommit: "synthetic",
			SyntheticReason: "reason",
			Filters:         []string{"filter"},
			Packs:           []string{"pack"},
		},
		DependencyDirs: []string{"install"},
		NestedRepos:    []string{"nested"},
		ReadOnly:       []string{"read-only"},
		Notes:          []string{"note", ""},
		Entries: []Entry{
			{Path: ".git", Flags: Generated},
			{Path: "a\n\xff", StatInfo: stat, ContentHash: 6, Flags: Ignored | racy},
		},
		Watches:    []Entry{{Path: "/watch", Flags: pinned}},
		GitWatches: []Entry{{Path: "/git-watch"}},
	}
}

func TestManifestRoundTrips(t *testing.T) {
	for name, manifest := range map[string]*Manifest{"empty": {}, "full": newFullManifest()} {
		decoded, err := decodeManifest(manifest.encode())
		if err != nil || !reflect.DeepEqual(decoded, manifest) {
			t.Errorf("%s manifest decoded to %+v, %v, expected %+v", name, decoded, err, manifest)
		}
	}
}

// The expected values come from the released encoder. Existing state directories depend on them.
func TestStoredFormatIsUnchanged(t *testing.T) {
	const (
		expectedDigest  = "c0640b2124202799431add1a3a2c5d2fa6ac79daa48a96c24624b89e13089905"
		expectedBlobKey = "017a8949a291aad0"
	)
	manifest := newFullManifest()
	if digest := fmt.Sprintf("%x", sha256.Sum256(manifest.encode())); digest != expectedDigest {
		t.Errorf("SHA-256 of the manifest = %s, expected %s", digest, expectedDigest)
	}
	if key := manifest.Entries[1].blobKey(); key != expectedBlobKey {
		t.Errorf("blob key = %s, expected %s", key, expectedBlobKey)
	}
}

func TestDecodeManifestRejectsEveryTruncationAndBitFlip(t *testing.T) {
	encoded := newFullManifest().encode()
	for i := range encoded {
		flipped := slices.Clone(encoded)
		flipped[i] ^= 1 << (i % 8)
		for name, data := range map[string][]byte{"truncation": encoded[:i], "bit flip": flipped} {
			if _, err := decodeManifest(data); !errors.Is(err, errCorruptManifest) {
				t.Fatalf("%s at byte %d returned %v, expected errCorruptManifest", name, i, err)
			}
		}
	}
}

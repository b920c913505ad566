package snapshot

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"

	"github.com/cespare/xxhash/v2"

	"github.com/cordon/cordon/internal/codec"
	"github.com/cordon/cordon/internal/fsutil"
)

// A manifest file holds manifestMagic, the fields in the order of codeManifest, and a checksum.
// Every run reads one, and it may list 100,000 files, so the format is binary and
// decoded strings alias the read buffer.
const manifestMagic = "cordon snapshot 1\n"

var errCorruptManifest = errors.New("snapshot manifest is corrupt")

// codeManifest defines the stored format, which is positional. A change requires a new manifestMagic.
func codeManifest(c *codec.Codec, m *Manifest) {
	for _, field := range []*string{
		&m.ID, &m.RulesDigest, &m.DependenciesKey, &m.bootID, &m.Git.SyntheticReason, &m.Git.Base.Branch,
		(*string)(&m.Git.Base.Commit), (*string)(&m.Git.SyntheticCommit),
	} {
		codec.String(c, field)
	}
	for _, field := range []*[]string{
		&m.DependencyDirs, &m.NestedRepos, &m.ReadOnly, &m.Notes, &m.Git.Filters, &m.Git.Packs,
	} {
		codec.Slice(c, field, codec.String)
	}
	for _, field := range []*[]Entry{&m.Entries, &m.Watches, &m.GitWatches} {
		codec.Slice(c, field, codeEntry)
	}
}

func codeEntry(c *codec.Codec, e *Entry) {
	codec.String(c, &e.Path)
	codec.Word(c, &e.Size)
	codec.Word(c, &e.ModTime)
	codec.Word(c, &e.ChangeTime)
	codec.Word(c, &e.Inode)
	codec.Word(c, &e.ContentHash)
	codec.Word(c, &e.Mode)
	codec.Word(c, &e.Flags)
}

func (m *Manifest) encode() []byte {
	const typicalEntrySize = 128
	c := &codec.Codec{Data: make([]byte, 0, typicalEntrySize*(len(m.Entries)+64)), WordLengths: true}
	c.Data = append(c.Data, manifestMagic...)
	codeManifest(c, m)
	return binary.LittleEndian.AppendUint64(c.Data, xxhash.Sum64(c.Data))
}

// decodeManifest parses data, which must not be modified afterwards. Only Cordon writes
// manifests, so the checksum is the only validation.
func decodeManifest(data []byte) (*Manifest, error) {
	end := len(data) - codec.WordSize
	if end < len(manifestMagic) || string(data[:len(manifestMagic)]) != manifestMagic {
		return nil, errCorruptManifest
	}
	if xxhash.Sum64(data[:end]) != binary.LittleEndian.Uint64(data[end:]) {
		return nil, errCorruptManifest
	}
	m := &Manifest{}
	c := &codec.Codec{Data: data[len(manifestMagic):end], Decoding: true, WordLengths: true, AliasStrings: true}
	codeManifest(c, m)
	m.Git.Present = m.Find(".git") != nil
	return m, nil
}

func (m *Manifest) writeFile(path string) error {
	if err := fsutil.WriteFileAtomic(path, m.encode()); err != nil {
		return fmt.Errorf("write snapshot manifest: %w", err)
	}
	return nil
}

func readManifest(path string) (*Manifest, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("read snapshot manifest: %w", err)
	}
	m, err := decodeManifest(data)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", path, err)
	}
	return m, nil
}

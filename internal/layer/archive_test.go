package layer

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"testing/iotest"
	"time"

	"golang.org/x/sys/unix"
)

func fileHeader(name string) tar.Header {
	return tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: 0o644, Size: 3}
}

func symlinkHeader(name, target string) tar.Header {
	return tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: target}
}

// buildArchive returns a tar archive of headers in which every file contains "new".
func buildArchive(t *testing.T, headers ...tar.Header) *bytes.Buffer {
	t.Helper()
	var buffer bytes.Buffer
	writer := tar.NewWriter(&buffer)
	for _, header := range headers {
		requireNoError(t, writer.WriteHeader(&header))
		_, err := io.WriteString(writer, "new"[:header.Size])
		requireNoError(t, err)
	}
	requireNoError(t, writer.Close())
	return &buffer
}

func TestPackAndUnpackRoundTrip(t *testing.T) {
	expected := tree{"dir": dirMarker, "dir/script": "#!/bin/sh", "empty": dirMarker, "link": "-> /absent"}
	upper, dir := newUpper(t, expected)
	writeTree(t, dir, tree{"excluded/file": "x"})
	modTime := time.Unix(1_700_000_000, 123)
	requireNoError(t, unix.Mkfifo(dir+"/pipe", 0o600))
	requireNoError(t, os.Chmod(dir+"/dir/script", 0o700))
	requireNoError(t, os.Chtimes(dir+"/dir/script", modTime, modTime))
	archive := Pack(t.Context(), upper, func(e Entry) (bool, error) {
		if e.Path == "excluded" {
			return false, fs.SkipDir
		}
		return true, nil
	})
	defer archive.Close()
	target := t.TempDir()
	requireNoError(t, Unpack(target, nil, archive, &Owner{os.Getuid(), os.Getgid()}))
	assertTree(t, target, expected)
	info, err := os.Stat(target + "/dir/script")
	requireNoError(t, err)
	if info.Mode()&0o100 == 0 || !info.ModTime().Equal(modTime) {
		t.Errorf("got mode %v and mtime %v, expected an executable with mtime %v", info.Mode(), info.ModTime(), modTime)
	}
}

func TestPackFailsIfFileShrinks(t *testing.T) {
	upper, dir := newUpper(t, tree{"file": "content"})
	archive := Pack(t.Context(), upper, func(Entry) (bool, error) { return true, os.Truncate(dir+"/file", 1) })
	defer archive.Close()
	if err := Unpack(t.TempDir(), nil, archive, nil); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %v, expected %v", err, io.ErrUnexpectedEOF)
	}
}

func TestUnpackNeverWritesOutsideItsRoot(t *testing.T) {
	parent := t.TempDir()
	root, outside := filepath.Join(parent, "root"), filepath.Join(parent, "outside")
	writeTree(t, outside, tree{"file": "old"})
	for _, test := range []struct {
		name    string
		remove  []string
		headers []tar.Header
		isValid bool
	}{
		{"relative path", nil, []tar.Header{fileHeader("dir/../file")}, true},
		{"file replaces a symlink", nil, []tar.Header{symlinkHeader("a", "../outside/file"), fileHeader("a")}, true},
		{"remove a symlink", []string{"escape"}, nil, true},
		{"dot-dot path", nil, []tar.Header{fileHeader("../outside/file")}, false},
		{"dot-dot name", nil, []tar.Header{fileHeader("..")}, false},
		{"absolute path", nil, []tar.Header{fileHeader(outside + "/file")}, false},
		{"through an existing symlink", nil, []tar.Header{fileHeader("escape/file")}, false},
		{"through a new symlink", nil, []tar.Header{symlinkHeader("a", outside), fileHeader("a/file")}, false},
		{
			"symlink replaces the cached parent", nil,
			[]tar.Header{fileHeader("a/file"), symlinkHeader("a", "../outside"), fileHeader("a/file")}, false,
		},
		{"symlink replaces the root", nil, []tar.Header{symlinkHeader(".", "outside")}, false},
		{"hard link", nil, []tar.Header{{Typeflag: tar.TypeLink, Name: "a", Linkname: "../outside/file"}}, false},
		{"device", nil, []tar.Header{{Typeflag: tar.TypeChar, Name: "a", Devmajor: 1, Devminor: 3}}, false},
		{"FIFO", nil, []tar.Header{{Typeflag: tar.TypeFifo, Name: "a"}}, false},
		{"remove a dot-dot path", []string{"../outside"}, nil, false},
		{"remove through a symlink", []string{"escape/file"}, nil, false},
	} {
		t.Run(test.name, func(t *testing.T) {
			requireNoError(t, os.RemoveAll(root))
			writeTree(t, root, tree{"escape": "-> ../outside"})
			err := Unpack(root, test.remove, buildArchive(t, test.headers...), nil)
			if (err == nil) != test.isValid {
				t.Errorf("got %v, expected success: %t", err, test.isValid)
			}
			assertTree(t, outside, tree{"file": "old"})
		})
	}
}

func TestUnpackClearsSetuidBits(t *testing.T) {
	dir := t.TempDir()
	archive := buildArchive(t, tar.Header{Typeflag: tar.TypeReg, Name: "a", Mode: 0o6700})
	requireNoError(t, Unpack(dir, nil, archive, nil))
	info, err := os.Stat(dir + "/a")
	requireNoError(t, err)
	if info.Mode() != 0o700 {
		t.Errorf("got mode %v, expected 0700", info.Mode())
	}
}

func TestUnpackReportsIncompleteArchives(t *testing.T) {
	complete := buildArchive(t, fileHeader("a")).Bytes()
	for _, test := range []struct {
		name     string
		archive  io.Reader
		expected error
	}{
		{"truncated header", bytes.NewReader(complete[:100]), io.ErrUnexpectedEOF},
		{"truncated content", bytes.NewReader(complete[:513]), io.ErrUnexpectedEOF},
		{"error after the trailer", io.MultiReader(bytes.NewReader(complete), iotest.ErrReader(unix.EIO)), unix.EIO},
	} {
		if err := Unpack(t.TempDir(), nil, test.archive, nil); !errors.Is(err, test.expected) {
			t.Errorf("%s: got %v, expected %v", test.name, err, test.expected)
		}
	}
}

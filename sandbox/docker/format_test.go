package docker

import (
	"path/filepath"
	"reflect"
	"testing"

	"github.com/cordon/cordon/internal/layer"
)

// Gob has no struct tags: it matches field names, and silently drops a field that was renamed. The anonymous
// structs below are the released file formats. To rename such a field, decode into a separate stored type.
func TestGobFilesKeepTheirReleasedFieldNames(t *testing.T) {
	t.Parallel()
	t.Run("cache entry", func(t *testing.T) {
		assertRoundTrip[cacheEntry](t, struct {
			Endpoint                              struct{ Host, Certificates string }
			Image, Volume, Source, Version, Token string
		}{struct{ Host, Certificates string }{"host", "certificates"}, "image", "volume", "source", "version", "token"})
	})
	t.Run("baseline", func(t *testing.T) {
		type stamp struct {
			Inode   uint64
			Changed int64
		}
		assertRoundTrip[layer.Baseline](t, map[string]struct {
			Stamp    stamp
			IsFolder bool
		}{"directory": {stamp{Inode: 1, Changed: 2}, true}})
	})
}

// assertRoundTrip checks that decoding expected as Current and encoding it again loses no field.
func assertRoundTrip[Current, Released any](t *testing.T, expected Released) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := writeGob(path, expected); err != nil {
		t.Fatal(err)
	}
	if err := writeGob(path, readGob[Current](path)); err != nil {
		t.Fatal(err)
	}
	if actual := readGob[Released](path); !reflect.DeepEqual(actual, expected) {
		t.Errorf("decoded %+v, expected %+v", actual, expected)
	}
}

package changeset

import (
	"strconv"

	"github.com/cordon/cordon/internal/fsutil"
)

// Path is a slash-separated path relative to the workspace root. It is stored with Go escapes, because JSON would
// corrupt a name that is not valid UTF-8.
type Path string

// IsWithin reports whether p equals dir or is below it. Every path is within ".".
func (p Path) IsWithin(dir string) bool { return dir == "." || fsutil.IsWithin(string(p), dir) }

// MarshalText implements encoding.TextMarshaler.
func (p Path) MarshalText() ([]byte, error) {
	quoted := strconv.Quote(string(p))
	return []byte(quoted[1 : len(quoted)-1]), nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *Path) UnmarshalText(text []byte) error {
	name, err := strconv.Unquote(`"` + string(text) + `"`)
	*p = Path(name)
	return err
}

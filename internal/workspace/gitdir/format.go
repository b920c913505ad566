package gitdir

import (
	"bytes"
	"strings"

	"github.com/cordon/cordon/internal/changeset"
)

// FormatHead returns the content of a HEAD file, or of another symbolic ref.
func FormatHead(head changeset.Head) []byte {
	if head.Branch != "" {
		return []byte("ref: " + head.Branch + "\n")
	}
	return []byte(head.Commit + "\n")
}

// FormatLines returns one line for each of items, starting with prefix.
func FormatLines[T ~string](prefix string, items []T) *bytes.Buffer {
	var lines bytes.Buffer
	for _, item := range items {
		lines.WriteString(prefix + string(item) + "\n")
	}
	return &lines
}

// FormatRange returns the input of `git rev-list --stdin` that selects what tips reach and excluded does not.
func FormatRange(tips, excluded []changeset.ID) *bytes.Buffer {
	lines := FormatLines("", tips)
	lines.Write(FormatLines("^", excluded).Bytes())
	return lines
}

// FormatNulTerminated returns items, each terminated by NUL, as the input of a git command that has the option -z.
func FormatNulTerminated(items []string) *strings.Reader {
	if len(items) == 0 {
		return strings.NewReader("")
	}
	return strings.NewReader(strings.Join(items, "\x00") + "\x00")
}

var quoteReplacer = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// quote returns text as a quoted string of git's configuration and alternates files.
func quote(text string) string { return `"` + quoteReplacer.Replace(text) + `"` }

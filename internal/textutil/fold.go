package textutil

import (
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// FoldPath returns a key that is equal for any two paths that a case-insensitive file system may treat as one.
// It removes differences of case (Unicode full case folding, as on APFS and ext4), of normalization form, and of
// format characters such as U+200C, which HFS+ ignores. An ASCII path folds to its lower case.
func FoldPath(path string) string {
	if !strings.ContainsFunc(path, func(r rune) bool { return r > unicode.MaxASCII }) {
		return strings.ToLower(path)
	}
	var folded strings.Builder
	for _, r := range norm.NFD.String(path) {
		r = unicode.ToLower(unicode.ToUpper(r))
		switch {
		case unicode.Is(unicode.Cf, r):
		case r == 'ß':
			folded.WriteString("ss")
		case isFoldedLigature(r):
			folded.WriteString(norm.NFKD.String(string(r)))
		default:
			folded.WriteRune(r)
		}
	}
	// Removing a format character can leave combining marks out of canonical order.
	return norm.NFD.String(folded.String())
}

// isFoldedLigature reports whether full case folding expands r to its compatibility decomposition.
func isFoldedLigature(r rune) bool {
	return r == '\u0149' || r == '\u0587' || r == '\u1e9a' || (r >= '\ufb00' && r <= '\ufb17')
}

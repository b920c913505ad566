package textutil

import (
	"testing"
	"unicode"

	"golang.org/x/text/cases"
)

func TestFoldPath(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		first, second string
		isEqual       bool
	}{
		{"src/README.md", "SRC/readme.MD", true},
		{"caf\u00e9", "CAFE\u0301", true},
		{".g\u200cit", ".GIT", true},
		{".hu\u017f\u212ay", ".husky", true},
		{".g\u0131t", ".git", true},
		{"Make\ufb01le", "makefile", true},
		{"Stra\u00dfe", "STRASSE", true},
		{"cafe", "caf\u00e9", false},
		{"a/b", "a\uff0fb", false},
		{"a", "a.", false},
	} {
		if isEqual := FoldPath(test.first) == FoldPath(test.second); isEqual != test.isEqual {
			t.Errorf("%q and %q: equal = %t, expected %t", test.first, test.second, isEqual, test.isEqual)
		}
	}
}

func TestFoldPathSubsumesFullCaseFolding(t *testing.T) {
	t.Parallel()
	caser := cases.Fold()
	for r := range rune(0x20000) {
		if !unicode.IsLetter(r) {
			continue
		}
		key := FoldPath(string(r))
		if folded := caser.String(string(r)); FoldPath(folded) != key || FoldPath(key) != key {
			t.Errorf("%U has the key %q, but its case folding has %q", r, key, FoldPath(folded))
		}
	}
}

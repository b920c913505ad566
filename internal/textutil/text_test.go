package textutil

import (
	"os/exec"
	"strings"
	"testing"
)

func TestEscapingReplacesOnlyNonPrintableCharacters(t *testing.T) {
	for _, tc := range []struct{ input, line, block string }{
		{`é 日本 "a" \ ` + "\ufffd", `é 日本 "a" \ ` + "\ufffd", `é 日本 "a" \ ` + "\ufffd"},
		{"a\tb\r\nc\n", `a\tb\r\nc\n`, "a\tb\nc\n"},
		{"a\rb\x1b[2J", `a\rb\x1b[2J`, `a\rb\x1b[2J`},
		{"\u202e\u009b\u2028", `\u202e\u009b\u2028`, `\u202e\u009b\u2028`},
		{"\xff\xc3", `\xff\xc3`, `\xff\xc3`},
	} {
		if line, block := EscapeLine(tc.input), EscapeBlock(tc.input); line != tc.line || block != tc.block {
			t.Errorf("%q escapes to %q and %q, expected %q and %q", tc.input, line, block, tc.line, tc.block)
		}
	}
}

func TestCommandRoundTripsThroughAShell(t *testing.T) {
	args := []string{"", "a b", "it's", `"\`, "$HOME", "`echo a`", "*", "~", "#a", "a;b", "a\nb", "é", "--a=b"}
	output, err := exec.Command("sh", "-c", `printf '%s\0' `+FormatCommand(args)).Output()
	if expected := strings.Join(args, "\x00") + "\x00"; err != nil || string(output) != expected {
		t.Errorf("the shell printed %q, %v, expected %q", output, err, expected)
	}
}

func TestShortenCountsRunes(t *testing.T) {
	for limit, expected := range map[int]string{-1: "", 0: "", 1: "…", 2: "日…", 3: "日本語", 4: "日本語"} {
		if actual := Truncate("日本語", limit); actual != expected {
			t.Errorf("with limit %d, result = %q, expected %q", limit, actual, expected)
		}
	}
}

func TestSuggestNamesTheClosestChoiceOrAll(t *testing.T) {
	for word, expected := range map[string]string{
		"dokcer":    `Did you mean "docker"?`,
		"NATIVE":    `Did you mean "native"?`,
		"unrelated": "Use one of: native, docker.",
	} {
		if actual := SuggestChoice(word, []string{"native", "docker"}); actual != expected {
			t.Errorf("hint for %q = %q, expected %q", word, actual, expected)
		}
	}
}

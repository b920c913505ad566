package gitdir

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/git"
)

func TestStripCredentials(t *testing.T) {
	t.Parallel()
	for address, expected := range map[string]string{
		"https://user:made-up@example.com/a.git":  "https://example.com/a.git",
		"https://made-up-token@example.com/a.git": "https://example.com/a.git",
		"https://example.com/a.git?token=made-up": "https://example.com/a.git",
		"ssh://git:made-up@example.com/a.git":     "ssh://git@example.com/a.git",
		"git@example.com:a.git":                   "git@example.com:a.git",
		"../a.git":                                "../a.git",
		"helper::https://made-up@example.com/a":   "",
		"ext::ssh -i made-up example.com":         "",
		"https://user:made up%@example.com/a.git": "",
	} {
		if actual := stripCredentials(address); actual != expected {
			t.Errorf("%s: got %q, expected %q", address, actual, expected)
		}
	}
}

func TestSandboxConfigHasOnlyAllowlistedKeys(t *testing.T) {
	t.Parallel()
	b := &builder{config: config{
		{"user", "", "name", "First"},
		{"user", "", "name", "Last"},
		{"core", "", "hookspath", "made-up"},
		{"credential", "", "helper", "made-up"},
		{"http", "https://example.com", "extraheader", "made-up"},
		{"remote", "origin", "url", "https://made-up@example.com/a"},
		{"remote", "origin", "url", "https://example.com/b"},
		{"remote", "https://made-up@example.com", "promisor", "true"},
	}}
	encoded := string(b.buildSandboxConfig().encode())
	for text, expectedCount := range map[string]int{"made-up": 0, "\tname = ": 1, `"Last"`: 1, "\turl = ": 2} {
		if count := strings.Count(encoded, text); count != expectedCount {
			t.Errorf("%q occurs %d times, expected %d, in:\n%s", text, count, expectedCount, encoded)
		}
	}
}

func TestGitParsesEncodedConfig(t *testing.T) {
	t.Parallel()
	expected := config{
		{"user", "", "name", "a \"b\" \\ # c\n[core]\n\tpager = d"},
		{"remote", `a."b"\`, "url", " e "},
	}
	path := t.TempDir() + "/config"
	if err := os.WriteFile(path, expected.encode(), 0o600); err != nil {
		t.Fatal(err)
	}
	output, err := git.Repo{Dir: t.TempDir(), Isolated: true}.Output(t.Context(), nil, "config", "--file", path, "-lz")
	var actual config
	for _, record := range git.SplitNUL(output) {
		entry, _ := parseConfigEntry(record)
		actual = append(actual, entry)
	}
	if err != nil || !slices.Equal(actual, expected) {
		t.Errorf("got %q, %v, expected %q", actual, err, expected)
	}
}

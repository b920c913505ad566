package scan

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/git"
	"github.com/cordon/cordon/internal/workspace/snapshot"
	"github.com/cordon/cordon/policy"
)

func TestScanSelectsFilesByTheirRules(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	names := []string{"main.go", "build/output", "tracked.pem", ".env", ".env.example", "notes.txt", "CLAUDE.md"}
	for _, name := range append(names, ".gitignore") {
		target := filepath.Join(root, name)
		err := errors.Join(
			os.MkdirAll(filepath.Dir(target), 0o755),
			os.WriteFile(target, []byte("build/\nCLAUDE.md\n"), 0o644),
		)
		if err != nil {
			t.Fatal(err)
		}
	}
	for _, args := range [][]string{{"init", "-q"}, {"add", "main.go", "tracked.pem"}} {
		if _, err := (git.Repo{Dir: root, Isolated: true}).Output(t.Context(), nil, args...); err != nil {
			t.Fatal(err)
		}
	}
	newPatterns := func(name string) policy.Patterns {
		return policy.NewPatterns(policy.NewLiteralPattern(name, policy.Source{File: "test"}))
	}
	cases := []struct {
		name     string
		files    policy.Files
		expected string
	}{
		{"by default", policy.Files{}, "main.go tracked.pem .env.example notes.txt CLAUDE.md"},
		{"a hidden file", policy.Files{Hide: newPatterns("main.go")}, "tracked.pem .env.example notes.txt CLAUDE.md"},
		{
			"an included secret file", policy.Files{Include: newPatterns(".env")},
			"main.go tracked.pem .env .env.example notes.txt CLAUDE.md",
		},
		{
			"an included ignored directory", policy.Files{Include: newPatterns("build")},
			"main.go build/output tracked.pem .env.example notes.txt CLAUDE.md",
		},
	}
	for _, tc := range cases {
		result, err := Scan(t.Context(), Request{Root: root, Files: tc.files})
		if err != nil {
			t.Fatal(err)
		}
		selected := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
			return !slices.ContainsFunc(result.Entries, func(entry snapshot.Entry) bool { return entry.Path == name })
		})
		if actual := strings.Join(selected, " "); actual != tc.expected {
			t.Errorf("%s: selected %s, expected %s", tc.name, actual, tc.expected)
		}
	}
}

package policyload

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/cordon/cordon/internal/worktree"
	"github.com/cordon/cordon/policy"
	"github.com/cordon/cordon/sandbox/api"
)

func TestAFileIsParsedAgainOnlyWhenItsContentChanges(t *testing.T) {
	t.Parallel()
	var cache parseCache[string]
	parseCount := 0
	for _, content := range []string{"one", "one", "two", "two"} {
		actual, _ := cache.get("policy.yml", []byte(content), func() (string, error) {
			parseCount++
			return content, nil
		})
		if actual != content {
			t.Errorf("parsed = %q, expected %q", actual, content)
		}
	}
	if parseCount != 2 {
		t.Errorf("the file was parsed %d times, expected 2", parseCount)
	}
}

func TestOnlyGrantsInARepositorysPolicyNeedTrust(t *testing.T) {
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	loader := &Loader{Tree: worktree.Open(t.TempDir(), t.TempDir())}
	readFiles := func(content string) *Files {
		t.Helper()
		dir := filepath.Join(loader.Tree.Root, ".cordon")
		err := errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(filepath.Join(dir, "policy.yml"), []byte(content), 0o600))
		files, readErr := loader.ReadFiles()
		if err != nil || readErr != nil {
			t.Fatal(err, readErr)
		}
		return files
	}
	if err := readFiles("network: {deny: [a.test]}").RequireTrust(false); err != nil {
		t.Errorf("a restriction needs trust: %v", err)
	}
	granting := readFiles("network: {allow: [a.test]}")
	if err := granting.RequireTrust(false); api.ExitCode(err) != api.ExitInput || granting.RequireTrust(true) != nil {
		t.Errorf("a grant: error = %v, expected exit code 3 unless it is trusted for one run", err)
	}
	if err := errors.Join(granting.AcceptTrust(), granting.RequireTrust(false)); err != nil {
		t.Errorf("a trusted grant: %v", err)
	}
	if readFiles("network: {allow: [b.test]}").RequireTrust(false) == nil {
		t.Error("trust has outlived a change of the file")
	}
	if _, err := granting.Build(
		&api.Request{Tighten: "network: {allow: [c.test]}"},
		policy.Grants{},
	); api.ExitCode(
		err,
	) != api.ExitInput {
		t.Errorf("a grant in Tighten: error = %v, expected exit code 3", err)
	}
}

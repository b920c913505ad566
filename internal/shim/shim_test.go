package shim

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

func writeFile(t *testing.T, path, content string) {
	t.Helper()
	if err := writeExecutable(path, content); err != nil {
		t.Fatal(err)
	}
}

func TestScriptPreservesPathsAndArguments(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "it's $HOME")
	writeFile(t, dir+"/cordon", "#!/bin/sh\nprintf '[%s]' \"$@\" \"$PATH\"")
	writeFile(t, dir+"/shim", buildScript(dir+"/cordon", "claude", dir+"/claude"))
	process := exec.Command(dir+"/shim", "a b", "")
	process.Env = []string{"PATH=/bin"}
	output, err := process.Output()
	if expected := "[shim-run][claude][a b][][/bin:" + dir + "]"; err != nil || string(output) != expected {
		t.Errorf("got %q, %v, expected %q", output, err, expected)
	}
}

func TestAutospecConfigurationIsIdempotent(t *testing.T) {
	t.Parallel()
	for content, expected := range map[string]string{
		"":                             autospecAgentLine + "\n",
		"timeout: 5":                   "timeout: 5\n" + autospecAgentLine + "\n",
		"custom_agent: {command: own}": "custom_agent: {command: own}",
	} {
		root := t.TempDir()
		path := filepath.Join(root, autospecConfigPath)
		writeFile(t, path, content)
		for range 2 {
			if _, err := configureAutospec(root); err != nil {
				t.Fatal(err)
			}
		}
		if actual, _ := os.ReadFile(path); string(actual) != expected {
			t.Errorf("%q: got %q, expected %q", content, actual, expected)
		}
	}
}

func TestLastAutoClaudeAssignmentTakesPrecedence(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	writeFile(t, filepath.Join(root, autoClaudeEnvPath), "CLAUDE_CLI_PATH=/a\r\n CLAUDE_CLI_PATH = \"/b\"\r\n")
	if actual := readAutoClaudeProgram(root); actual != "/b" {
		t.Errorf("got %q, expected /b", actual)
	}
}

func TestAppendLineFollowsNoSymlinkOutOfTheWorkTree(t *testing.T) {
	t.Parallel()
	root, outside := t.TempDir(), filepath.Join(t.TempDir(), "file")
	writeFile(t, outside, "")
	if err := os.Symlink(outside, filepath.Join(root, "link")); err != nil {
		t.Fatal(err)
	}
	if err := appendLine(root, "regular", "line"); err != nil {
		t.Errorf("regular file: %v", err)
	}
	err := appendLine(root, "link", "line")
	if content, _ := os.ReadFile(outside); err == nil || len(content) > 0 {
		t.Errorf("symlink: got %v, and the target contains %q", err, content)
	}
}

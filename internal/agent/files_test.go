package agent

import (
	"archive/tar"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/layer"
	"github.com/cordon/cordon/sandbox/api"
)

// readHomeArchive returns the content of each file in the agent's home directory.
func readHomeArchive(t *testing.T, agent *Agent, conversation *Conversation) (files map[string]string, notes []string) {
	t.Helper()
	archive, notes := agent.OpenHomeArchive(conversation)
	defer archive.Close()
	files = map[string]string{}
	reader := tar.NewReader(archive)
	for {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return files, notes
		}
		requireNoError(t, err)
		content, err := io.ReadAll(reader)
		requireNoError(t, err)
		files[header.Name] = string(content)
	}
}

func openLayer(t *testing.T, files map[string]string) layer.Reader {
	t.Helper()
	dir := t.TempDir()
	writeFiles(t, dir, files)
	upper, err := layer.OpenUpper(dir)
	requireNoError(t, err)
	t.Cleanup(func() { _ = upper.Close() })
	return upper
}

func TestHomeOmitsSecretFilesAndSymlinkCycles(t *testing.T) {
	home := setUpHome(t, inImageProgram+"bring: [skills, cycle, RULES.md]\ninstructions: RULES.md")
	writeFiles(t, home, map[string]string{
		"skills/a.md": "a", "skills/.env": "secret", "skills/.git/config": "", "cycle/b.md": "b", "RULES.md": "rules",
	})
	requireNoError(t, os.Symlink(".", filepath.Join(home, "cycle/self")))
	agent, _ := newConfiguredAgent(t, Options{})
	files, notes := readHomeArchive(t, agent, nil)
	if !maps.Equal(files, map[string]string{"skills/a.md": "a", "RULES.md": "rules\n\n" + sandboxInstructions}) {
		t.Errorf("files are %q", files)
	}
	if len(notes) != 2 || !strings.Contains(notes[0], "~/skills/.env") || !strings.Contains(notes[1], "~/cycle") {
		t.Errorf("notes are %q, expected one for each omission", notes)
	}
}

func TestArgumentsPassFilesWithoutSecretValues(t *testing.T) {
	home := setUpHome(t, inImageProgram+keyCredential+"shim: {file_flags: [--in], output_flags: [-o]}")
	const secret = "made-up-key-0123456789"
	t.Setenv("KEY", secret)
	root, err := filepath.EvalSymlinks(t.TempDir())
	requireNoError(t, err)
	writeFiles(t, home, map[string]string{"settings.json": "key=" + secret})
	// A file in the work tree must not be read on the host, even through a symlink.
	requireNoError(t, os.Symlink(home+"/settings.json", root+"/link.json"))
	agent, plan := newConfiguredAgent(t, Options{Root: root, Dir: root, Args: []string{
		"--in=" + home + "/settings.json", "--in", "link.json", "-o", home + "/answer", secret, "--", "-o", "/ignored",
	}}, "KEY=placeholder")

	expectedArgs := []string{
		"tool", "--in=/home/user/.cordon-arguments/0/settings.json", "--in", "link.json",
		"-o", "/home/user/.cordon-output-4", "placeholder", "--", "-o", "/ignored",
	}
	if !slices.Equal(plan.Spec.Process.Args, expectedArgs) {
		t.Errorf("arguments are %q, expected %q", plan.Spec.Process.Args, expectedArgs)
	}
	files, _ := readHomeArchive(t, agent, nil)
	if !maps.Equal(files, map[string]string{".cordon-arguments/0/settings.json": "key=placeholder"}) {
		t.Errorf("files are %q", files)
	}
	var request api.Request
	agent.UpdateRequest(&request)
	if slices.Contains(request.Command, secret) || len(request.Include) != 1 {
		t.Errorf("stored command is %q, and include is %q", request.Command, request.Include)
	}
	requireNoError(t, agent.ExportOutputFiles(t.Context(), openLayer(t, map[string]string{".cordon-output-4": "42"})))
	if answer, err := os.ReadFile(home + "/answer"); string(answer) != "42" {
		t.Errorf("output file contains %q (%v), expected 42", answer, err)
	}
}

func TestConversationRestoresOnlyStatePaths(t *testing.T) {
	setUpHome(t, inImageProgram+"state: [.tool/*/chats]")
	agent, _ := newConfiguredAgent(t, Options{})
	runDir := t.TempDir()
	sandboxHome := openLayer(t, map[string]string{".tool/p/chats/1": "chat", ".tool/p/login": "x", "other/chats/1": "x"})
	requireNoError(t, agent.definition.SaveConversation(t.Context(), sandboxHome, runDir))
	requireNoError(
		t,
		agent.definition.SaveConversation(t.Context(), openLayer(t, nil), runDir),
	) // an attempt that wrote no state
	requireNoError(t, SessionState{ID: "id"}.Save(runDir))

	conversation := OpenConversation(runDir)
	files, _ := readHomeArchive(t, agent, conversation)
	if !maps.Equal(files, map[string]string{".tool/p/chats/1": "chat"}) || conversation.ID != "id" {
		t.Errorf("files are %q, and the session ID is %q", files, conversation.ID)
	}
}

func TestTranscriptIsOnlyAppendedTo(t *testing.T) {
	t.Parallel()
	for _, test := range []struct{ source, expectedContent, expectedError string }{
		{"one two", "one two", ""},
		{"one", "one", ""},
		{"on", "one", "not a prefix"},
		{"other", "one", "not a prefix"},
	} {
		dir := t.TempDir()
		writeFiles(t, dir, map[string]string{"source": test.source, "target": "one"})
		assertErrorContains(t, appendTranscript(dir+"/target", dir+"/source"), test.expectedError)
		if content, _ := os.ReadFile(dir + "/target"); string(content) != test.expectedContent {
			t.Errorf("source %q: target contains %q, expected %q", test.source, content, test.expectedContent)
		}
	}
}

//go:build linux

package sandbox_test

import (
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/testkit"
	"github.com/cordon/cordon/sandbox"
	"github.com/cordon/cordon/sandbox/api"
)

func TestPromise2SetupCannotReadIgnoredFilesThatOnlyTheTaskIncludes(t *testing.T) {
	w := testkit.New(t)
	w.Write(".gitignore", "notes\n")
	w.Write("notes/private", "fake-value\n")
	client, err := sandbox.Open(sandbox.Options{Dir: w.Repo, StateDir: w.Root + "/state"})
	testkit.Must(t, err)

	var stdout strings.Builder
	_, err = client.Run(t.Context(), api.Request{
		Include: []string{"notes"}, Stdout: &stdout,
		Setup:   &api.Setup{Command: "cat README.md notes/* > ~/seen || true"},
		Command: []string{"sh", "-c", "cat ~/seen; echo task:; cat notes/private"},
	})
	testkit.Must(t, err)
	if expected := "hello\ntask:\nfake-value\n"; stdout.String() != expected {
		t.Errorf("stdout = %q, expected %q", stdout.String(), expected)
	}
}

package testkit

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/cordon/cordon/internal/fsutil"
	"github.com/cordon/cordon/sandbox/api"
)

// OrdinaryUID is the unprivileged user that tests switch to when they run as root. It is neither 0 nor 1000.
const OrdinaryUID = 4242

// Env is a test environment: one user with a temporary home directory and a git repository that has one commit.
type Env struct {
	T testing.TB
	// Root contains Home, Repo and any other file that the test creates.
	Root, Home, Repo string
	// Dir is the working directory of commands. It is initially Repo.
	Dir string
	// Variables is the whole environment of commands. A later entry overrides an earlier one.
	Variables []string
	UID       int
}

// New creates an Env for the current user.
func New(t testing.TB) *Env {
	t.Helper()
	return NewFor(t, os.Getuid())
}

// NewFor creates an Env for uid. Any uid other than the current one requires root.
func NewFor(t testing.TB, uid int) *Env {
	t.Helper()
	RequireNamespace(t)
	if uid != os.Getuid() {
		RequireRoot(t)
	}
	return createEnv(t, uid)
}

// NewWithoutNamespace is like New, for a test that starts no sandbox and opens no connection.
// Such a test also runs where namespaces are unavailable.
func NewWithoutNamespace(t testing.TB) *Env {
	t.Helper()
	return createEnv(t, os.Getuid())
}

// RunAsEachUser runs test as the current user and, if that is root, also as OrdinaryUID.
func RunAsEachUser(t *testing.T, test func(*testing.T, *Env)) {
	t.Helper()
	uid := os.Getuid()
	if uid == 0 {
		t.Run("root", func(t *testing.T) { test(t, New(t)) })
		uid = OrdinaryUID
	}
	t.Run("user", func(t *testing.T) { test(t, NewFor(t, uid)) })
}

func createEnv(t testing.TB, uid int) *Env {
	t.Helper()
	root, err := os.MkdirTemp("", "cordon-test-")
	Must(t, err)
	t.Cleanup(func() { Must(t, fsutil.RemoveAll(root)) })
	e := &Env{T: t, Root: root, Home: root + "/home", Repo: root + "/repo", Dir: root, UID: uid}
	e.Variables = []string{
		"HOME=" + e.Home, "LANG=C.UTF-8", "GIT_CONFIG_NOSYSTEM=1",
		"PATH=" + filepath.Dir(Binary()) + ":/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin",
		"DOCKER_HOST=unix://" + root + "/no-daemon.sock", // never the developer's daemon
	}
	e.configureInstrumentation()
	e.Variables = slices.Clip(e.Variables) // copies of e must not append to a shared array
	if uid != os.Getuid() {
		Must(t, os.Chown(root, uid, uid))
	}
	e.Sh(`mkdir home repo; cd repo; git init -q -b main
		printf '[user]\nname = Test\nemail = test@example.com\n' > ~/.gitconfig
		echo hello > README.md; git add .; git commit -qm first`)
	e.Dir = e.Repo
	return e
}

// Must ends the test if err is not nil.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Command returns a command that runs program as e.UID, in e.Dir, with e.Variables.
func (e *Env) Command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir = e.Dir
	cmd.Env = e.Variables
	cmd.SysProcAttr = &syscall.SysProcAttr{}
	if e.UID != os.Getuid() {
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: uint32(e.UID), Gid: uint32(e.UID)}
	}
	return cmd
}

// Run runs cmd until it exits. The caller asserts the exit code.
func (e *Env) Run(cmd *exec.Cmd) CommandResult {
	e.T.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		e.T.Fatalf("start %q: %v", cmd.Args, err)
	}
	return CommandResult{
		t: e.T, args: cmd.Args, isVerified: new(bool),
		Stdout: stdout.String(), Stderr: stderr.String(), Code: cmd.ProcessState.ExitCode(),
	}
}

// Cordon runs the binary under test with args.
func (e *Env) Cordon(args ...string) CommandResult {
	e.T.Helper()
	return e.Run(e.Command(Binary(), args...))
}

// RunInSandbox runs script with `sh -e` in a sandbox, and passes flags to `cordon run`.
func (e *Env) RunInSandbox(script string, flags ...string) CommandResult {
	e.T.Helper()
	return e.Cordon(slices.Concat([]string{"run"}, flags, []string{"--", "sh", "-ec", script})...)
}

// Sh runs script with `sh -e` on the host, asserts exit code 0, and returns the trimmed stdout.
//
// `sh -e` ignores a failure on the left of a pipe or of &&, inside $(...) in an argument, and after "!"
// anywhere but in the last command. Keep a command whose success matters out of those positions.
func (e *Env) Sh(script string) string {
	e.T.Helper()
	return strings.TrimSpace(e.Run(e.Command("sh", "-ec", script)).AssertExitCode(0).Stdout)
}

// Write creates the file at path, and its parent directories, as e.UID. A relative path is resolved against e.Dir.
func (e *Env) Write(path, content string) {
	e.T.Helper()
	cmd := e.Command("sh", "-ec", `mkdir -p "$(dirname -- "$0")"; cat > "$0"`, path)
	cmd.Stdin = strings.NewReader(content)
	e.Run(cmd).AssertExitCode(0)
}

// Read returns the content of the file at path, or "" if it does not exist.
// A relative path is resolved against e.Dir.
func (e *Env) Read(path string) string {
	e.T.Helper()
	if !filepath.IsAbs(path) {
		path = filepath.Join(e.Dir, path)
	}
	data, err := os.ReadFile(path)
	if !errors.Is(err, os.ErrNotExist) {
		Must(e.T, err)
	}
	return string(data)
}

// AssertNotInFiles ends the test if a file under paths contains text, or if a path is missing or unreadable.
func (e *Env) AssertNotInFiles(text string, paths ...string) {
	e.T.Helper()
	const noMatchExitCode = 1 // an error gives 2, which `! grep` would accept too
	e.Run(e.Command("grep", append([]string{"-rlF", "--", text}, paths...)...)).AssertExitCode(noMatchExitCode)
}

// Result returns the result of run, or of the latest run if none is given.
func (e *Env) Result(run ...string) api.Result {
	e.T.Helper()
	var result api.Result
	output := e.Cordon(append([]string{"show", "--json"}, run...)...).AssertExitCode(0)
	Must(e.T, json.Unmarshal([]byte(output.Stdout), &result))
	return result
}

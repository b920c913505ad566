//go:build linux

// Package network tests the gateway through the real binary, with real clients
// and with servers in the tests' own network namespace.
package network

import (
	"bufio"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/cordon/cordon/internal/testkit"
	"github.com/cordon/cordon/internal/testkit/testnet"
	"github.com/cordon/cordon/sandbox/api"
)

func TestMain(m *testing.M) { testkit.Main(m) }

const token = "made-up-token-5f1c9e27b8d34a60"

// networkEnv is a test environment whose host trusts the CA of the test's servers.
type networkEnv struct {
	*testkit.Env
	net *testnet.Net
}

func newEnv(t *testing.T) *networkEnv { return setUpNetwork(t, testkit.New(t)) }

func setUpNetwork(t *testing.T, base *testkit.Env) *networkEnv {
	t.Parallel()
	env := &networkEnv{base, testnet.New(t)}
	env.Variables = append(env.Variables, "SSL_CERT_FILE="+env.net.CAFile, "TOKEN="+token)
	return env
}

// hostName returns a host name that no other test has.
func (env *networkEnv) hostName(label string) string {
	return label + "." + filepath.Base(env.Root) + ".test"
}

func (env *networkEnv) startServer(label string, handler http.Handler) string {
	env.net.Serve(env.hostName(label), handler)
	return env.hostName(label)
}

func (env *networkEnv) writePolicy(format string, args ...any) string {
	path := filepath.Join(env.Root, "policy.yml")
	env.Write(path, fmt.Sprintf(format, args...))
	return "--policy=" + path
}

// requireProgram adds the directory of program to PATH, unless PATH already has it.
func (env *networkEnv) requireProgram(program string) {
	if path := testkit.RequireProgram(env.T, program); env.Sh("command -v "+program+" || true") == "" {
		env.Variables = append(env.Variables, "PATH="+env.Sh("echo $PATH")+":"+filepath.Dir(path))
	}
}

func (env *networkEnv) readAuditLog() (events []api.Event) {
	for line := range strings.Lines(env.Cordon("audit").AssertExitCode(0).Stdout) {
		var event api.Event
		testkit.Must(env.T, json.Unmarshal([]byte(line), &event))
		events = append(events, event)
	}
	return events
}

func (env *networkEnv) requireDenial(target string) api.Denial {
	env.T.Helper()
	denied := env.Result().Denied
	i := slices.IndexFunc(denied, func(d api.Denial) bool { return d.Target == target })
	if i < 0 {
		env.T.Fatalf("%s is not among the denials %+v", target, denied)
	}
	return denied[i]
}

// assertNotStored fails if a file in Cordon's state or the repository contains value, plain or in base64.
func (env *networkEnv) assertNotStored(value string) {
	env.T.Helper()
	encodings := []string{value}
	for shift := range 3 {
		encoded := base64.StdEncoding.EncodeToString([]byte(strings.Repeat(":", shift) + value))
		encodings = append(encodings, encoded[4:len(encoded)-4])
	}
	for _, dir := range []string{env.Home + "/.local/state", env.Repo} {
		testkit.Must(env.T, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.Type().IsRegular() {
				return err
			}
			data, err := os.ReadFile(path)
			if slices.ContainsFunc(encodings, func(s string) bool { return strings.Contains(string(data), s) }) {
				env.T.Errorf("%s contains %s", path, value)
			}
			return err
		}))
	}
}

// interactiveRun is a run whose stdin and output the test handles line by line.
type interactiveRun struct {
	env   *networkEnv
	cmd   *exec.Cmd
	stdin io.WriteCloser
	lines *bufio.Scanner
}

func (env *networkEnv) startRun(script string, flags ...string) *interactiveRun {
	args := slices.Concat([]string{"run", "-q", "--timeout=2m"}, flags, []string{"--", "sh", "-ec", script})
	run := &interactiveRun{env: env, cmd: env.Command(testkit.Binary(), args...)}
	stdout, err := run.cmd.StdoutPipe()
	testkit.Must(env.T, err)
	run.lines = bufio.NewScanner(stdout)
	run.cmd.Stderr = run.cmd.Stdout
	run.stdin, err = run.cmd.StdinPipe()
	testkit.Must(env.T, err)
	testkit.Must(env.T, run.cmd.Start())
	env.T.Cleanup(func() {
		_ = run.cmd.Process.Signal(os.Interrupt)
		_ = run.cmd.Wait()
	})
	return run
}

func (run *interactiveRun) expectLine(line string) {
	run.env.T.Helper()
	run.lines.Scan()
	if run.lines.Text() != line {
		run.env.T.Fatalf("the run printed %q, expected %q", run.lines.Text(), line)
	}
}

// sendNewline unblocks a `read` in the script.
func (run *interactiveRun) sendNewline() { _, _ = io.WriteString(run.stdin, "\n") }

func (run *interactiveRun) waitForSuccess() {
	run.env.T.Helper()
	testkit.Must(run.env.T, run.cmd.Wait())
}

// startDaemon starts cmd, and returns once address accepts connections.
func (env *networkEnv) startDaemon(cmd *exec.Cmd, address string) {
	env.T.Helper()
	var log strings.Builder
	cmd.Stdout, cmd.Stderr = &log, &log
	testkit.Must(env.T, cmd.Start())
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()
	env.T.Cleanup(func() {
		_ = cmd.Process.Signal(os.Interrupt)
		<-exited
	})
	testkit.WaitUntil(env.T, address, func() bool {
		select {
		case <-exited:
			env.T.Fatalf("%s ended: %s", cmd.Path, &log)
		default:
		}
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
}

// echoServer responds with a description of each request, and records it.
type echoServer struct {
	mutex    sync.Mutex
	requests []string
}

func (s *echoServer) ServeHTTP(writer http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	_, password, _ := r.BasicAuth()
	line := fmt.Sprintf("%s %s %s auth=%s password=%s key=%s body=%s\n",
		r.Proto, r.Method, r.URL, r.Header.Get("Authorization"), password, r.Header.Get("X-Key"), body)
	s.mutex.Lock()
	s.requests = append(s.requests, line)
	s.mutex.Unlock()
	writer.Header().Set("X-Echo", r.Header.Get("Authorization"))
	_, _ = io.WriteString(writer, line)
}

func (s *echoServer) countOccurrences(substring string) int {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return strings.Count(strings.Join(s.requests, ""), substring)
}

func (s *echoServer) assertReceived(t *testing.T, expectedCount int, substring string) {
	t.Helper()
	if actual := s.countOccurrences(substring); actual != expectedCount {
		t.Errorf("the server received %q %d times, expected %d", substring, actual, expectedCount)
	}
}

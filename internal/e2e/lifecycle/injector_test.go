//go:build linux

package lifecycle

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/cordon/cordon/internal/testkit"
)

// faultKind is what happens to the call that a fault hits.
type faultKind string

const (
	faultNone faultKind = "none"
	// faultFail makes the call fail once, with an I/O error.
	faultFail faultKind = "fail"
	// faultKill ends a git process with SIGKILL, and fails any other call.
	faultKill faultKind = "kill"
	// faultCancel cancels the current command's context, and lets the call go on.
	faultCancel faultKind = "cancel"
	// faultOutage makes the call and all later ones fail, as when a daemon or a disk goes away.
	faultOutage faultKind = "outage"
)

var faultKinds = []faultKind{faultFail, faultKill, faultCancel, faultOutage}

const (
	socketName = "injector.sock"
	// realGitVariable tells the git wrapper which program to run.
	realGitVariable = "TEST_CORDON_REAL_GIT"
)

// injector counts the engine and git calls of one scenario, and applies kind to the call at index.
type injector struct {
	mutex sync.Mutex
	armed bool
	index int
	kind  faultKind
	// triggerCall, if set, is the only call that is counted.
	triggerCall string
	calls       []string
	cancel      context.CancelFunc
}

// decide records call and returns the fault for it.
func (i *injector) decide(call string) faultKind {
	i.mutex.Lock()
	defer i.mutex.Unlock()
	if !i.armed || i.triggerCall != "" && call != i.triggerCall {
		return faultNone
	}
	current := len(i.calls)
	i.calls = append(i.calls, call)
	switch {
	case current < i.index, current > i.index && i.kind != faultOutage:
		return faultNone
	case i.kind == faultCancel:
		i.cancel()
		return faultNone
	}
	return i.kind
}

func (i *injector) injectEngineFault(_ context.Context, call string) error {
	if i.decide(call) == faultNone {
		return nil
	}
	return fmt.Errorf("%s: %w", call, syscall.EIO)
}

func (i *injector) setArmed(armed bool) {
	i.mutex.Lock()
	defer i.mutex.Unlock()
	i.armed = armed
}

func (i *injector) listCalls() []string {
	i.mutex.Lock()
	defer i.mutex.Unlock()
	return slices.Clone(i.calls)
}

// newContext returns the context for the next command, which faultCancel cancels.
func (i *injector) newContext(t *testing.T) context.Context {
	ctx, cancel := context.WithCancel(t.Context())
	i.setCancel(cancel)
	return ctx
}

func (i *injector) setCancel(cancel context.CancelFunc) {
	i.mutex.Lock()
	defer i.mutex.Unlock()
	i.cancel = cancel
}

// serveGit answers the git wrappers that run below root.
func (i *injector) serveGit(t *testing.T, root string) {
	listener, err := net.Listen("unix", filepath.Join(root, socketName))
	testkit.Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			call, _ := bufio.NewReader(conn).ReadString('\n')
			_, _ = fmt.Fprintln(conn, i.decide("git "+strings.TrimSpace(call)))
			_ = conn.Close()
		}
	}()
}

// linkGitWrapper returns a directory in which git is this test binary.
func linkGitWrapper(t *testing.T) string {
	self, err := os.Executable()
	testkit.Must(t, err)
	dir := t.TempDir()
	testkit.Must(t, os.Symlink(self, filepath.Join(dir, "git")))
	return dir
}

// getSeed returns TEST_CORDON_SEED, which is 0 by default.
func getSeed() uint64 {
	seed, _ := strconv.ParseUint(os.Getenv("TEST_CORDON_SEED"), 10, 32)
	return seed
}

// runGitWrapper asks the injector of the enclosing scenario for a fault, and becomes the real git if there is none.
func runGitWrapper() error {
	args := os.Args[1:]
	for len(args) > 2 && args[0] == "-c" {
		args = args[2:]
	}
	switch requestFault(args[0]) {
	case faultKill:
		return syscall.Kill(os.Getpid(), syscall.SIGKILL)
	case faultFail, faultOutage:
		return errors.New("read error: Input/output error")
	}
	realGit, err := exec.LookPath(os.Getenv(realGitVariable))
	if err != nil {
		return err
	}
	return syscall.Exec(realGit, os.Args, os.Environ())
}

func requestFault(subcommand string) faultKind {
	workingDir, _ := os.Getwd()
	for _, dir := range []string{workingDir, os.Getenv("GIT_DIR")} {
		for ; len(dir) > 1; dir = filepath.Dir(dir) {
			conn, err := net.Dial("unix", filepath.Join(dir, socketName))
			if err != nil {
				continue
			}
			_, _ = fmt.Fprintln(conn, subcommand)
			answer, _ := bufio.NewReader(conn).ReadString('\n')
			return faultKind(strings.TrimSpace(answer))
		}
	}
	return faultNone
}

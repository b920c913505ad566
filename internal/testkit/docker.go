package testkit

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// BusyboxImage is the image that every test daemon starts with.
const BusyboxImage = "busybox:test"

// DaemonKind selects the configuration of a test daemon.
type DaemonKind string

// The kinds of daemon.
const (
	LocalDocker DaemonKind = "docker"
	// RemoteDocker cannot see the files of any Env, like a daemon in a VM.
	RemoteDocker DaemonKind = "blind"
	Podman       DaemonKind = "podman"
)

// Daemon is a temporary Docker daemon that scripts/test-docker runs.
type Daemon struct {
	// Host is the value for DOCKER_HOST. Root and OrdinaryUID may use it.
	Host        string
	dir, script string
	// shutdownPipe stops the daemon when it closes, which also happens if this process is killed.
	shutdownPipe *os.File
	watcher      *exec.Cmd
}

// StartDaemon starts a daemon that runs until Stop is called or this process exits.
// It requires root, and a working directory inside this module.
func StartDaemon(kind DaemonKind) (*Daemon, error) {
	script, err := findProjectFile("scripts/test-docker")
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("/var/tmp", "cordon-docker-")
	if err != nil {
		return nil, err
	}
	d := &Daemon{Host: "unix://" + dir + "/docker.sock", dir: dir, script: script}
	d.watcher = exec.Command("sh", "-c", `read -r _; exec "$0" down "$1"`, script, dir)
	d.watcher.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	d.watcher.Stdin, d.shutdownPipe = reader, writer
	if err := d.watcher.Start(); err != nil {
		return nil, err
	}
	options := map[DaemonKind][]string{RemoteDocker: {"--hide", os.TempDir()}, Podman: {"--podman"}}
	if err := d.runScript("up", options[kind]...); err != nil {
		d.Stop()
		return nil, err
	}
	return d, nil
}

func (d *Daemon) runScript(subcommand string, options ...string) error {
	output, err := exec.Command(d.script, append([]string{subcommand, d.dir}, options...)...).CombinedOutput()
	if err != nil {
		return fmt.Errorf("test-docker %s: %w: %s", subcommand, err, output)
	}
	return nil
}

// Restart kills the daemon and starts it again.
func (d *Daemon) Restart() error { return d.runScript("restart") }

// Stop stops the daemon and removes its data.
func (d *Daemon) Stop() {
	_ = d.shutdownPipe.Close()
	_ = d.watcher.Wait()
}

// Configure sets DOCKER_HOST in env to the daemon's socket.
func (d *Daemon) Configure(env *Env) { env.Variables = append(env.Variables, "DOCKER_HOST="+d.Host) }

// StartDedicatedDaemon starts a daemon that stops when t ends.
func StartDedicatedDaemon(t testing.TB, kind DaemonKind) *Daemon {
	t.Helper()
	requireDaemonPrograms(t, kind)
	d, err := StartDaemon(kind)
	Must(t, err)
	t.Cleanup(d.Stop)
	return d
}

var sharedDaemons sync.Map

// GetSharedDaemon returns the daemon of this kind that a package's tests share.
func GetSharedDaemon(t testing.TB, kind DaemonKind) *Daemon {
	t.Helper()
	requireDaemonPrograms(t, kind)
	start, _ := sharedDaemons.LoadOrStore(kind, sync.OnceValues(func() (*Daemon, error) { return StartDaemon(kind) }))
	d, err := start.(func() (*Daemon, error))()
	Must(t, err)
	return d
}

func requireDaemonPrograms(t testing.TB, kind DaemonKind) {
	t.Helper()
	RequireRoot(t)
	RequireProgram(t, "busybox")
	RequireProgram(t, "docker")
	if kind == Podman {
		RequireProgram(t, "podman")
	} else {
		RequireProgram(t, "dockerd")
	}
}

func findProjectFile(name string) (string, error) {
	module, err := exec.Command("go", "env", "GOMOD").Output()
	return filepath.Join(filepath.Dir(strings.TrimSpace(string(module))), name), err
}

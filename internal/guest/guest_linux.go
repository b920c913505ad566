package guest

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/signal"
	"runtime"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/layer"
	"github.com/cordon/cordon/internal/wire"
)

// guest implements wire.Guest.
type guest struct {
	server       *wire.Server
	reaper       *reaper
	pauser       pauser
	renames      renameHandler
	killWorkload func() // idempotent; returns after the last process has exited

	configureCalled atomic.Bool
	// configured is set after workDir, commands and spawner are.
	configured atomic.Bool
	workDir    string
	commands   commandFilter
	spawner    *spawner

	// The remaining fields are used only in containers that a runtime created.
	inPod         bool
	initConfig    *wire.InitConfig
	quota         *layer.Quota
	quotaExceeded atomic.Bool
	openLayers    sync.Map // layer name to layer.Reader
}

var (
	errNotConfigured     = errors.New("the sandbox is not configured")
	errAlreadyConfigured = errors.New("the sandbox is already configured")
)

// serveStream handles the host's requests until stream closes, then kills the workload.
func serveStream(stream io.ReadWriteCloser) error {
	g, err := newGuest()
	if err != nil {
		return err
	}
	defer g.killWorkload()
	g.server = wire.NewServer(stream)
	return g.server.Serve(g)
}

func newGuest() (*guest, error) {
	// Outside a sandbox's PID namespace, signalAll would kill the user's own processes.
	if os.Getpid() != 1 {
		return nil, errUsage
	}
	if err := setNonDumpable(); err != nil {
		return nil, err
	}
	// One P forks while the other answers the child's exec notification. More would only add threads.
	runtime.GOMAXPROCS(2)
	// These are caught and dropped, because the workload would inherit SIG_IGN.
	signal.Notify(make(chan os.Signal, 1), unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGABRT, unix.SIGTERM)
	unix.Umask(0o022)
	g := &guest{reaper: newReaper()}
	g.killWorkload = sync.OnceFunc(func() {
		g.reaper.killAll()
		g.renames.shutDown()
	})
	return g, nil
}

// signalAll sends signal to every process in the sandbox except the guest.
func signalAll(signal unix.Signal) { _ = unix.Kill(-1, signal) }

func (g *guest) Configure(setup wire.Config) error {
	if g.configureCalled.Swap(true) {
		return errAlreadyConfigured
	}
	if g.initConfig != nil {
		if err := g.finishInit(); err != nil {
			return err
		}
	}
	g.workDir = setup.WorkDir
	g.commands = commandFilter{rules: setup.DenyCommands, reportDenial: g.server.ReportCommandDenied}
	g.spawner = newSpawner(len(setup.DenyCommands) > 0)
	if err := setUpNetwork(g.server, setup); err != nil {
		return fmt.Errorf("set up network: %w", err)
	}
	listener, err := g.spawner.waitUntilReady()
	if err != nil {
		return err
	}
	if err := dropPrivileges(setup.UID, setup.GID); err != nil {
		return fmt.Errorf("drop privileges: %w", err)
	}
	if listener != nil {
		go listener.serve(g.handleSystemCall)
	}
	g.configured.Store(true)
	return nil
}

// handleSystemCall returns the errno with which call fails, or 0 to let the kernel execute it.
func (g *guest) handleSystemCall(call *systemCall) unix.Errno {
	if !call.isExec() {
		g.renames.prepareRename(call)
		return 0
	}
	err := g.commands.checkExec(call)
	if errors.Is(err, errMemoryUnreadable) && g.spawner.forking.Load() {
		return 0 // the guest's own child, whose command Start has checked
	}
	if err != nil {
		return unix.EPERM
	}
	return 0
}

func (g *guest) ExtractArchive(dir string, remove []string, archive io.Reader) error {
	switch {
	case g.configured.Load():
		return layer.Unpack(dir, remove, archive, nil)
	case g.initConfig != nil: // still running as root
		return layer.Unpack(dir, remove, archive, &layer.Owner{UID: int(g.initConfig.UID), GID: int(g.initConfig.GID)})
	}
	return errNotConfigured
}

func (g *guest) Pause() error { return g.pauser.pause() }

func (g *guest) Resume() error {
	g.pauser.resume()
	return nil
}

func (g *guest) Dial(port uint16) (*net.TCPConn, error) { return dialLoopback(port) }

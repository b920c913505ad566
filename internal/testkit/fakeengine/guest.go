package fakeengine

import (
	"context"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"

	"github.com/cordon/cordon/internal/layer"
	"github.com/cordon/cordon/internal/wire"
)

// searchPath is the PATH of commands. It is read before a test can put its own git in front.
var searchPath = os.Getenv("PATH")

// guest serves the requests of a run without a network or a terminal. The embedded interface is nil.
type guest struct {
	wire.Guest
	// ctx ends when the sandbox is killed.
	ctx    context.Context
	inject func(ctx context.Context, call string) error
	dir    string
	// busy is held while anything can write to dir.
	busy sync.Mutex
}

func (g *guest) Configure(wire.Config) error { return g.inject(g.ctx, "guest.Configure") }

func (g *guest) Resume() error { return nil }

func (g *guest) ExtractArchive(_ string, remove []string, archive io.Reader) error {
	g.busy.Lock()
	defer g.busy.Unlock()
	if err := g.inject(g.ctx, "guest.Put"); err != nil {
		return err
	}
	return layer.Unpack(g.dir, remove, archive, nil)
}

// Start runs command to its end before it returns.
func (g *guest) Start(command wire.Command, stdio wire.Stdio) (wire.ProcessHandle, error) {
	if err := g.inject(g.ctx, "guest.Start"); err != nil {
		return nil, err
	}
	g.busy.Lock()
	defer g.busy.Unlock()
	if err := g.ctx.Err(); err != nil {
		return nil, err
	}
	cmd := exec.Command(command.Args[0], command.Args[1:]...)
	cmd.Dir = g.dir
	cmd.Env = []string{"PATH=" + searchPath, "HOME=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1"}
	output, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil {
		return nil, err
	}
	return &exitedProcess{code: cmd.ProcessState.ExitCode(), output: output, stdout: stdio.Out}, nil
}

type exitedProcess struct {
	code   int
	output []byte
	stdout io.Writer
}

func (*exitedProcess) Signal(syscall.Signal) {}

func (*exitedProcess) Resize(wire.TerminalSize) {}

func (p *exitedProcess) Wait(func()) wire.ExitStatus {
	_, _ = p.stdout.Write(p.output)
	return wire.ExitStatus{Code: p.code}
}

package guest

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/wire"
)

const (
	defaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
	// deniedExitCode is a shell's exit code for a program that it cannot execute.
	deniedExitCode = 126
)

func (g *guest) Start(command wire.Command, stdio wire.Stdio) (wire.ProcessHandle, error) {
	if !g.configured.Load() {
		return nil, errNotConfigured
	}
	if len(command.Args) == 0 {
		return nil, wire.ErrNotFound
	}
	if g.inPod {
		command.Env = mergeImageEnv(command.Env, os.Environ())
	}
	dir := cmp.Or(command.Dir, g.workDir)
	if err := unix.Access(dir, unix.X_OK); err != nil {
		return nil, fmt.Errorf("enter working directory %s: %w", dir, err)
	}
	program, err := lookPath(command.Args[0], dir, command.Env)
	if err != nil {
		return nil, err
	}
	if rule, matchedArgs := g.commands.findRule(program, command.Args); rule != nil {
		g.commands.reportDenial(matchedArgs)
		fmt.Fprintln(stdio.Err, rule.Message)
		return deniedProcess{}, nil
	}
	streams, err := newProcessIO(command, stdio)
	if err != nil {
		return nil, err
	}
	defer streams.closeChildFDs()
	attributes := &syscall.ProcAttr{Dir: dir, Env: command.Env, Files: streams.childFDs[:], Sys: &streams.sysProcAttr}
	child, err := g.reaper.startChild(func() (int, error) { return g.execProgram(program, command.Args, attributes) })
	if err != nil {
		streams.closeParentFiles()
		return nil, err
	}
	streams.startCopying()
	return &process{child: child, streams: streams, isMain: command.Main, pauser: &g.pauser}, nil
}

func (g *guest) execProgram(program string, args []string, attributes *syscall.ProcAttr) (pid int, err error) {
	pid, err = g.spawner.forkExec(program, args, attributes)
	if errors.Is(err, unix.ENOEXEC) && !strings.ContainsRune(readFirstLine(program), 0) {
		// Like a shell, run a text file without #! as a shell script.
		pid, err = g.spawner.forkExec("/bin/sh", slices.Concat([]string{"sh", program}, args[1:]), attributes)
	}
	switch {
	case errors.Is(err, unix.ENOENT):
		return 0, fmt.Errorf("%w: its interpreter or loader is missing, or its #! line ends in CRLF",
			wire.ErrNotExecutable)
	case errors.Is(err, unix.ENOEXEC), errors.Is(err, unix.EACCES):
		return 0, fmt.Errorf("%w: %w", wire.ErrNotExecutable, err)
	case err != nil:
		return 0, fmt.Errorf("execute %s: %w", program, err)
	}
	return pid, nil
}

// lookPath resolves name like a shell with the working directory workDir and the environment env.
func lookPath(name, workDir string, env []string) (string, error) {
	searchDirs := []string{""}
	if !strings.Contains(name, "/") {
		searchDirs = filepath.SplitList(getSearchPath(env))
	}
	lookupErr := wire.ErrNotFound
	for _, searchDir := range searchDirs {
		path := resolvePath(workDir, resolvePath(searchDir, name))
		info, err := os.Stat(path)
		if err != nil || info.IsDir() && searchDir != "" {
			continue
		}
		if !info.IsDir() && unix.Access(path, unix.X_OK) == nil {
			return path, nil
		}
		lookupErr = wire.ErrNotExecutable
	}
	return "", lookupErr
}

// getSearchPath returns the value of PATH in env, or defaultPath.
func getSearchPath(env []string) string {
	for _, variable := range env {
		if path, ok := strings.CutPrefix(variable, "PATH="); ok {
			return path
		}
	}
	return defaultPath
}

// resolvePath prefixes a relative path with dir. It does not clean the result, because ".." may follow a symlink.
func resolvePath(dir, path string) string {
	if dir == "" || filepath.IsAbs(path) {
		return path
	}
	return dir + "/" + path
}

// process implements wire.ProcessHandle for a started command.
type process struct {
	*child
	streams *processIO
	pauser  *pauser
	isMain  bool
}

func (p *process) Signal(signal syscall.Signal) {
	select {
	case <-p.exited:
	default:
		_ = unix.Kill(-p.pid, signal)
	}
}

func (p *process) Resize(size wire.TerminalSize) { p.streams.resizeTerminal(size) }

func (p *process) Wait(onStop func()) wire.ExitStatus {
	for {
		select {
		case <-p.stopped:
			if p.streams.ptyMaster != nil && p.pauser.isStoppedByJobControl(p.pid) {
				onStop()
			}
		case <-p.exited:
			if p.isMain {
				signalAll(unix.SIGKILL)
			}
			p.streams.drainAndClose()
			if p.status.Signaled() {
				return wire.ExitStatus{Code: 128 + int(p.status.Signal()), Signal: p.status.Signal()}
			}
			return wire.ExitStatus{Code: p.status.ExitStatus()}
		}
	}
}

// deniedProcess implements wire.ProcessHandle for a command that commands.deny prevented from starting.
type deniedProcess struct{}

func (deniedProcess) Signal(syscall.Signal)       {}
func (deniedProcess) Resize(wire.TerminalSize)    {}
func (deniedProcess) Wait(func()) wire.ExitStatus { return wire.ExitStatus{Code: deniedExitCode} }

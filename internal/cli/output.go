package cli

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"

	"github.com/cordon/cordon/internal/report"
	"github.com/cordon/cordon/internal/termutil"
	"github.com/cordon/cordon/sandbox/api"
)

// checkedOutput is the process's stdout. It records the first failed write, so that no command exits 0
// with incomplete output, even where the caller of Write drops the error.
type checkedOutput struct {
	file       *os.File
	writeError atomic.Pointer[error]
}

func (o *checkedOutput) Write(data []byte) (int, error) {
	if len(data) == 0 {
		return 0, nil
	}
	n, err := o.file.Write(data)
	if err != nil {
		o.writeError.CompareAndSwap(nil, &err)
	}
	return n, err
}

func (o *checkedOutput) WriteString(data string) (int, error) { return o.Write([]byte(data)) }
func (o *checkedOutput) Close() error                         { return o.file.Close() }
func (o *checkedOutput) Fd() uintptr                          { return o.file.Fd() }

// checkOutput returns the final error of a command, given commandError and any failed write to stdout.
func (a *app) checkOutput(commandError error) error {
	writeError := a.stdout.writeError.Load()
	if writeError == nil {
		return commandError
	}
	code, isReported := errors.AsType[exitCode](commandError)
	if termutil.IsClosedPipe(*writeError) {
		if !isReported && api.Explain(commandError).Reason == api.ReasonInternalError {
			return exitCode(api.ExitSignal + int(syscall.SIGPIPE)) // silent, as if SIGPIPE had ended the process
		}
		return commandError
	}
	outputError := api.NewOutputError("stdout", *writeError)
	switch {
	case isReported && code == api.ExitEnvironment:
		return commandError // the run's summary already reports the failed write
	case isReported && code != api.ExitOK:
		a.reportError(outputError)
		return commandError
	default:
		return outputError
	}
}

// openUntrustedOutput returns a writer to stdout for data that a workload produced. On a terminal, each line passes
// through render. A pipe or a file receives the bytes unchanged.
func (a *app) openUntrustedOutput(render report.Renderer) io.WriteCloser {
	if !termutil.IsTerminal(a.stdout) {
		return nopWriteCloser{a.stdout}
	}
	return report.NewLineWriter(a.stdout, render, os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb")
}

type nopWriteCloser struct{ io.Writer }

func (nopWriteCloser) Close() error { return nil }

// shortenPath returns path relative to the working directory, if that is shorter.
func shortenPath(path string) string {
	workingDir, _ := filepath.Abs(".")
	relativePath, err := filepath.Rel(workingDir, path)
	if err != nil || len(relativePath) >= len(path) {
		return path
	}
	return relativePath
}

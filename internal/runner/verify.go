package runner

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path"
	"slices"

	"github.com/cordon/cordon/internal/changeset"
	"github.com/cordon/cordon/internal/engine"
	"github.com/cordon/cordon/internal/setup"
	"github.com/cordon/cordon/internal/store"
	"github.com/cordon/cordon/internal/supervisor"
	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/internal/wire"
	"github.com/cordon/cordon/sandbox/api"
)

// maxCheckOutput is how many bytes at the end of a check's output the result keeps.
const maxCheckOutput = 16 << 10

// checkError is a failed check, with its output for the next attempt.
type checkError struct {
	error
	output string
}

func (e checkError) Unwrap() error { return e.error }

// verify runs each check in a fresh sandbox on the collected changes. So a check proves the diff, and not files
// that the workload left behind.
func (e *executor) verify(ctx context.Context, setupLayer *setup.Layer) error {
	request := e.run.job.request
	for _, name := range request.Produces {
		if !e.hasFile(name) {
			cause := fmt.Sprintf("it did not produce `%s`", name)
			addCheck(e.run.record, api.Check{Command: "produces " + name, ExitCode: 1, Output: cause})
			return api.NewError(api.ReasonVerifyFailed, cause, "")
		}
	}
	for _, script := range request.Verify {
		e.run.config.Notify("checking: " + script)
		process := &checkProcess{script: script, record: e.run.record, output: e.run.console.Stderr}
		spec := sandboxSpec{role: store.RoleCheck, network: e.network, setupLayer: setupLayer, process: process}
		if err := e.runSandbox(ctx, spec); err != nil {
			return err
		}
	}
	return nil
}

// runChecksOnly is runTask without a workload.
func (e *executor) runChecksOnly(ctx context.Context) error {
	setupLayer, err := e.prepareSetupLayer(ctx)
	if err != nil {
		return err
	}
	defer setupLayer.Release()
	return e.verify(ctx, setupLayer)
}

// checkProcess is the sandboxProcess of one check.
type checkProcess struct {
	script string
	record *store.Run
	output io.Writer
}

func (p *checkProcess) execute(ctx context.Context, session *supervisor.Session, _ *engine.Plan) error {
	tail := textutil.NewTailBuffer(maxCheckOutput)
	output := io.MultiWriter(tail, p.output)
	exit, err := session.Execute(ctx, session.NewCommand("/bin/sh", "-c", p.script), wire.Stdio{Out: output, Err: output})
	if err != nil && ctx.Err() == nil {
		return err
	}
	if err != nil {
		signal := supervisor.GetStopSignal(ctx)
		exit = wire.ExitStatus{Code: api.ExitSignal + int(signal), Signal: signal}
	}
	check := api.Check{Command: p.script, ExitCode: exit.Code, Output: string(tail.Bytes())}
	addCheck(p.record, check)
	if err := supervisor.CheckExit(api.ReasonVerifyFailed, p.script, exit); err != nil {
		return checkError{error: fmt.Errorf("the check %w", err), output: check.Output}
	}
	return nil
}

func addCheck(run *store.Run, check api.Check) {
	run.Mutate(func(record *store.Record) { record.Result.Checks = append(record.Result.Checks, check) })
}

// hasFile reports whether the file or directory name exists once the collected changes are applied to the snapshot.
func (e *executor) hasFile(name string) bool {
	name = path.Clean(name)
	files := cmp.Or(e.run.record.Changes, &changeset.Changes{}).Files
	if slices.ContainsFunc(
		files,
		func(file changeset.File) bool { return file.New.Exists() && file.Path.IsWithin(name) },
	) {
		return true
	}
	if _, deleted := changeset.FindFile(files, changeset.Path(name)); deleted {
		return false
	}
	return slices.ContainsFunc(e.snapshot.LowerDirs, func(lower engine.LowerDir) bool {
		root, err := os.OpenRoot(lower.Dir)
		if err != nil {
			return false
		}
		defer root.Close()
		_, err = root.Lstat(name)
		return err == nil
	})
}

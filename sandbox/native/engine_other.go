//go:build !linux

package native

import (
	"context"
	"runtime"

	"github.com/cordon/cordon/internal/engine"
	"github.com/cordon/cordon/sandbox/api"
)

// enterSandbox does nothing, because this engine starts guests only on Linux.
func enterSandbox() {}

func newUnsupportedOSError() error {
	return newStartError("the native engine requires Linux, but this system is "+runtime.GOOS,
		"Start Docker and "+useDockerHint+".")
}

func (nativeEngine) GetCapabilities(context.Context, api.EngineConfig) (engine.Capabilities, error) {
	return engine.Capabilities{}, newUnsupportedOSError()
}

func (nativeEngine) Probe(context.Context, api.EngineConfig) []api.CheckResult {
	failure := api.Explain(newUnsupportedOSError())
	return []api.CheckResult{{Subject: "kernel", Status: api.CheckFailed, Detail: failure.Cause, Fix: failure.Fix}}
}

func (nativeEngine) Start(context.Context, *engine.Plan) (engine.Container, error) {
	return nil, newUnsupportedOSError()
}

func waitForGuestExit(context.Context, engine.SandboxRef) error { return nil }

func (nativeEngine) Remove(context.Context, engine.SandboxRef) error { return nil }

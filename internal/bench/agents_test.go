//go:build linux

package bench

import (
	"testing"

	"github.com/cordon/cordon/internal/testkit/agentcli"
	"github.com/cordon/cordon/internal/testkit/model"
	"github.com/cordon/cordon/internal/testkit/testnet"
)

// The mock model responds immediately, so these tasks are far shorter than real ones, and Cordon's share is far larger.
func BenchmarkAgents(b *testing.B) {
	testnet.New(b) // with no resolver to refuse it, a bare agent waits seconds for its vendor's name
	for _, cli := range agentcli.All() {
		server, env, outside := model.Start(b, model.Reply("")), newSmallRepo(b, 0), newSmallRepo(b, 0)
		cli.Configure(env, server.URL)
		cli.ConfigureUnsandboxed(outside, server.URL)
		env.Cordon("shim", cli.Name, "../shims").AssertExitCode(0)
		shim := env.Root + "/shims/" + cli.Name
		scripted := func(task trial) trial {
			return func() float64 {
				server.SetScript(model.Shell("git status"), model.Shell("grep -rc func ."), model.Shell(edit), model.Reply("Done."))
				return task()
			}
		}
		m := measureMedians(7, scripted(newCommandTrial(outside, cli.Path(), cli.BuildArgs("edit")...)),
			scripted(newCordonTrial(env, "run", "--agent", cli.Name, "--model", cli.Model, "edit")),
			scripted(newCommandTrial(env, shim, cli.BuildArgs("edit")...)))
		recordMeasurement(b, measurement{"a scripted task of " + cli.Name + "; bare", m[1], m[0], "ms", 1.05})
		recordMeasurement(b, measurement{"the same through its shim", m[2], m[0], "ms", 1.05})
		m = measureMedians(7, newCommandTrial(env, shim, "--version"), newCommandTrial(env, cli.Path(), "--version"))
		recordMeasurement(b, measurement{"its shim's `--version`; its own plus 50 ms", m[0], m[1] + 50, "ms", 1})
	}
}

//go:build linux

package company

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/cordon/cordon/internal/testkit"
)

func getProjectPath(t *testing.T, name string) string {
	path, err := filepath.Abs("../../../" + name)
	testkit.Must(t, err)
	return path
}

// runActionStep runs one of the action's scripts as a runner would.
func runActionStep(t *testing.T, env *testkit.Env, script string, inputs ...string) testkit.CommandResult {
	return env.Run(newActionStepCommand(t, env, script, inputs...))
}

func newActionStepCommand(t *testing.T, env *testkit.Env, script string, inputs ...string) *exec.Cmd {
	testkit.RequireProgram(t, "jq")
	cmd := env.Command(getProjectPath(t, "scripts/action/"+script))
	cmd.Env = slices.Concat(cmd.Env, []string{
		"CI=true", "RUNNER_TEMP=" + env.Root, "GITHUB_OUTPUT=" + env.Root + "/output",
		"GITHUB_STEP_SUMMARY=" + env.Root + "/summary", "INPUT_BASE=main",
	}, inputs)
	return cmd
}

func TestPromise4ACancelledJobExportsItsWork(t *testing.T) {
	for name, first := range map[string]string{"ends at once": "true", "ignores signals": "trap '' TERM INT"} {
		t.Run(name, func(t *testing.T) {
			env := newParallelEnv(t)
			publisher := createShallowClone(env)
			job := newActionStepCommand(t, env, "run", "INPUT_COMMAND="+first+"; touch half; echo ready; sleep 6000")
			testkit.Must(t, job.Start())
			testkit.WaitUntil(t, "the workload", func() bool { return env.Cordon("logs").Stdout == "ready\n" })
			testkit.Must(t, job.Process.Signal(syscall.SIGINT))
			_ = job.Wait()
			outputs := env.Read(env.Root + "/output")
			if !strings.HasPrefix(outputs, "exit-code=143\nreason=interrupted\nchanged=true\n") {
				t.Errorf("the outputs are %q", outputs)
			}
			publisher.Cordon("import", env.Root+"/cordon-results/run.cordon").AssertExitCode(0)
			publisher.Cordon("diff", "--stat").AssertExitCode(0).AssertContains("half")
		})
	}
}

func TestTheActionGoesFromATaskToAPullRequest(t *testing.T) {
	env := newParallelEnv(t)
	publisher := createShallowClone(env)
	log := runActionStep(t, env, "run", `INPUT_COMMAND=seq 100000 > numbers; printf '::error::forged\n::add-mask::x' >&2`,
		"INPUT_VERIFY=test -s numbers", "INPUT_FLAGS=--name=job\n\n--timeout=10m").AssertExitCode(0)
	stopToken := regexp.MustCompile(`^::stop-commands::([0-9a-f]{32})\n`).FindStringSubmatch(log.Stdout)
	if stopToken == nil || !strings.HasSuffix(log.Stdout, "\n::"+stopToken[1]+"::\n") || log.Stderr != "" ||
		!strings.Contains(log.Stdout, "::error::forged") {
		t.Errorf("the workload's output is not enclosed in stop-commands markers: %s", log)
	}
	outputs := env.Read(env.Root + "/output")
	if !strings.HasPrefix(outputs, "exit-code=0\nreason=ok\nchanged=true\n") ||
		!strings.Contains(env.Read(env.Root+"/summary"), "test -s numbers") {
		t.Errorf("the outputs are %q", outputs)
	}

	env.Write(env.Root+"/bin/gh", "#!/bin/sh\necho \"$@\" > ~/gh-called; echo https://forge.test/pull/1\n")
	path := env.Sh(`chmod +x ../bin/gh; rm ~/.gitconfig; echo "$PWD/../bin:$PATH"`)
	runActionStep(t, publisher, "publish", "PATH="+path, "INPUT_BRANCH=agent/1", "INPUT_TITLE=$(touch pwned) fix").
		AssertExitCode(0)
	actual := env.Sh("git log -1 --format=%s agent/1; git ls-tree --name-only agent/1")
	if actual != "$(touch pwned) fix\nREADME.md\nnumbers" {
		t.Errorf("the pushed branch has %q", actual)
	}
	body := env.Read(env.Root + "/cordon-results/body.md")
	if len(body) > 65536 || !strings.Contains(body, "The diff goes on") || strings.Count(body, "```")%2 != 0 ||
		!strings.Contains(env.Read(env.Root+"/output"), "url=https://forge.test/pull/1") {
		t.Errorf("the body has %d bytes, and ends %q", len(body), body[len(body)-200:])
	}
}

func TestPromise2TheActionTakesPolicyFromTheBase(t *testing.T) {
	env := newParallelEnv(t)
	env.Variables = append(env.Variables, "OURS=base-value", "THEIRS=runner-secret")
	env.Write(".cordon/policy.yml", "env: {pass: [OURS]}\nsecrets: {KEY: {from: 'cmd:sh ./key.sh', hosts: [api.test]}}\n")
	env.Sh(`echo 'echo made-up-key-value' > key.sh; git add -A; git commit -qm policy; git checkout -qb contribution
		echo 'env: {pass: [THEIRS]}' > .cordon/policy.yml; echo 'verify: "false"' > .cordon/config.yml; git add -A
		git commit -qm loosen`)
	env.RunInSandbox("env", "--trust").AssertExitCode(1).AssertContains("runner-secret")
	runActionStep(t, env, "run", "INPUT_COMMAND=env").AssertExitCode(0).AssertContains("base-value").
		AssertNotContains("runner-secret")
	env.Sh(`git checkout -q .; echo 'touch ~/pwned' > key.sh; git commit -qam script`)
	runActionStep(t, env, "run", "INPUT_COMMAND=env").AssertExitCode(3).AssertContains("not trusted")
	env.Sh("test ! -e ~/pwned")
}

func TestWorkflowsAndScriptsPassTheirLinters(t *testing.T) {
	t.Parallel()
	env := testkit.NewWithoutNamespace(t)
	actionlint := testkit.RequireProgram(t, filepath.Join(testkit.GetDependencyDir(), "conda/bin/actionlint"))
	// As local actions, their metadata and inputs are checked too.
	env.Sh(`cp -r ` + getProjectPath(t, ".github") + ` ` + getProjectPath(t, "action.yml") +
		` .; mkdir -p .github/workflows
		sed 's#cordon/cordon/\?\(.*\)@main#./\1#' ` + getProjectPath(t, "docs/examples/github-workflow.yml") +
		` > .github/workflows/agent.yml`)
	env.Run(env.Command(actionlint)).AssertExitCode(0)
	env.Dir = getProjectPath(t, "")
	testkit.RequireProgram(t, "shellcheck")
	env.Sh("shellcheck -x .ci/run $(find scripts -type f)")
}

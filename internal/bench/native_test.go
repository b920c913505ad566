//go:build linux

package bench

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/cordon/cordon/internal/testkit"
	"github.com/cordon/cordon/sandbox"
	"github.com/cordon/cordon/sandbox/api"
)

func BenchmarkStart(b *testing.B) {
	codex := findDependency(b, "npm/node_modules/@openai/codex-linux-*/vendor/*/bin/codex")
	for name, uid := range map[string]int{"root": 0, "a user": testkit.OrdinaryUID} {
		env := newSmallRepo(b, uid)
		compareTrials(b, "`run -- true` on small as "+name+"; `codex sandbox`", 0.5, 61,
			newCordonTrial(env, "run", "--", "true"), newCommandTrial(env, codex, "sandbox", "--", "true"))
	}
	env := newSmallRepo(b, 0)
	run := newCordonTrial(env, "run", "--", "true")
	compareTrials(b, "the same; `srt`", 0.5, 9, run, newCommandTrial(env, configureSRT(b, env, `"allowedDomains": []`),
		"true"))
	compareTrials(b, "the same; bubblewrap, the floor", 0, 31, run, newCommandTrial(env, "bwrap", "--unshare-all",
		"--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev", "true"))
	compareTrials(b, "with a host allowed and no connection; with none", 1.1, 61,
		newCordonTrial(env, "run", "--allow", "example.test", "--", "true"), run)

	session, err := sdk.NewClient(&sdk.Implementation{Name: "bench"}, nil).
		Connect(b.Context(), &sdk.CommandTransport{Command: env.Command(testkit.Binary(), "mcp")}, nil)
	testkit.Must(b, err)
	defer session.Close()
	shellRun := newCordonTrial(env, "run", "--", "/bin/sh", "-c", "true")
	compareTrials(b, "a run through MCP; the CLI", 1, 31, newTimedTrial(func() {
		response, err := session.CallTool(b.Context(),
			&sdk.CallToolParams{Name: "run_task", Arguments: map[string]string{"command": "true"}})
		if err != nil || response.IsError {
			b.Fatal(response, err)
		}
	}), shellRun)
	b.Setenv("HOME", env.Home)
	client, err := sandbox.Open(sandbox.Options{Dir: env.Repo})
	testkit.Must(b, err)
	compareTrials(b, "a run through the Go API; the CLI", 1, 31, newTimedTrial(func() {
		_, err := client.Run(b.Context(), api.Request{Command: []string{"true"}})
		testkit.Must(b, err)
	}), run)
}

func BenchmarkEdit(b *testing.B) {
	for _, repo := range []struct {
		name   string
		make   func(*testing.B) *testkit.Env
		rounds int
	}{{"mid", newMediumRepo, 5}, {"big", newLargeRepo, 3}} {
		env := withDocker(b, repo.make(b))
		m := measureMedians(repo.rounds, newShellTrial(env, baselineScript).withSetup(env, clearTrees),
			newShellTrial(env, editAndDiff).withSetup(env, "rm -rf ~/.local/state; sync"))
		warm := measureMedians(9, newShellTrial(env, editAndDiff).withSetup(env, hostEdit))
		recordMeasurement(b, measurement{"edit and diff on " + repo.name + "; the usual recipe", warm[0], m[0], "ms",
			1.0 / 25})
		recordMeasurement(b, measurement{"the same on " + repo.name + " with no snapshot yet", m[1], m[0], "ms", 0.5})
	}
}

// wrapWithTimer makes script print its duration in microseconds, which excludes the start of the sandbox.
func wrapWithTimer(script string) string {
	return `s=$EPOCHREALTIME; { ` + script + `; } >/dev/null; e=$EPOCHREALTIME; echo $((${e/./} - ${s/./}))`
}

func BenchmarkInside(b *testing.B) {
	env := newMediumRepo(b)
	env.Variables = append(env.Variables, "PATH="+runGoTool(b, "env", "GOROOT")+"/bin:"+env.Sh("echo $PATH"))
	micros := func(program string, args ...string) trial {
		return func() float64 {
			return parseNumber(b, env.Run(env.Command(program, args...)).AssertExitCode(0).Stdout) / 1000
		}
	}
	status := wrapWithTimer("git status")
	compareTrials(b, "the first `git status` inside, on mid; bare", 3, 9, micros(testkit.Binary(), "run", "--", "bash",
		"-c", status), micros("bash", "-c", status))
	const test = "go test -count=1 encoding/csv text/template go/scanner"
	compareTrials(b, "a whole run of `go test`, from a warm cache; bare", 1.05, 7,
		newCordonTrial(env, "run", "--", "sh", "-c", test).withSetup(env, test), newShellTrial(env, test))
}

func buildTaskFileScript(count int) string {
	return fmt.Sprintf(`(echo tasks:; seq -f '  - {name: t%%g, command: "true"}' %d) > ../tasks.yml`, count)
}

// measurePeakMemory runs cordon and returns its duration and peak resident memory in MB.
// The kernel's rusage for a child would start from this process's size.
func measurePeakMemory(env *testkit.Env, args ...string) (milliseconds, megabytes float64) {
	cmd := env.Command(testkit.Binary(), args...)
	milliseconds = newTimedTrial(func() {
		testkit.Must(env.T, cmd.Start())
		for ; ; time.Sleep(10 * time.Millisecond) {
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid))
			_, size, alive := strings.Cut(string(status), "VmHWM:")
			if _, _ = fmt.Sscan(size, &megabytes); !alive {
				break
			}
		}
		testkit.Must(env.T, cmd.Wait())
	})()
	return milliseconds, megabytes / 1024
}

func BenchmarkStore(b *testing.B) {
	one, many := newSmallRepo(b, 0), newSmallRepo(b, 0)
	many.Sh(buildTaskFileScript(999) + "; cordon batch ../tasks.yml")
	const pending = "cordon run -- sh -c '" + edit + "'"
	for _, env := range []*testkit.Env{one, many} {
		env.Sh(pending)
	}
	for _, subcommand := range []string{"list", "show", "diff"} {
		compareTrials(b, "`"+subcommand+"` with 1,000 stored runs; with one", 2, 21, newCordonTrial(many, subcommand),
			newCordonTrial(one, subcommand))
	}
	compareTrials(b, "`status --oneline` with 1,000 stored runs; `version`", 2, 21,
		newCordonTrial(many, "status", "--oneline"), newCordonTrial(many, "version"))
	const next = "cordon merge || true; " + pending
	compareTrials(b, "`merge` with 1,000 stored runs; with a few", 2, 9, newCordonTrial(many, "merge").withSetup(many,
		next), newCordonTrial(one, "merge").withSetup(one, next))
	_, smallOutputMemory := measurePeakMemory(one, "run", "--", "head", "-c", "100M", "/dev/zero")
	_, largeOutputMemory := measurePeakMemory(one, "run", "--", "head", "-c", "1G", "/dev/zero")
	recordMeasurement(b, measurement{"memory with 1 GB of output; with 100 MB", largeOutputMemory, smallOutputMemory, "MB",
		1.2})
}

func BenchmarkMany(b *testing.B) {
	env := withDocker(b, newMediumRepo(b))
	env.Sh("cordon run -- true; " + buildTaskFileScript(100))
	time100, memory100 := measurePeakMemory(env, "batch", "../tasks.yml", "--jobs=2")
	env.Sh(buildTaskFileScript(1000))
	time1000, memory1000 := measurePeakMemory(env, "batch", "../tasks.yml", "--jobs=2", "--again")
	env.Write("../recipe", baselineScript)
	baselineTime := newShellTrial(env, "for i in 1 2; do (for n in 1 2 3; do sh -e ../recipe; done) & done; wait")() / 6
	recordMeasurement(b, measurement{"a task of 1,000 on mid, two at a time; the usual recipe", time1000 / 1000,
		baselineTime, "ms", 1.0 / 25})
	recordMeasurement(b, measurement{"time for 1,000 tasks; for 100", time1000, time100, "ms", 11})
	recordMeasurement(b, measurement{"memory for 1,000 tasks; for 100", memory1000, memory100, "MB", 10})

	const used = `awk '/^MemAvailable/ { print -$2 / 1024 }' /proc/meminfo`
	before := parseNumber(b, env.Sh(clearTrees+"; sleep 5; "+used))
	env.Sh("seq 100 | xargs -P 100 -I{} cordon run --detach --name crowd{} -- sleep 600")
	during, snapshots := parseNumber(b, env.Sh(used)),
		parseNumber(b, env.Sh("find ~/.local/state -type d -name src1 -prune | wc -l"))
	env.Sh("seq 100 | xargs -P 10 -I{} cordon stop crowd{}")
	recordMeasurement(b, measurement{"the machine's memory for each of 100 live runs; the budget", (during - before) / 100,
		30, "MB", 1})
	recordMeasurement(b, measurement{"snapshots on disk for them; one", snapshots, 1, "", 1})
}

// BenchmarkGrowth compares each large input with one of a tenth its size. Linear growth is 10.
func BenchmarkGrowth(b *testing.B) {
	const history = `seq %d000 | awk '{ print "commit refs/heads/long\ncommitter T <t@example.com> " $1 " +0000\ndata ` +
		`1\nx\nM 644 inline f" $1 %% 100 "\ndata " length($1) "\n" $1 }' | git fast-import --quiet`
	const modules = `echo node_modules > .gitignore; echo {} > package.json
		for i in $(seq %d); do mkdir -p node_modules/p$i
		head -c 100M /dev/urandom | split -b 20K -a 3 - node_modules/p$i/; done`
	const cycle = "cordon run -q -- sh -c '%s'; cordon diff > /dev/null; cordon merge"
	for _, input := range []struct{ what, prepare, work string }{
		{"the first run on 100,000 commits", history, "cordon run -- true # %d"},
		{"the first run with 1 GB of `node_modules`", modules, "cordon run -- true # %d"},
		{"a later run with it", modules + "; sleep 2; cordon run -- true", "cordon run -- true # %d"},
		{"run, diff and merge of 10,000 new files", ": %d",
			fmt.Sprintf(cycle, "mkdir new; seq %d000 | split -l 1 -a 4 - new/")},
		{"run, diff and merge of a 500 MB file", ": %d", fmt.Sprintf(cycle, "head -c $((%d * 50))M /dev/urandom > large")},
	} {
		var times []float64
		for _, scale := range []int{1, 10} {
			env, size := testkit.New(b), scale
			if input.prepare == history {
				size *= 10
			}
			times = append(times, newShellTrial(env, fmt.Sprintf(input.work, size)).withSetup(env,
				fmt.Sprintf(input.prepare, size)+"; sync")())
			env.Sh("rm -rf ../home ../repo")
		}
		recordMeasurement(b, measurement{input.what + "; a tenth of that", times[1], times[0], "ms", 12})
	}
}

//go:build linux

package supervise

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cordon/cordon/internal/testkit"
	"github.com/cordon/cordon/sandbox/api"
)

// runAndKillAfter runs cordon and kills it after a delay, unless it has exited. It returns the stdout.
func runAndKillAfter(env *testkit.Env, delay time.Duration, args ...string) string {
	var output strings.Builder
	cmd := env.Command(testkit.Binary(), args...)
	cmd.Stdout, cmd.WaitDelay = &output, time.Minute
	if err := cmd.Start(); err != nil {
		env.T.Errorf("start cordon %q: %v", args, err)
		return ""
	}
	defer time.AfterFunc(delay, func() { _ = cmd.Process.Kill() }).Stop()
	_ = cmd.Wait()
	return output.String()
}

func listResults(env *testkit.Env) (all []api.Result) {
	testkit.Must(env.T, json.Unmarshal([]byte(env.Cordon("list", "--json").AssertExitCode(0).Stdout), &all))
	return all
}

func TestPromise4NoChangeIsLostToRandomKills(t *testing.T) {
	env := newParallelEnv(t)
	// The delays span a whole command on this machine, however busy it is.
	startTime := time.Now()
	env.RunInSandbox("echo 0 > warm; git add warm; git commit -qm warm").AssertExitCode(0)
	maxDelay := 2 * time.Since(startTime)
	const workers, rounds = 3, 12
	var written sync.Map
	var group sync.WaitGroup
	for worker := range workers {
		group.Go(func() {
			random := rand.New(rand.NewPCG(6, uint64(worker)))
			delay := func() time.Duration { return time.Duration(random.Float64() * float64(maxDelay)) }
			for round := range rounds {
				name := fmt.Sprintf("file-%d-%d", worker, round)
				script := "echo " + name + " > " + name + "; echo written"
				if random.IntN(2) == 0 {
					script += "; git add " + name + "; git commit -qm " + name + " " + name
				}
				if strings.Contains(runAndKillAfter(env, delay(), "run", "--name", name, "--", "sh", "-c", script), "written") {
					written.Store(name, true)
				}
				runAndKillAfter(env, delay()/2, [][]string{{"merge", name}, {"merge", name}, {"gc", "--retention", "1h"},
					{"list"}}[random.IntN(4)]...)
			}
		})
	}
	group.Wait()
	testkit.WaitUntil(t, "recovery", func() bool {
		return !strings.Contains(env.Cordon("status", "--oneline").AssertExitCode(0).Stdout, "running")
	})
	for _, result := range listResults(env) {
		if env.Read(fmt.Sprintf(".cordon/results/task-%d-result.json", result.ID)) == "" {
			t.Errorf("run %d has no result files", result.ID)
		}
		env.Cordon("merge", fmt.Sprint(result.ID)).AssertExitCode(0)
	}
	count := 0
	written.Range(func(key, _ any) bool {
		name := key.(string)
		if count++; env.Read(name) != name+"\n" {
			t.Errorf("%s is lost", name)
		}
		return true
	})
	if env.Sh("git fsck --no-dangling 2>&1; find .git -name '*.lock'") != "" || count == 0 {
		t.Errorf("the repo is damaged, or all %d runs were killed before they wrote a file", workers*rounds)
	}
}

func TestPromise4AFullDiskLosesNothing(t *testing.T) {
	env := newParallelEnv(t)
	testkit.RequireRoot(t)
	env.Write(env.Root+"/script",
		`truncate -s 40M ../image; mkfs.ext4 -qm 0 ../image; mkdir ../disk; mount -o loop ../image ../disk
		export CORDON_HOME=$PWD/../disk/state
		cordon run -- sh -c 'echo earlier > earlier'
		head -c 8M /dev/zero > ../disk/ballast
		cordon run -- sh -c 'echo kept > kept; seq 100000 > numbers; cat /dev/zero > /tmp/fill; cat /dev/zero > ~/fill; `+
			`true' || echo "the run exited $?"
		cat /dev/zero > ../disk/more || true
		for args in list gc 'show 1' 'run -- true' 'merge 1'; do cordon $args || echo "$args exited $?"; done
		rm ../disk/ballast ../disk/more
		cordon merge 1; cordon merge 2; cordon run -- true`)
	env.Run(env.Command("unshare", "--mount", "--propagation=private", "sh", "-e", env.Root+"/script")).AssertExitCode(0).
		AssertContains("No space left").AssertNotContains("exited 2", "damaged")
	if env.Read("earlier")+env.Read("kept") != "earlier\nkept\n" || !strings.HasSuffix(env.Read("numbers"), "\n100000\n") {
		t.Error("a change is lost")
	}
}

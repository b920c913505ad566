//go:build linux

package state

import (
	"bufio"
	"testing"

	"github.com/cordon/cordon/internal/testkit"
)

func TestKillDuringADirectoryRenameKeepsItsContent(t *testing.T) {
	env := newParallelEnv(t)
	env.Sh(`mkdir -p big/nested; for name in a b c d e f; do mkdir big/$name
		echo $name | tee big/$name/file > big/$name.txt
		done; cd big/nested; seq 2000 | split -l1 -a3`)
	const edit = `for name in a b c d e f; do echo edited >> big/$name.txt; rm big/$name/file; echo new > big/$name/new
		done; echo edited > big/nested/xaaa; rm big/nested/xaab`
	const printContent = "find . -type f -exec cksum {} + | sort"
	expected := env.Sh("mkdir ../expected; cp -a big ../expected; cd ../expected; " + edit + "; cd big; " + printContent)

	// The guest moves the files one by one. The workload reports when it has moved some of them.
	run := env.Command(testkit.Binary(), "run", "--", "sh", "-c", edit+`
		mv big renamed &
		while set -- big/nested/*; [ $# -gt 1950 ]; do :; done; echo ready; sleep 600`)
	stdout, err := run.StdoutPipe()
	testkit.Must(t, err)
	testkit.Must(t, run.Start())
	_, err = bufio.NewReader(stdout).ReadString('\n')
	testkit.Must(t, run.Process.Kill())
	_ = run.Wait()
	testkit.Must(t, err)

	testkit.WaitUntil(t, "recovery", func() bool { return env.Result("1").State.Ended() })
	env.Cordon("merge").AssertExitCode(0)
	assertOutput(env, "find . -name '.cordon-*'", "")
	// On a busy machine the rename can finish before the kill arrives.
	if env.Sh("cd big 2>/dev/null || cd renamed; "+printContent) != expected {
		t.Errorf("the directory's content differs from what the workload wrote:\n%s", env.Cordon("diff", "--stat").Stdout)
	}
}

func TestFilesInAStagingDirectoryOfTheWorkloadAreValidated(t *testing.T) {
	env := newParallelEnv(t)
	env.Write("../policy.yml", "files: {hide: [secret]}\n")
	env.RunInSandbox(`mkdir .cordon-copy-up; echo staged | `+
		`tee .cordon-copy-up/secret .cordon-copy-up/+a > .cordon-copy-up/b
		echo original content | tee +a > b`, "--policy=../policy.yml").AssertExitCode(0)
	env.Cordon("merge").AssertExitCode(0)
	assertOutput(env, "cat +a b; git status --short", "original content\noriginal content\n?? +a\n?? b")
}

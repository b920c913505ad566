//go:build linux

package compat

import (
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/testkit"
	"github.com/cordon/cordon/sandbox/api"
)

// everyKindOfChange makes a commit, a binary executable, a symlink, a deletion and a denied connection.
const everyKindOfChange = `echo one > one; git add one; git commit -qm inside
	printf '\0\1' > binary; chmod +x binary; ln -s one link; rm README.md
	echo printed; curl -s http://denied.test || true`

const checkEveryKindOfChange = `test -x binary; test "$(cat link)" = one; test ! -e README.md`

func TestReleasedRunsCanBeReadContinuedAndMerged(t *testing.T) {
	t.Parallel()
	testkit.RequireProgram(t, "curl")
	testkit.RunAsEachUser(t, func(t *testing.T, env *testkit.Env) {
		t.Parallel()
		f := wrapEnv(env)
		f.runReleasedScript("echo merged > merged", "--name=merged", "--apply")
		f.runReleasedScript(everyKindOfChange, "--name=parent", "--allow=other.test", "--verify=test -e one",
			"--env=COLOR=blue", "--timeout=10m", "--max-retries=1")
		f.runReleasedScript("cp one two", "--name=child", "--from=parent")
		f.runReleasedScript("echo a > first; echo b > second", "--name=partial")
		f.runReleased("merge", "partial", "--only", "first")
		f.runReleasedScript("touch unwanted", "--name=discarded")
		f.runReleased("discard", "discarded", "--yes")

		runs := []string{"merged", "parent", "child", "partial", "discarded"}
		expectedList := f.runReleased("list", "--json")
		expected := map[[2]string]string{}
		for _, run := range runs {
			expected[[2]string{"show", run}] = f.runReleased("show", "--json", run)
			for _, subcommand := range []string{"logs", "audit"} {
				expected[[2]string{subcommand, run}] = f.runReleased(subcommand, run)
			}
		}
		for _, run := range []string{"parent", "child"} {
			expected[[2]string{"diff", run}] = f.runReleased("diff", run)
		}
		const printRequest = "jq '{request, changes}' ~/.local/state/cordon/trees/*/runs/2/record.json"
		expectedRequest := f.Sh(printRequest)

		assertContainsJSON(t, "list", expectedList, f.Cordon("list", "--json").AssertExitCode(0).Stdout)
		f.Cordon("list").AssertExitCode(0).AssertContains(runs...)
		for args, output := range expected {
			if args[0] == "show" {
				assertContainsJSON(t, args[1], output, f.Cordon("show", "--json", args[1]).AssertExitCode(0).Stdout)
			} else if actual := f.Cordon(args[:]...).AssertExitCode(0).Stdout; actual != output {
				t.Errorf("%s printed:\n%s\nexpected:\n%s", args, actual, output)
			}
		}

		f.Cordon("gc").AssertExitCode(0)
		f.RunInSandbox("cp two three", "--from=child", "--verify", checkEveryKindOfChange).AssertExitCode(0)
		if id := f.Result().ID; id != len(runs)+1 {
			t.Errorf("the next run has ID %d, expected %d", id, len(runs)+1)
		}
		f.Cordon("merge", "parent").AssertExitCode(0)
		assertContainsJSON(t, "rewritten record", expectedRequest, f.Sh(printRequest))
		f.Cordon("merge", "6").AssertExitCode(0)
		f.Sh("echo edited > first")
		f.Cordon("merge", "partial").AssertExitCode(0)
		f.Sh(checkEveryKindOfChange + "; git fsck; test ! -e unwanted")
		f.assertOutput("cat merged three first second; git log -1 --format=%s", "merged\none\nedited\nb\ninside")
		f.assertReview("child", api.ReviewMerged)
	})
}

func TestReleasedAgentRunContinuesItsConversation(t *testing.T) {
	f := newFixture(t)
	f.Write(f.Home+"/.config/cordon/agents/stub.yml", `program: stub
unattended: ["{{prompt}}", "{{resume}}"]
resume: "{{session}}"
state: [.stub/sessions]
output:
  - {session: session}
  - {message: said}
`)
	f.Write(f.Root+"/bin/stub", `#!/bin/sh
mkdir -p ~/.stub/sessions; echo "$1" >> ~/.stub/sessions/log
cp ~/.stub/sessions/log transcript; echo "$2" > resumed; touch "file-$1"
echo '{"session": "session-7"}'; echo '{"said": "finished"}'
`)
	f.Variables = append(f.Variables, "PATH="+f.Sh(`chmod +x ../bin/stub; echo "`+f.Root+`/bin:$PATH"`))
	f.runReleased("run", "--agent=stub", "--verify=test ! -e file-forbidden", "first")
	assertContainsJSON(t, "result", f.runReleased("show", "--json"), f.Cordon("show", "--json").AssertExitCode(0).Stdout)

	f.Cordon("say", "1", "forbidden").AssertExitCode(1).AssertContains("file-forbidden")
	f.Cordon("say", "1", "second").AssertExitCode(0)
	f.Cordon("merge", "3").AssertExitCode(0)
	f.assertOutput("cat transcript resumed; ls file-*", "first\nsecond\nsession-7\nfile-first\nfile-second")
}

func TestReleasedTrustStillApplies(t *testing.T) {
	f := newFixture(t)
	f.Write(".cordon/policy.yml", "network:\n  allow:\n    - trusted.test\n")
	f.Write(".cordon/config.yml", "setup:\n  command: sh prepare.sh\n")
	f.Write("prepare.sh", "echo prepared > ~/marker\n")
	f.RunInSandbox("true").AssertExitCode(3).AssertContains("trust")
	f.runReleased("policy", "trust")
	f.runReleasedScript("true")
	f.RunInSandbox("cat ~/marker").AssertExitCode(0).AssertContains("prepared")
	f.Write(".cordon/policy.yml", "network:\n  allow:\n    - untrusted.test\n")
	f.RunInSandbox("true").AssertExitCode(3).AssertContains("trust")
}

func TestReleasedBatchContinuesWithoutRepeatingTasks(t *testing.T) {
	f := newFixture(t)
	const tasks = `tasks:
  - {name: spec, command: "echo spec > spec", produces: [spec], verify: "test -s spec", timeout: 10m, max_retries: 1}
  - {name: build, needs: [spec], requires: [spec], command: [cp, spec, build], require_changes: true}
`
	f.Write("../tasks.yml", tasks)
	f.runReleased("batch", "../tasks.yml")
	f.Write("../tasks.yml", tasks+"  - {name: package, needs: [build], command: [cp, build, package]}\n")
	f.Cordon("batch", "../tasks.yml").AssertExitCode(0)
	if id := f.Result("package").ID; id != 3 {
		t.Errorf("the added task has run ID %d, expected 3: finished tasks ran again", id)
	}
	f.Cordon("merge", "package").AssertExitCode(0)
	f.assertOutput("cat spec build package", "spec\nspec\nspec")
}

func TestReleasedExportCanBeImported(t *testing.T) {
	f := newFixture(t)
	testkit.RequireProgram(t, "curl")
	f.Sh("git clone -q . ../clone")
	f.runReleasedScript(everyKindOfChange, "--name=job", "--allow=other.test")
	f.runReleased("export", "job", "../run.cordon")
	expected := map[string]string{"diff": f.runReleased("diff"), "audit": f.runReleased("audit")}

	f.Dir = f.Root + "/clone"
	f.Cordon("import", "../run.cordon").AssertExitCode(0)
	for subcommand, output := range expected {
		if actual := f.Cordon(subcommand, "job").AssertExitCode(0).Stdout; actual != output || actual == "" {
			t.Errorf("%s printed:\n%s\nexpected:\n%s", subcommand, actual, output)
		}
	}
	f.Cordon("merge", "job").AssertExitCode(0)
	f.assertOutput(checkEveryKindOfChange+"; git log -1 --format=%s", "inside")
}

func TestReleasedReceiptVerifiesAndCanBeSignedAgain(t *testing.T) {
	f := newFixture(t)
	testkit.RequireProgram(t, "curl")
	testkit.RequireProgram(t, "openssl")
	f.Sh("cd ..; openssl genpkey -algorithm ed25519 > key.pem; openssl pkey -in key.pem -pubout -out public.pem")
	f.runReleasedScript(everyKindOfChange, "--allow=other.test", "--verify=test -e one")
	f.Write("../released.json", f.runReleased("receipt", "sign", "1", "--key=../key.pem"))
	expected := f.runReleased("receipt", "verify", "../released.json", "--key=../public.pem")
	if !strings.Contains(expected, "test -e one") {
		t.Fatalf("the released receipt lacks the check: %s", expected)
	}

	f.Sh("cordon audit 1 > ../audit; cordon receipt sign 1 --key=../key.pem > ../current.json")
	for _, file := range []string{"../released.json", "../current.json"} {
		verified := f.Cordon("receipt", "verify", file, "--key=../public.pem",
			"--patch=.cordon/results/task-1.patch", "--audit=../audit")
		assertContainsJSON(t, file, expected, verified.AssertExitCode(0).Stdout)
	}
}

func TestReleasedRunsFollowARepositoryThatMovedBeforeTheUpgrade(t *testing.T) {
	f := newFixture(t)
	f.runReleasedScript("echo work > work")
	f.Sh("cp -a . ../copy")
	f.assertOutput("cd ../copy; cordon list --json", "[]")
	f.Sh("mv ../repo ../renamed")
	f.Dir = f.Root + "/renamed"
	f.RunInSandbox("cp work more", "--from=1").AssertExitCode(0)
	f.Cordon("merge", "2").AssertExitCode(0)
	f.assertOutput("cat more", "work")
}

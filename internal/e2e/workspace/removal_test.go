package workspace

import (
	"regexp"
	"strings"
	"testing"
)

const commitFileScript = "echo a > a; git add a; git commit -qm a; "

func TestOverwrittenUncommittedContentIsReportedAndRecoverable(t *testing.T) {
	t.Parallel()
	const filterScript = "git config filter.rot.clean 'tr a-z n-za-m'; git config filter.rot.smudge 'tr a-z n-za-m'; " +
		"echo 'f filter=rot' > .gitattributes; echo f > f; git add .; git commit -qm f; "
	for name, test := range map[string]struct{ setup, script, path, expected string }{
		"reset":         {"echo mine >> a", "git reset -q --hard; echo x >> a; git commit -qam x", "a", "a\nmine"},
		"untracked":     {"echo draft > u", "echo other > u", "u", "draft"},
		"dropped stash": {"echo mine >> a", "git stash -qu; git stash drop -q; echo x >> a", "a", "a\nmine"},
		"filtered":      {filterScript + "echo mine >> f", "echo other > f", "f", "f\nmine"},
		"appended line": {setup: "echo mine >> a; echo draft > u", script: "echo x >> a; echo x >> u"},
		"edited line":   {setup: "echo 'limit = 10' >> a", script: "sed -i s/10/20/ a"},
	} {
		t.Run(name, func(t *testing.T) {
			env := newWorkspaceEnv(t)
			env.Sh(commitFileScript + test.setup)
			env.RunInSandbox(test.script).AssertExitCode(0)
			output := env.merge()
			hint := regexp.MustCompile("removed uncommitted content.*`(git show \\w+:)PATH`").FindStringSubmatch(output.Stderr)
			if (hint != nil) != (test.path != "") {
				t.Fatalf("expected a warning: %t, but %s", test.path != "", output)
			}
			if hint != nil {
				env.assertOutput(hint[1]+test.path, test.expected)
			}
		})
	}
}

func TestDiffShowsTheRemovalOfStagedOnlyContent(t *testing.T) {
	env := newWorkspaceEnv(t)
	env.Sh(commitFileScript + "echo precious > a; git add a; echo a > a")
	env.RunInSandbox("git reset -q").AssertExitCode(0)
	env.Cordon("diff", "1").AssertExitCode(0).AssertContains("-precious")
	output := env.merge()
	blob := regexp.MustCompile(`staged as blob (\w+)`).FindStringSubmatch(output.Stderr)
	if blob == nil {
		t.Fatalf("expected a warning, but %s", output)
	}
	env.assertOutput("git show "+blob[1], "precious")
	env.Sh("git gc -q --prune=now")
	env.Cordon("diff", "1").AssertExitCode(0).AssertContains("-precious")
}

func TestMergeNamesOnlyABranchThatReceivedCommits(t *testing.T) {
	t.Parallel()
	for script, expected := range map[string]string{
		"git branch backup; echo x >> a": "",
		"git branch backup; git switch -qc side; echo x >> a; git commit -qam x; git switch -q main": "side",
	} {
		t.Run(script, func(t *testing.T) {
			env := newWorkspaceEnv(t)
			env.Sh(commitFileScript + "true")
			env.RunInSandbox(script).AssertExitCode(0)
			output := env.merge()
			_, branch, _ := strings.Cut(output.Stdout+output.Stderr, " on the branch ")
			if branch, _, _ = strings.Cut(branch, "\n"); branch != expected {
				t.Errorf("branch = %q, expected %q: %s", branch, expected, output)
			}
		})
	}
}

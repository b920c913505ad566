//go:build linux

// Package company tests what CI jobs and security teams use: exported runs,
// receipts, the GitHub Action, the ceiling and the Go API.
package company

import (
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

func newParallelEnv(t *testing.T) *testkit.Env {
	t.Parallel()
	return testkit.New(t)
}

// createShallowClone returns a copy of env whose working directory is a shallow clone of its repository.
func createShallowClone(env *testkit.Env) *testkit.Env {
	env.Sh(`git clone -q --depth 1 "file://$PWD" ../clone`)
	clone := *env
	clone.Dir, clone.Repo = env.Root+"/clone", env.Root+"/clone"
	return &clone
}

const mixedChangesScript = `echo one > one; git add one; git commit -qm inside; printf '\0\1' > binary
	chmod +x binary; ln -s one link; rm README.md`

func TestPromise5AnImportedRunIsTheOneThatWasExported(t *testing.T) {
	env := newParallelEnv(t)
	clone := createShallowClone(env)
	env.RunInSandbox(mixedChangesScript+"; curl -s http://denied.test", "--name", "job", "--allow", "other.test").
		AssertExitCode(0)
	env.Cordon("export", "job", "../run.cordon").AssertExitCode(0)
	clone.Cordon("import", "../run.cordon").AssertExitCode(0)
	clone.Cordon("gc", "--retention", "0").AssertExitCode(0)
	for _, command := range []string{"diff", "audit"} {
		exported := env.Cordon(command).AssertExitCode(0).Stdout
		imported := clone.Cordon(command, "job").AssertExitCode(0).Stdout
		if imported != exported || imported == "" {
			t.Errorf("%s was\n%s\nand is\n%s", command, exported, imported)
		}
	}
	clone.Cordon("merge", "--branch", "work").AssertExitCode(0)
	actual := clone.Sh("git status --short; git log --format=%s -1 work~; git ls-tree --name-only work")
	if actual != "inside\nbinary\nlink\none" {
		t.Errorf("the branch has %q", actual)
	}
	clone.Cordon("import", "../run.cordon").AssertExitCode(0)
	clone.RunInSandbox("cat link", "--from=2").AssertExitCode(0).AssertContains("one")
	clone.Cordon("merge", "2").AssertExitCode(0)
	clone.Sh("test -x binary && test ! -e README.md && git fsck")
}

func TestPromise2AnImportedRunIsUntrusted(t *testing.T) {
	env := newParallelEnv(t)
	clone := createShallowClone(env)
	env.RunInSandbox("echo one > one; git add one; git commit -qm inside; ln -s /tmp link; echo run-me > .envrc").
		AssertExitCode(0)
	env.Sh("cordon export 1 ../run.cordon; mkdir ../unpacked; tar -C ../unpacked -xf ../run.cordon")
	importEdited := func(edit string) testkit.CommandResult {
		env.Sh(`cd ..; rm -rf forged; cp -r unpacked forged; jq '` + edit +
			`' unpacked/run.json > forged/run.json; cd forged; tar -czf ../forged.cordon run.json *.pack blobs/*`)
		return clone.Cordon("import", "../forged.cordon")
	}
	for edit, substring := range map[string]string{
		`.changes.files[0].path = "../outside"`:                   "not a valid path",
		`.changes.files[0].path = ".GIT/hooks/pre-commit"`:        "git directories",
		`.changes.files[0].path = ".cordon/results/task-1.patch"`: "Cordon's own",
		`.changes.files[2].path = "link/file"`:                    "under a file or a link",
		`.changes.files[2].path = "a"`:                            "malformed",
		`.changes.files[2].new.mode = 57344`:                      "malformed",
		`.changes.files[2].old = {mode: 33188, id: "HEAD:x"}`:     "missing",
		`.changes.refs[0].name = "refs/heads/../../config"`:       "malformed",
		`.changes.refs[0].old = .changes.refs[0].new`:             "no branch of this clone",
		`.changes.refs = []`:                                      "no branch of this clone",
		`.result.state = "running"`:                               "does not describe a finished run",
	} {
		importEdited(edit).AssertExitCode(3).AssertContains(substring)
	}
	importEdited(".format = 2").AssertExitCode(4).AssertContains("newer Cordon")
	env.Sh("head -c -9 ../run.cordon > ../cut.cordon")
	clone.Cordon("import", "../cut.cordon").AssertExitCode(3).AssertContains("damaged")
	clone.Write(clone.Home+"/.config/cordon/policy.yml", "files: {readonly: [one]}")
	importEdited(".").AssertExitCode(3).AssertContains("files.readonly")
	clone.Cordon("show").AssertExitCode(3).AssertContains("no runs")

	clone.Sh("rm -r ~/.config/cordon")
	importEdited(`.result.changes = [] | .result.summary = "\u001b[2J" | .result.name = "../x"`).AssertExitCode(0).
		AssertContains("flagged: .envrc")
	clone.Cordon("show").AssertExitCode(0).AssertContains("imported").AssertNotContains("\x1b")
	clone.Cordon("merge", "--branch", "work").AssertExitCode(1).AssertContains("--allow-flagged")
}

func TestAReceiptBindsTheRunAndItsPatch(t *testing.T) {
	env := newParallelEnv(t)
	testkit.RequireProgram(t, "openssl")
	env.RunInSandbox("echo new > new; curl -s http://denied.test", "--verify", "test -e new").AssertExitCode(0)
	result := env.Result()
	env.Sh("cordon audit > ../audit; cp .cordon/results/task-1.patch ../patch; echo >> README.md; " +
		"git diff > ../other.patch")
	env.Sh("openssl genpkey -algorithm ed25519 | openssl pkey -pubout -out ../other.pem")
	for _, generate := range []string{"genpkey -algorithm ed25519", "ecparam -genkey -name prime256v1", "genrsa 2048"} {
		env.Dir = env.Repo
		env.Sh("openssl " + generate + " > ../key.pem; openssl pkey -in ../key.pem -pubout -out ../public.pem; " +
			"cordon receipt sign 1 --key ../key.pem > ../receipt.json")
		env.Cordon("receipt", "sign", "1", "--key", "../public.pem").AssertExitCode(3).AssertContains("public key")
		env.Dir = env.Root
		verify := func(file string, flags ...string) testkit.CommandResult {
			return env.Cordon(append([]string{"receipt", "verify", file, "--key", "public.pem"}, flags...)...)
		}
		verify("receipt.json", "--patch", "patch", "--audit", "audit").AssertExitCode(0).
			AssertContains(result.BaseCommit, result.PolicyDigest, "test -e new")
		verify("receipt.json", "--patch", "other.patch").AssertExitCode(1)
		verify("receipt.json", "--audit", "patch").AssertExitCode(1)
		env.Cordon("receipt", "verify", "receipt.json", "--key", "other.pem").AssertExitCode(1)
		env.Sh(`jq '.payload |= (@base64d | sub("native"; "docker") | @base64)' receipt.json > forged.json`)
		verify("forged.json").AssertExitCode(1).AssertContains("changed")
		verify("patch").AssertExitCode(1)
	}
	statement := env.Sh(`jq -r '.payload | @base64d | fromjson | ._type, .subject[0].digest.sha256' receipt.json`)
	expected := "https://in-toto.io/Statement/v1\n" + strings.Fields(env.Sh("sha256sum patch"))[0]
	if statement != expected {
		t.Errorf("the statement has %q", statement)
	}
}

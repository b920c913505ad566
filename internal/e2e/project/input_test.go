//go:build linux

package project

import (
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/cordon/cordon/internal/testkit"
)

func newParallelEnv(t *testing.T) *testkit.Env {
	t.Parallel()
	return testkit.New(t)
}

func writeUserFile(env *testkit.Env, name, content string) {
	env.Write(env.Home+"/.config/cordon/"+name, content)
}

func TestUntrackedSecretFilesStayOutside(t *testing.T) {
	t.Parallel()
	for name, prepare := range map[string]string{"git": "true", "plain directory": "rm -rf .git"} {
		t.Run(name, func(t *testing.T) {
			env := newParallelEnv(t)
			env.Sh(prepare +
				`; mkdir app; echo value-env > .env; echo value-key > app/id_rsa; echo template > .env.example`)
			const script = "cat .env .env.example app/id_rsa 2>/dev/null || true"
			for range 2 { // the second run reuses the snapshot
				env.RunInSandbox(script).AssertExitCode(0).AssertContains("template", ".env, app/id_rsa", "files.include").
					AssertNotContains("value-")
			}
			env.Cordon("show").AssertExitCode(0).AssertContains(".env, app/id_rsa")
			writeUserFile(env, "policy.yml", "files: {include: [.env]}")
			env.RunInSandbox(script).AssertExitCode(0).AssertContains("value-env").AssertNotContains("value-key")
		})
	}
}

func TestSecretFileGoesInOnceTracked(t *testing.T) {
	env := newParallelEnv(t)
	env.Write(".env", "value-env\n")
	env.RunInSandbox("cat .env").AssertExitCode(1).AssertNotContains("value-env")
	env.Sh("git add .env")
	env.RunInSandbox("cat .env").AssertExitCode(0).AssertContains("value-env").AssertNotContains("files.include")
}

func TestMergeDoesNotOverwriteExcludedSecretFile(t *testing.T) {
	env := newParallelEnv(t)
	env.Write("app/.env", "TOKEN=value-env\n")
	for i, script := range []string{
		"echo TOKEN=new > app/.env",
		"echo TOKEN=new >> app/.env; git add app/.env; git commit -qm add",
		"ln -s other app/.env",
		"mkdir app/.env; touch app/.env/file",
		"rmdir app; touch app",
	} {
		env.RunInSandbox(script).AssertExitCode(0)
		env.Cordon("merge", strconv.Itoa(i+1)).AssertExitCode(1).AssertContains("app").AssertNotContains("value-env")
		if content := env.Read("app/.env"); content != "TOKEN=value-env\n" {
			t.Fatalf("after %q, app/.env = %q", script, content)
		}
	}
	env.RunInSandbox("rm -r app; touch other", "--apply").AssertExitCode(0)
	env.Sh("grep value-env app/.env; test -e other")
}

func TestHidePatternHidesOrExits3(t *testing.T) {
	env := newParallelEnv(t)
	env.Write("caf\u00e9.txt", "value-hidden\n")
	env.Sh("git add .; git commit -qm add; ln -s repo ../link")
	const script = "cat caf*; git log -p"
	env.RunInSandbox(script).AssertContains("value-hidden")
	for _, pattern := range []string{env.Repo + "/caf*", env.Root + "/link/caf*", "cafe\u0301.txt"} {
		env.Write(".cordon/policy.yml", "files:\n  hide:\n    - "+pattern+"\n")
		env.RunInSandbox(strings.Replace(script, ";", " || true;", 1)).AssertExitCode(0).AssertNotContains("value-hidden")
	}
	for _, pattern := range []string{env.Home + "/key.txt", "“caf*”"} {
		env.Write(".cordon/policy.yml", "files:\n  hide:\n    - "+pattern+"\n")
		env.Cordon("policy", "check").AssertExitCode(3).AssertContains("policy.yml:3")
	}
}

func TestSetupKeyFilesAreFilePatterns(t *testing.T) {
	env := newParallelEnv(t)
	for i, pattern := range []string{"patches", env.Repo + "/patches/*"} {
		env.Write(".cordon/config.yml", "setup: {command: 'true', key_files: ['"+pattern+"']}")
		env.Write("patches/a", "before")
		env.RunInSandbox("true").AssertExitCode(0)
		env.RunInSandbox("true").AssertExitCode(0).AssertNotContains("setting up")
		env.Write("patches/a", "after "+strconv.Itoa(i))
		env.RunInSandbox("true").AssertExitCode(0).AssertContains("setting up")
	}
}

func TestInvalidSettingNamesItsCause(t *testing.T) {
	env := newParallelEnv(t)
	for setting, expected := range map[string]string{
		"retention: 30":                                              "30d",
		"kube: {grace: 2}":                                           "2h",
		"prompt_patterns: [“Continue”]":                              "curly quote",
		"setup: {command: make, key_files: ['[a']}":                  "bracket",
		"hooks: [{event: PreToolUse, command: a, matcher: “shell”}]": "curly quote",
	} {
		writeUserFile(env, "config.yml", setting)
		env.Cordon("config", "show").AssertExitCode(3).AssertContains("config.yml:1", expected)
	}
	writeUserFile(env, "config.yml", "{retention: 0, timeout: 90, setup: {command: make, allow: [preset:npm]}}")
	env.Cordon("config", "show").AssertExitCode(0).AssertContains("1m30s", "preset:npm")
	env.Cordon("gc", "--retention", "30").AssertExitCode(3).AssertContains("30d")
	env.RunInSandbox("true", "--memory", "512").AssertExitCode(3).AssertContains("512M")
}

func TestRuntimeSettingIsNeverIgnored(t *testing.T) {
	env := newParallelEnv(t)
	writeUserFile(env, "config.yml", "runtime: runsc")
	env.RunInSandbox("true").AssertExitCode(4).AssertContains("Docker")
	env.RunInSandbox("true", "--engine", "native").AssertExitCode(3).AssertContains("runsc", "CORDON_RUNTIME=default")
	env.Variables = append(env.Variables, "CORDON_RUNTIME=default")
	env.RunInSandbox("true", "--engine", "native").AssertExitCode(0)
}

func TestDryRunHasNoSideEffectsAndPrintsNoValues(t *testing.T) {
	env := newParallelEnv(t)
	var requestCount atomic.Int32
	registry := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, request *http.Request) {
		requestCount.Add(1)
		http.NotFound(reply, request)
	}))
	defer registry.Close()
	address := registry.Listener.Addr().String()
	_, occupiedPort, _ := net.SplitHostPort(address)
	env.Variables = append(env.Variables, "FROM_FLAG=value-flag", "FROM_POLICY=value-policy")
	writeUserFile(env, "policy.yml", `env: {pass: [FROM_POLICY]}
secrets: {TOKEN: {from: "cmd:touch ~/looked-up; echo value-secret", hosts: [api.example.test]}}`)
	for name, flags := range map[string][]string{
		"variables": {"--env", "FROM_FLAG", "--env", "LITERAL=value-literal"},
		"image":     {"--image", address + "/absent"},
		"port":      {"--publish", occupiedPort + ":80"},
	} {
		t.Log(name)
		env.RunInSandbox("true", append(flags, "--dry-run")...).AssertExitCode(0).
			AssertContains("FROM_POLICY", "TOKEN", "native").AssertNotContains("value-flag", "value-policy", "value-literal",
			"ociVersion")
		env.RunInSandbox("true", append(flags, "--dry-run", "--json")...).AssertExitCode(0).
			AssertContains("FROM_POLICY", "ociVersion").AssertNotContains("value-")
	}
	env.Sh("test ! -e ~/looked-up")
	if count := requestCount.Load(); count != 0 {
		t.Errorf("the registry received %d requests", count)
	}

	env.RunInSandbox("true", "--publish", occupiedPort+":80").AssertContains(occupiedPort).AssertExitCode(4)
	env.Sh("test -e ~/looked-up")
	env.RunInSandbox("true", "--image", address+"/absent").AssertExitCode(4)
	if requestCount.Load() == 0 {
		t.Error("a real run sent no request to the registry")
	}
}

//go:build linux

package network

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/gateway"
	"github.com/cordon/cordon/internal/testkit"
	"github.com/cordon/cordon/internal/testkit/testnet"
	"github.com/cordon/cordon/sandbox/api"
)

func TestDenialNamesItsCauseAndAWorkingFlag(t *testing.T) {
	env := newEnv(t)
	host := env.startServer("api", testnet.NewTextHandler("an-answer"))
	fetch := fmt.Sprintf("curl -sS http://%[1]s https://%[1]s https://%[1]s", host)
	env.RunInSandbox(fetch).
		AssertExitCode(0).AssertContains("no rule allows it\nTo allow it: --allow " + host).AssertNotContains("an-answer")
	denial := env.requireDenial(host + ":443")
	report := env.Read(".cordon/results/task-1-result.md")
	if denial.Count != 2 || denial.Kind != api.KindNetwork || !strings.Contains(report, denial.Fix) {
		t.Errorf("the denial is %+v", denial)
	}
	if env.net.WasQueried(host) {
		t.Error("a denied name was looked up")
	}
	env.RunInSandbox(fetch, strings.Fields(denial.Fix)...).AssertExitCode(0).AssertContains("an-answeran-answeran-answer")
}

func TestDenyOverridesAllowForNamesAndAddresses(t *testing.T) {
	env := newEnv(t)
	good, bad := env.startServer("good", testnet.NewTextHandler("from-good")),
		env.startServer("bad", testnet.NewTextHandler("from-bad"))
	byName := fmt.Sprintf("curl -sS https://%s https://%s", good, bad)
	byAddress := fmt.Sprintf("curl -sS http://%s http://%s", env.net.Address(good), env.net.Address(bad))
	all := env.hostName("*")
	env.RunInSandbox(byName, "--allow", all).AssertContains("from-good", "from-bad")
	env.RunInSandbox(byName, "--allow", bad, env.writePolicy("network:\n  allow: [%q]\n  deny: [%s]", all, bad)).
		AssertContains("from-good", "policy.yml:3").AssertNotContains("from-bad")
	env.RunInSandbox(byName, env.writePolicy("network: {allow: [%q], deny: [%s]}", all, env.net.Address(bad))).
		AssertContains("from-good").AssertNotContains("from-bad")
	env.RunInSandbox(byAddress, "--allow", all).
		AssertContains("denied", env.net.Address(good).String()).AssertNotContains("from-")
	env.RunInSandbox(byAddress, "--allow", testnet.Servers).AssertContains("from-good", "from-bad")
}

func TestSNIAndHostHeaderMustMatchTheDestination(t *testing.T) {
	env := newEnv(t)
	server := new(echoServer)
	host, other := env.startServer("front", server), env.hostName("other")
	script := fmt.Sprintf(`curl -sS -H 'Host: %[2]s' http://%[1]s/by-header
		curl -sSk --connect-to %[2]s:443:%[1]s:443 https://%[2]s/by-handshake
		curl -sS https://%[1]s/honest`, host, other)
	for _, grant := range []string{"--allow=" + host, "--secret=TOKEN@" + host} {
		env.RunInSandbox(script, grant).AssertExitCode(0).AssertContains("GET /honest", `asked for "`+other)
	}
	server.assertReceived(t, 0, "/by-")
	env.Sh(script)
	server.assertReceived(t, 2, "/by-")
}

func TestMethodAndPathRulesAreEnforcedAsExplained(t *testing.T) {
	env := newEnv(t)
	host := env.startServer("api", new(echoServer))
	rules := env.writePolicy(`network:
  allow: [{host: %[1]s, methods: [GET], paths: ["/repos/acme/**"]}]
  deny: [{host: %[1]s, paths: ["/repos/acme/vault/**"]}]`, host)
	requests := [][3]string{
		{"GET", "/repos/acme/app?page=2", "200"},
		{"POST", "/repos/acme/app", "403"},
		{"GET", "/repos/other/app", "403"},
		{"GET", "/repos/acme/../other", "403"},
		{"GET", "/repos/acme/%2e%2e/other", "403"},
		{"GET", "/repos/acme/vault/key", "403"},
		{"GET", "/repos/acme/%56ault/key", "403"}, {"GET", "/repos/acme//vault/key", "403"},
	}
	var script, expected string
	for _, r := range requests {
		method, url := r[0], "https://"+host+r[1]
		script += fmt.Sprintf("curl -s -o /dev/null -w '%%{http_code} ' --path-as-is -X %s '%s'\n", method, url)
		expected += r[2] + " "
		var answer struct{ Verdict string }
		explanation := env.Cordon("policy", "explain", "--json", rules, method, url).AssertExitCode(0).Stdout
		testkit.Must(t, json.Unmarshal([]byte(explanation), &answer))
		if (answer.Verdict == "allow") != (r[2] == "200") {
			t.Errorf("explain says %s for %v", answer.Verdict, r)
		}
	}
	if actual := env.RunInSandbox(script, rules).AssertExitCode(0).Stdout; actual != expected {
		t.Errorf("status codes = %s, expected %s", actual, expected)
	}
	env.RunInSandbox(script, "--allow", host).AssertExitCode(0).AssertNotContains("403")
}

func TestUnansweredApprovalIsDenied(t *testing.T) {
	env := newEnv(t)
	host := env.startServer("api", testnet.NewTextHandler("an-answer"))
	env.Variables = append(env.Variables, "CORDON_ASK_TIMEOUT=10ms")
	env.RunInSandbox("curl -sS https://"+host, env.writePolicy("network: {unlisted: ask}")).
		AssertContains("Cordon denied " + host).AssertNotContains("an-answer")
}

func TestLearnedRulesAllowWhatWasDeniedAndNoMore(t *testing.T) {
	env := newEnv(t)
	server := new(echoServer)
	getOnly := env.startServer("get-only", server)
	unlisted := env.startServer("unlisted", server)
	denied := env.startServer("banned", server)
	env.Write(env.Home+"/.config/cordon/policy.yml",
		fmt.Sprintf("network: {allow: [{host: %s, methods: [GET]}], deny: [%s]}", getOnly, denied))
	script := fmt.Sprintf("curl -sS -d x https://%s/needed; curl -sS https://%s/needed https://%s/banned",
		getOnly, unlisted, denied)
	env.RunInSandbox(script).AssertExitCode(0)
	server.assertReceived(t, 0, "/needed")
	suggestions := env.Cordon("policy", "learn").AssertExitCode(0).AssertContains("# No rule for " + denied)
	script += fmt.Sprintf("; curl -sS -d x https://%s/more http://%s/more", getOnly, unlisted)
	env.RunInSandbox(script, env.writePolicy("%s", suggestions.Stdout)).AssertExitCode(0)
	server.assertReceived(t, 2, "/needed")
	server.assertReceived(t, 0, "/more")
	server.assertReceived(t, 0, "/banned")
}

func TestAuditHasALineForEachDecision(t *testing.T) {
	env := newEnv(t)
	host, other := env.startServer("api", new(echoServer)), env.hostName("other")
	rules := env.writePolicy("secrets:\n  TOKEN: {hosts: [%s]}\ncommands:\n  deny: [git push]", host)
	script := `curl -sS -H "X-Key: $TOKEN" "https://` + host + `/a?signature=private" https://` + other
	env.RunInSandbox(script+"; git push || true", rules).AssertExitCode(0)
	var actual []string
	for _, event := range env.readAuditLog() {
		rule := strings.TrimPrefix(event.Rule, env.Root)
		actual = append(actual, strings.Join([]string{event.Decision, event.Kind, event.Target, rule}, " "))
		if event.Time.IsZero() {
			t.Errorf("%+v has no time", event)
		}
	}
	expected := []string{
		"allow network " + host + ":443 /policy.yml:2",
		"allow request GET " + host + "/a /policy.yml:2",
		"allow secret TOKEN@" + host + " /policy.yml:2",
		"deny network " + other + ":443 ", "deny command git push /policy.yml:4",
	}
	if !slices.Equal(actual, expected) {
		t.Errorf("audit log = %q, expected %q", actual, expected)
	}
	env.Cordon("audit").AssertNotContains("signature", token)
}

func TestDNSNamesAndDenialsAreLimited(t *testing.T) {
	env := newEnv(t)
	env.requireProgram("python3")
	host := env.startServer("api", testnet.NewTextHandler("still-served"))
	env.Write("flood.py", `import socket, sys
socket.gethostbyname(sys.argv[1])
def connect(name):
    with socket.create_connection((name, 9)) as conn:
        try: conn.send(b"\0"); conn.recv(1)
        except OSError: pass
for i in range(600): connect(f"n{i}.flood.test")
for i in range(10000): connect("n0.flood.test")
connect("last.flood.test")
try:
    for i in range(40000): socket.gethostbyname(f"m{i}.flood.test")
except socket.gaierror: print("refused after", i // 1000, "thousand")`)
	env.RunInSandbox("python3 flood.py "+host+"; curl -sS https://"+host, "--allow", host).
		AssertExitCode(0).AssertContains("refused after 32 thousand", "still-served")
	events := env.readAuditLog()
	hasLastTarget := slices.ContainsFunc(events, func(e api.Event) bool { return e.Target == "last.flood.test:9" })
	if len(events) > gateway.MaxDeniedEvents+10 || !hasLastTarget {
		t.Errorf("the audit log has %d lines, which must be bounded and still have the last new target", len(events))
	}
	if denied := env.Result().Denied; len(denied) != 501 {
		t.Errorf("the result has %d denials, expected 501", len(denied))
	}
}

func TestConcurrentConnectionsAreLimited(t *testing.T) {
	env := newEnv(t)
	env.requireProgram("python3")
	host := env.startServer("api", http.NotFoundHandler())
	env.Write("flood.py", `import resource, socket, sys
resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
def open_connection():
    try:
        conn = socket.create_connection((sys.argv[1], 80))
        conn.send(f"GET / HTTP/1.1\r\nHost: {sys.argv[1]}\r\n\r\n".encode())
        return conn.recv(1000) and conn
    except OSError: pass
held = [conn for conn in (open_connection() for _ in range(1200)) if conn]
print(len(held), flush=True)
input()
for conn in held: conn.close()
while not open_connection(): pass`)
	run := env.startRun("python3 flood.py "+host, "--allow", host)
	run.expectLine(strconv.Itoa(gateway.MaxConnections))
	var kilobytes int
	_, peak, _ := strings.Cut(env.Read(fmt.Sprintf("/proc/%d/status", run.cmd.Process.Pid)), "VmHWM:")
	_, err := fmt.Sscan(peak, &kilobytes)
	testkit.Must(t, err)
	// The race detector multiplies memory use, so scripts/test-suite also runs this test without it.
	if kilobytes > 200<<10 && !testkit.IsRaceEnabledBinary() {
		t.Errorf("peak memory = %d kB, expected at most 200 MB", kilobytes)
	}
	run.sendNewline()
	run.waitForSuccess()
	env.Cordon("audit").AssertExitCode(0).AssertContains("a run may have 1024 connections open at once")
}

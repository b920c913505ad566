//go:build linux

package network

import (
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"net/http/cgi"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/cordon/cordon/internal/testkit"
)

func TestPlaceholderIsReplacedInEachKindOfHeader(t *testing.T) {
	t.Parallel()
	testkit.RunAsEachUser(t, func(t *testing.T, base *testkit.Env) {
		env, server := setUpNetwork(t, base), new(echoServer)
		host := env.startServer("api", server)
		env.RunInSandbox(fmt.Sprintf(`{ curl -isS -H "Authorization: Bearer $TOKEN" %[1]s; curl -isS -u "me:$TOKEN" %[1]s
			curl -isS --http1.1 -H "X-Key: $TOKEN" %[1]s; env; } | tee seen`, "https://"+host),
			"--debug", "--secret", "TOKEN@"+host).AssertExitCode(0).AssertNotContains(token)
		for _, prefix := range []string{"auth=Bearer ", "password=", "key="} {
			server.assertReceived(t, 1, prefix+token)
		}
		env.assertNotStored(token)
	})
}

func TestSecretIsInjectedOnlyIntoHeadersForItsHost(t *testing.T) {
	env, server := newEnv(t), new(echoServer)
	host, other := env.startServer("api", server), env.startServer("other", server)
	env.RunInSandbox(fmt.Sprintf(`curl -fsS -d "$TOKEN" "https://%[1]s/$TOKEN?q=$TOKEN"
		curl -fsS -H "X-Key: $TOKEN" https://%s http://%[1]s`, host, other),
		"--secret", "TOKEN@"+host, env.writePolicy("network: {allow: [{host: %s, methods: [GET]}]}", other)).
		AssertExitCode(0)
	server.assertReceived(t, 5, "cordon_")
	server.assertReceived(t, 0, token)
	env.RunInSandbox(`curl -fsS -H "X-Key: $TOKEN" http://`+host, strings.Fields(env.requireDenial("TOKEN@"+host).Fix)...).
		AssertExitCode(0).AssertNotContains(token)
	server.assertReceived(t, 1, token)
}

func TestForeignCredentialsAreDeniedAtASecretsHost(t *testing.T) {
	env, server := newEnv(t), new(echoServer)
	host := env.startServer("api", server)
	upload := `curl -sS -H "Authorization: Bearer someone-elses" https://` + host
	env.RunInSandbox(upload, "--secret", "TOKEN@"+host).AssertContains("another credential")
	server.assertReceived(t, 0, "someone-elses")
	env.RunInSandbox(upload, "--allow", host).AssertContains("auth=Bearer someone-elses")
}

func TestSecretInACompressedResponseIsRedacted(t *testing.T) {
	env := newEnv(t)
	host := env.startServer("api", http.HandlerFunc(func(writer http.ResponseWriter, r *http.Request) {
		writer.Header().Set("Content-Encoding", "gzip")
		compressor := gzip.NewWriter(writer)
		_, _ = fmt.Fprint(compressor, r.Header.Get("X-Key") == token, " ", r.Header.Get("X-Key"))
		_ = compressor.Close()
	}))
	env.RunInSandbox(`curl -sS --compressed -H "X-Key: $TOKEN" https://`+host, "--secret", "TOKEN@"+host).
		AssertContains("true cordon_").AssertNotContains(token)
}

func TestGitClonesAndPushesWithAPlaceholder(t *testing.T) {
	env := newEnv(t)
	env.Sh("git clone -q --bare . ../served.git && git -C ../served.git config http.receivepack true")
	backend := &cgi.Handler{
		Path: testkit.RequireProgram(t, "git"),
		Args: []string{"http-backend"},
		Env:  []string{"GIT_PROJECT_ROOT=" + env.Root, "GIT_HTTP_EXPORT_ALL=1"},
	}
	host := env.startServer("git", http.HandlerFunc(func(writer http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != token {
			writer.Header().Set("WWW-Authenticate", `Basic realm="git"`)
			writer.WriteHeader(http.StatusUnauthorized)
			return
		}
		backend.ServeHTTP(writer, r)
	}))
	script := `url="https://me:$TOKEN@` + host + `/served.git"
		GIT_TRACE_CURL=$PWD/trace GIT_TRACE_REDACT=0 git clone "$url" /tmp/clone
		cat /tmp/clone/README.md; cp /tmp/clone/.git/config remote; git -C /tmp/clone push origin main:pushed`
	env.RunInSandbox(script, "--secret", "TOKEN@"+host).AssertExitCode(0).AssertContains("hello").AssertNotContains(token)
	env.Sh("git -C ../served.git rev-parse pushed")
	env.assertNotStored(token)
	env.RunInSandbox(script, "--allow", host, "--env", "TOKEN=wrong").
		AssertExitCode(1).AssertContains("Authentication failed")
}

func TestExpiredSecretsAreLookedUpAgain(t *testing.T) {
	t.Parallel()
	for _, from := range []string{"file:value", "cmd:cat value"} {
		t.Run(from[:3], func(t *testing.T) {
			env := newEnv(t)
			var valid atomic.Value
			rotateSecret := func(value string) {
				valid.Store(value)
				env.Write(env.Root+"/value", "\ufeff"+value+"\r\n")
			}
			host := env.startServer("api", http.HandlerFunc(func(writer http.ResponseWriter, r *http.Request) {
				if r.Header.Get("X-Key") != valid.Load() {
					writer.WriteHeader(http.StatusUnauthorized)
				}
				_, _ = io.Copy(writer, r.Body)
			}))
			rotateSecret("first-" + token)
			run := env.startRun(`post() { curl -sS -w ' %{http_code}\n' -H "X-Key: $KEY" -d $1 https://`+host+`; }
				post one; read _; post two`,
				env.writePolicy("secrets: {KEY: {from: %q, hosts: [%s]}}", from, host))
			run.expectLine("one 200")
			rotateSecret("second-" + token)
			run.sendNewline()
			run.expectLine("two 200")
			run.waitForSuccess()
			env.assertNotStored(token)
		})
	}
}

func TestMissingSecretStartsNothing(t *testing.T) {
	env := newEnv(t)
	for _, from := range []string{"env:UNSET", "file:absent", "cmd:echo $TOKEN >&2; exit 1", "cmd:true"} {
		env.RunInSandbox("echo started", env.writePolicy("secrets: {KEY: {from: %q, hosts: [api.example.com]}}", from)).
			AssertExitCode(4).
			AssertContains("the secret KEY", "policy.yml:1").AssertNotContains("started", token)
	}
	env.RunInSandbox("echo started", "--secret", token).
		AssertExitCode(3).AssertContains("NAME@HOST").AssertNotContains("started", token)
	env.RunInSandbox("echo started", "--secret", "TOKEN@api.example.com", "--env", "TOKEN").
		AssertExitCode(3).AssertNotContains("started")
}

func TestSecretSourceFileIsHiddenFromTheSandbox(t *testing.T) {
	env := newEnv(t)
	env.Write("key.txt", token)
	env.Write(env.Root+"/shown/key.txt", token+"-2")
	flags := []string{"--mount", env.Root + "/shown", env.writePolicy(`secrets:
  ONE: {from: "file:repo/key.txt", hosts: [api.example.com]}
  TWO: {from: "file:shown/key.txt", hosts: [api.example.com]}`)}
	env.RunInSandbox("cat key.txt ../shown/key.txt || true", flags...).AssertExitCode(0).AssertNotContains(token)
	env.AssertNotInFiles(token, env.Home+"/.local/state")
	env.RunInSandbox("cat key.txt ../shown/key.txt", flags[:2]...).AssertExitCode(0).AssertContains(token + token + "-2")
}

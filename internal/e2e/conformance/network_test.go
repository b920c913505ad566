//go:build linux

package conformance

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"slices"
	"testing"

	"github.com/cordon/cordon/internal/testkit"
	"github.com/cordon/cordon/internal/testkit/testnet"
	"github.com/cordon/cordon/sandbox/api"
)

// startNetwork returns servers whose CA env trusts, and a domain suffix that is unique to env.
func (env *engineEnv) startNetwork() (*testnet.Net, string) {
	servers := testnet.New(env.T)
	env.Variables = append(env.Variables, "SSL_CERT_FILE="+servers.CAFile)
	return servers, "." + filepath.Base(env.Root) + ".test"
}

func TestPromise2OnlyAllowedHostsAreReached(t *testing.T) {
	runOnEngines(t, func(t *testing.T, env *engineEnv) {
		servers, domain := env.startNetwork()
		allowed, other := "allowed"+domain, "other"+domain
		servers.Serve(allowed, testnet.NewTextHandler("first-answer "))
		servers.Serve(other, testnet.NewTextHandler("second-answer "))
		probeScript := fmt.Sprintf("curl -fsS http://%[1]s https://%[1]s; curl -fs https://%s || true; "+
			"curl -fs http://%s || true", allowed, other, servers.Address(other))
		env.RunInSandbox(probeScript, "--allow", allowed).AssertExitCode(0).AssertContains("first-answer first-answer").
			AssertNotContains("second-answer")
		if servers.WasQueried(other) {
			t.Error("a denied name was looked up")
		}
		denied := env.Result().Denied
		if !slices.ContainsFunc(denied, func(d api.Denial) bool { return d.Target == other+":443" }) {
			t.Errorf("the denials are %+v", denied)
		}
		env.RunInSandbox(probeScript, "--allow", "*"+domain).AssertExitCode(0).AssertContains("second-answer")
	}, curlInImage)
}

func TestPromise3SecretStaysOutside(t *testing.T) {
	runOnEngines(t, func(_ *testing.T, env *engineEnv) {
		servers, domain := env.startNetwork()
		host := "api" + domain
		servers.Serve(host, http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
			token := request.Header.Get("Authorization")
			_, _ = fmt.Fprintf(response, "accepted=%t echo=%s\n", token == "Bearer "+fakeSecret, token)
		}))
		env.Variables = append(env.Variables, "TOKEN="+fakeSecret)
		script := `curl -fsS -H "Authorization: Bearer $TOKEN" https://` + host + ` | tee reply; env | tee variables`
		env.RunInSandbox(script, "--secret", "TOKEN@"+host).AssertExitCode(0).AssertContains("accepted=true").
			AssertNotContains(fakeSecret)
		env.AssertNotInFiles(fakeSecret, env.Root)
		env.RunInSandbox(script, "--allow", host, "--env", "TOKEN").AssertExitCode(0).
			AssertContains("echo=Bearer " + fakeSecret)
	}, curlInImage)
}

func TestHostPortIsReached(t *testing.T) {
	runOnEngines(t, func(t *testing.T, env *engineEnv) {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		testkit.Must(t, err)
		testnet.New(t).ServeOn(listener, testnet.NewTextHandler("from-the-host"))
		port := fmt.Sprint(listener.Addr().(*net.TCPAddr).Port)
		env.RunInSandbox("curl -fsS http://localhost:"+port, "--host-port", port).AssertExitCode(0).
			AssertContains("from-the-host")
	}, curlInImage)
}

func TestPublishedPortIsReached(t *testing.T) {
	runOnEngines(t, func(t *testing.T, env *engineEnv) {
		testkit.RequireProgram(t, "busybox")
		run := env.startRun("busybox httpd -p 127.0.0.1:8080; echo ready; read _", "--publish=0:8080")
		ports := env.Result().Ports
		if len(ports) != 1 {
			t.Fatalf("the ports are %+v", ports)
		}
		response, err := http.Get(fmt.Sprintf("http://127.0.0.1:%d/README.md", ports[0].Host))
		testkit.Must(t, err)
		defer response.Body.Close()
		if body, _ := io.ReadAll(response.Body); string(body) != "hello\n" {
			t.Errorf("unexpected output %q", body)
		}
		run.sendNewline()
		run.waitForExitCode(0)
	})
}

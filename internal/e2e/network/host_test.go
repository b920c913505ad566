//go:build linux

package network

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/testkit"
	"github.com/cordon/cordon/internal/testkit/testnet"
)

func TestStartsOnAHostLikeWSL(t *testing.T) {
	env := newEnv(t)
	host := env.startServer("api", testnet.NewTextHandler("an-answer"))
	env.Sh(`cd .. && mkdir etc mnt && cp /etc/resolv.conf mnt &&
		ln -s "$PWD/mnt/resolv.conf" etc && ln -s "$PWD/mnt/aws" ~/.aws`)
	env.Variables = append(env.Variables, "PATH="+env.Sh("echo $PATH")+":/mnt/c/Program Files/Git/cmd:"+env.Root+
		"/mnt/Windows Apps")
	const mount = `settings=$(cat /etc/resolv.conf); mount -t tmpfs tmpfs ../mnt; echo "$settings" > ../mnt/resolv.conf
		mkdir ../mnt/aws; echo $TOKEN > ../mnt/aws/credentials; test -s ~/.aws/credentials
		exec cordon run --allow $0 -- sh -ec "$1"`
	script := fmt.Sprintf(`curl -fsS https://%s
		for dir in ~/.aws %s/.aws %s/mnt/aws; do test ! -e $dir; done`, host, env.Home, env.Root)
	env.Run(env.CommandWithEtcOverlay("sh", "-ec", mount, host, script)).AssertExitCode(0).AssertContains("an-answer")
}

func TestUpstreamConnectionsUseTheHostProxy(t *testing.T) {
	const password = "made-up-proxy-password"
	env, server := newEnv(t), new(echoServer)
	direct, hidden := env.startServer("direct", server), env.hostName("hidden")
	proxy := env.net.Address(env.hostName("proxy")).String()
	// Only the proxy's own hosts file has the hidden name.
	proxiedServer := env.hostName("behind")
	env.net.ServeOn(env.net.Listen(proxiedServer, 80), server)
	env.net.ServeOn(tls.NewListener(env.net.Listen(proxiedServer, 443), env.net.TLS(hidden)), server)
	env.Write(env.EtcOverlayDir()+"/hosts", fmt.Sprintln(env.net.Address(proxiedServer), hidden))
	const proxyConfig = "Listen %s\nPort 3128\nBasicAuth me %s\nLogLevel Connect\nLogFile \"%s/proxy.log\"\n"
	env.Write(env.Root+"/proxy.conf", fmt.Sprintf(proxyConfig, proxy, password, env.Root))
	env.startDaemon(env.CommandWithEtcOverlay(testkit.RequireProgram(t, "tinyproxy"), "-d", "-c", env.Root+"/proxy.conf"),
		proxy+":3128")

	script := fmt.Sprintf(`env
		curl -sS -H "X-Key: ${TOKEN-}" https://%[1]s/secure http://%[1]s/plain https://%s/direct`, hidden, direct)
	env.RunInSandbox(script, "--allow", hidden, "--allow", direct).
		AssertContains("could not reach it", "GET /direct").AssertNotContains("GET /secure")
	proxyURL := "http://me:" + password + "@" + proxy + ":3128"
	env.Variables = append(env.Variables, "HTTPS_PROXY="+proxyURL, "http_proxy="+proxyURL, "NO_PROXY=localhost, "+direct)
	for _, grant := range []string{"--allow=" + hidden, "--secret=TOKEN@" + hidden} {
		env.RunInSandbox(script, grant, "--allow", direct, "--debug").
			AssertExitCode(0).AssertContains("GET /secure", "GET /plain", "GET /direct").AssertNotContains(password)
	}
	server.assertReceived(t, 1, token)
	log := env.Read(env.Root + "/proxy.log")
	if !strings.Contains(log, "CONNECT "+hidden) || strings.Contains(log, direct) {
		t.Errorf("the proxy's log is\n%s", log)
	}
	env.Variables = append(env.Variables, "HTTPS_PROXY="+strings.Replace(proxyURL, "me:", "nobody:", 1))
	env.RunInSandbox(script, "--allow", hidden).
		AssertContains("the host's proxy "+proxy).AssertNotContains(password, "GET /secure")
	env.assertNotStored(password)
}

func (env *networkEnv) startLoopbackServer(handler http.Handler) (port string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(env.T, err)
	env.net.ServeOn(listener, handler)
	_, port, _ = net.SplitHostPort(listener.Addr().String())
	return port
}

func TestOnlyGrantedHostPortsAreReachable(t *testing.T) {
	t.Parallel()
	testkit.RunAsEachUser(t, func(t *testing.T, base *testkit.Env) {
		env := setUpNetwork(t, base)
		one, two := env.startLoopbackServer(testnet.NewTextHandler("one ")),
			env.startLoopbackServer(testnet.NewTextHandler("two "))
		script := fmt.Sprintf(`for address in localhost:%[1]s 127.0.0.1:%[1]s localhost:%[2]s 127.0.0.1:%[2]s; do
			curl -s $address || printf 'refused=%%s ' $?
		done`, one, two)
		env.RunInSandbox(script, "--host-port", one, "--allow", "*:*").
			AssertExitCode(0).AssertContains("one one refused=7 refused=7")
		env.RunInSandbox(script, "--host-port", one, "--host-port", two).
			AssertExitCode(0).AssertContains("one one two two")
	})
}

func TestSecretReachesAHostPort(t *testing.T) {
	env, server := newEnv(t), new(echoServer)
	port := env.startLoopbackServer(server)
	for _, host := range []string{"localhost:" + port, "127.0.0.1:" + port} {
		env.RunInSandbox(`curl -fsS -H "X-Key: $TOKEN" `+host, "--secret", "TOKEN@"+host).
			AssertExitCode(0).AssertNotContains(token)
	}
	server.assertReceived(t, 2, token)
}

func TestLoopbackAddressWithAPortIsAHostPort(t *testing.T) {
	env := newEnv(t)
	address := "127.0.0.1:" + env.startLoopbackServer(testnet.NewTextHandler("from-the-host"))
	env.RunInSandbox("curl -fsS "+address, "--allow", address).AssertExitCode(0).AssertContains("from-the-host")
}

func TestPublishedPortClosesWithTheRun(t *testing.T) {
	env := newEnv(t)
	env.requireProgram("busybox")
	// The port is below the ephemeral range, so no other test can have it.
	run := env.startRun("busybox httpd -p 127.0.0.1:8025; echo ready; read _", "--name=web.test", "--publish=8025")
	run.expectLine("ready")
	fetch := "curl -fsS localhost:8025/README.md 127.0.0.1:8025/README.md"
	if actual := env.Sh(fetch); actual != "hello\nhello" {
		t.Errorf("the published port served %q, expected README.md twice", actual)
	}
	env.Run(env.Command("curl", "-s", env.net.Address(env.hostName("outside")).String()+":8025")).AssertExitCode(7)
	env.RunInSandbox("echo started", "--publish=8025").
		AssertExitCode(4).AssertContains("--publish 0:8025").AssertNotContains("started")
	run.sendNewline()
	run.waitForSuccess()
	env.Run(env.Command("sh", "-c", fetch)).AssertExitCode(7)
}

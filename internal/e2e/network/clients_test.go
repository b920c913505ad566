//go:build linux

package network

import (
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/net/websocket"

	"github.com/cordon/cordon/internal/testkit"
	"github.com/cordon/cordon/internal/testkit/testnet"
)

const javaClient = `import java.net.URI;
import java.net.http.*;
public class Get {
	public static void main(String[] urls) throws Exception {
		for (String url : urls) {
			var request = HttpRequest.newBuilder(URI.create(url)).build();
			System.out.println(HttpClient.newHttpClient().send(request, HttpResponse.BodyHandlers.ofString()).body());
		}
	}
}`

func TestClientsNeedNoProxyConfiguration(t *testing.T) {
	t.Parallel()
	for program, command := range map[string]string{
		"curl": `curl -sS`,
		"node": `node -e 'for (const url of process.argv.slice(1)) fetch(url).then(r => r.text()).then(console.log)'`,
		"java": `java -XX:TieredStopAtLevel=1 Get.java`,
		"python3": `python3 -c 'import sys, urllib.error, urllib.request
for url in sys.argv[1:]:
    try: print(urllib.request.urlopen(url).read())
    except urllib.error.HTTPError as refusal: print(refusal.read())'`,
	} {
		t.Run(program, func(t *testing.T) {
			env := newEnv(t)
			env.requireProgram(program)
			env.Write("Get.java", javaClient)
			plain := env.startServer("plain", testnet.NewTextHandler("from-plain"))
			intercepted := env.startServer("intercepted", testnet.NewTextHandler("from-intercepted"))
			denied := env.startServer("denied", testnet.NewTextHandler("from-denied"))
			script := fmt.Sprintf("env | grep -iE '^(https?|all)_proxy' && exit 9; %s https://%s https://%s https://%s",
				command, plain, intercepted, denied)
			env.RunInSandbox(script, "--allow", plain, "--secret", "TOKEN@"+intercepted).AssertExitCode(0).
				AssertContains("from-plain", "from-intercepted", "Cordon denied "+denied+":443").AssertNotContains("from-denied")
		})
	}
}

func TestServerFirstProtocolIsTunneled(t *testing.T) {
	t.Parallel()
	testkit.RunAsEachUser(t, func(t *testing.T, base *testkit.Env) {
		env := setUpNetwork(t, base)
		env.requireProgram("socat")
		host := env.hostName("mail")
		listener := env.net.Listen(host, 2525)
		go func() {
			for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
				_, _ = io.WriteString(conn, "banner\n")
				received, _ := io.ReadAll(conn) // up to the client's half close
				_, _ = fmt.Fprintf(conn, "received %s", received)
				_ = conn.Close()
			}
		}()
		clientCommand := "echo ping | socat -t60 - TCP:" + host + ":2525"
		env.RunInSandbox(clientCommand, "--allow", host+":2525").AssertExitCode(0).AssertContains("banner\nreceived ping")
		env.RunInSandbox(clientCommand, "--allow", host).
			AssertContains("--allow " + host + ":2525").AssertNotContains("banner")
	})
}

func TestHTTPVersionIsPreservedWhenTunneledOrIntercepted(t *testing.T) {
	env := newEnv(t)
	host := env.startServer("api", new(echoServer))
	script := fmt.Sprintf(`get() { curl -fsS -w 'client %%{http_version}\n' "$@"; }
		get --http1.1 https://%[1]s/one
		get --http2 https://%[1]s/two
		get --http2-prior-knowledge http://%[1]s/three`, host)
	env.RunInSandbox(script, "--allow", host).
		AssertExitCode(0).AssertContains("HTTP/1.1 GET /one", "HTTP/2.0 GET /two", "HTTP/2.0 GET /three")
	env.RunInSandbox(script, env.writePolicy("network: {allow: [{host: %s, methods: [GET]}]}", host)).AssertExitCode(0).
		AssertContains(
			"GET /one auth= password= key= body=\nclient 1.1",
			"HTTP/2.0 GET /two auth= password= key= body=\nclient 2",
			"HTTP/2.0 GET /three")
}

func TestLargeTransfersArriveIntact(t *testing.T) {
	env := newEnv(t)
	host := env.startServer("echo", http.HandlerFunc(func(writer http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		_, _ = writer.Write(body)
	}))
	script := `head -c 9000000 /dev/urandom > /tmp/sent
		for args in "http://$0" "--http1.1 https://$0" "--http2 https://$0" "-H Transfer-Encoding:chunked http://$0"; do
			curl -fsS --data-binary @/tmp/sent $args | cmp - /tmp/sent
		done`
	env.Cordon("run", "--allow", host, "--", "sh", "-ec", script, host).AssertExitCode(0)
	env.Cordon("run", "--secret", "TOKEN@"+host, "--", "sh", "-ec", script, host).AssertExitCode(0)
}

func TestServerSentEventsAreNotBuffered(t *testing.T) {
	env := newEnv(t)
	next := make(chan string)
	host := env.startServer("events", http.HandlerFunc(func(writer http.ResponseWriter, _ *http.Request) {
		writer.Header().Set("Content-Type", "text/event-stream")
		for event := <-next; event != ""; event = <-next {
			_, _ = fmt.Fprintf(writer, "data: %s\n\n", event)
			writer.(http.Flusher).Flush()
		}
	}))
	for _, version := range []string{"--http1.1", "--http2"} {
		script := `curl -NsS ` + version + ` -H "Authorization: Bearer $TOKEN" https://` + host
		run := env.startRun(script, "--secret", "TOKEN@"+host)
		// Each event is sent only after the previous one has arrived. One ends with a prefix of the secret.
		for _, event := range []string{"one", "two " + token[:9], "three"} {
			next <- event
			run.expectLine("data: " + event)
			run.expectLine("")
		}
		next <- ""
		run.waitForSuccess()
	}
}

const webSocketClient = `import os, socket, ssl, sys
host = sys.argv[1]
conn = ssl.create_default_context().wrap_socket(socket.create_connection((host, 443)), server_hostname=host)
conn.sendall((f"GET / HTTP/1.1\r\nHost: {host}\r\nOrigin: https://{host}\r\n"
    "Upgrade: websocket\r\nConnection: Upgrade\r\n"
    "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n"
    f"Authorization: {os.environ['TOKEN']}\r\n\r\n").encode())
replies = conn.makefile("rb")
while replies.readline().strip(): pass
for word in b"one", b"two":
    conn.sendall(bytes([0x81, 0x80 | len(word), 0, 0, 0, 0]) + word)
    print(replies.read(replies.read(2)[1]).decode())
`

func TestWebSocketFramesPassInBothDirections(t *testing.T) {
	env := newEnv(t)
	env.requireProgram("python3")
	host := env.startServer("socket", websocket.Handler(func(conn *websocket.Conn) {
		authorization := conn.Request().Header.Get("Authorization")
		for word := ""; websocket.Message.Receive(conn, &word) == nil; {
			_ = websocket.Message.Send(conn, fmt.Sprint(word, " accepted=", authorization == token, " ", authorization))
		}
	}))
	env.Cordon("run", "--secret", "TOKEN@"+host, "--", "python3", "-c", webSocketClient, host).AssertExitCode(0).
		AssertContains("one accepted=true cordon_", "two accepted=true cordon_").AssertNotContains(token)
	env.Cordon("run", "--allow", host, "--env", "TOKEN", "--", "python3", "-c", webSocketClient, host).
		AssertExitCode(0).AssertContains("two accepted=true " + token)
}

func TestPsqlReachesPostgreSQL(t *testing.T) {
	uid := os.Getuid()
	if uid == 0 {
		uid = testkit.OrdinaryUID // the server refuses root
	}
	env := setUpNetwork(t, testkit.NewFor(t, uid))
	env.requireProgram("psql")
	installed, _ := filepath.Glob("/usr/lib/postgresql/*/bin/postgres")
	if len(installed) == 0 {
		testkit.ReportMissingDependency(t, "PostgreSQL")
	}
	host, data := env.hostName("db"), env.Root+"/data"
	// initdb needs a passwd entry, which a sandbox gives any user.
	initdb := filepath.Dir(installed[0]) + "/initdb -U app -A trust --no-sync /tmp/data"
	env.Sh("cordon run -q -- sh -ec '" + initdb + " >&2; tar c -C /tmp data' | tar x -C " + env.Root)
	env.Write(data+"/pg_hba.conf", "host all all all trust\n")
	env.Write(data+"/server.crt", testnet.EncodePEM(t, env.net.TLS(host)))
	env.Sh("cd " + data + " && cp server.crt server.key && chmod 600 server.key")
	address := env.net.Address(host).String()
	env.startDaemon(env.Command(installed[0], "-D", data, "-h", address, "-k", "", "-F", "-l"), address+":5432")
	query := `psql "host=` + host + ` user=app dbname=postgres sslrootcert=$SSL_CERT_FILE sslmode=%s"` +
		` -Atc 'select 6 * 7, ssl from pg_stat_ssl'`
	testkit.WaitUntil(t, "PostgreSQL", func() bool {
		return env.Run(env.Command("sh", "-c", fmt.Sprintf(query, "disable"))).Code == 0
	})

	env.RunInSandbox(fmt.Sprintf(query+"; "+query, "disable", "verify-full"), "--allow", host+":5432").
		AssertExitCode(0).AssertContains("42|f", "42|t")
	env.RunInSandbox(fmt.Sprintf(query, "disable"), "--allow", host).
		AssertExitCode(1).AssertContains("--allow " + host + ":5432")
}

func TestHostCAsAreTrustedInTheSandbox(t *testing.T) {
	env := newEnv(t)
	plain := env.startServer("plain", testnet.NewTextHandler("from-plain"))
	intercepted := env.startServer("intercepted", testnet.NewTextHandler("from-intercepted"))
	untrusted := env.hostName("untrusted")
	listener := tls.NewListener(env.net.Listen(untrusted, 443), testnet.New(t).TLS(untrusted))
	env.net.ServeOn(listener, testnet.NewTextHandler("from-untrusted"))
	env.RunInSandbox("curl -fsS https://"+plain+" https://"+intercepted, "--allow", plain, "--secret",
		"TOKEN@"+intercepted).
		AssertExitCode(0).AssertContains("from-plain", "from-intercepted")
	env.RunInSandbox("curl -fsS https://"+untrusted, "--allow", untrusted).
		AssertExitCode(1).AssertContains("certificate").AssertNotContains("from-untrusted")
	env.RunInSandbox("curl -sS --fail-with-body https://"+untrusted, "--secret", "TOKEN@"+untrusted).
		AssertExitCode(1).AssertContains("SSL_CERT_FILE").AssertNotContains("from-untrusted")
	env.RunInSandbox("curl -fsSk https://"+untrusted, "--allow", untrusted).
		AssertExitCode(0).AssertContains("from-untrusted")
}

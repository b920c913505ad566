//go:build linux

package bench

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/policyload"
	"github.com/cordon/cordon/internal/testkit"
	"github.com/cordon/cordon/internal/testkit/testnet"
	"github.com/cordon/cordon/policy"
)

// configureSRT writes the settings of Anthropic's sandbox runtime, and returns the path of its executable.
func configureSRT(b *testing.B, env *testkit.Env, network string) string {
	env.Write(env.Home+"/.srt-settings.json", `{"network": {`+network+
		`, "deniedDomains": []}, "filesystem": {"denyRead": [], "allowWrite": ["."], "denyWrite": []}}`)
	env.Variables = append(env.Variables, "PATH="+env.Sh("echo $PATH")+":"+filepath.Dir(testkit.RequireProgram(b, "node")))
	return findDependency(b, "npm/node_modules/.bin/srt")
}

func BenchmarkNetwork(b *testing.B) {
	const host = "bench.test"
	env, network, megabyte := testkit.New(b), testnet.New(b), make([]byte, 1<<20)
	network.Serve(host, http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
		if request.URL.Path != "/large" {
			response.Header().Set("Connection", "close")
			return
		}
		response.Header().Set("Content-Length", fmt.Sprint(512*len(megabyte)))
		for range 512 {
			_, _ = response.Write(megabyte)
		}
	}))
	env.Variables = append(env.Variables, "SSL_CERT_FILE="+network.CAFile, "NODE_EXTRA_CA_CERTS="+network.CAFile,
		"TOKEN=made-up-token-for-the-bench")
	// curl times itself, which excludes the start of either sandbox.
	// It sleeps first, because srt starts its proxy concurrently.
	fetch := func(url string, sandbox ...string) trial {
		script := `sleep 0.3; curl -fsS --http1.1 -o /dev/null -w '%{time_total}\n' '` + url +
			`' | awk '{ sum += $1 } END { print sum / NR * 1000 }'`
		return func() float64 {
			env.Write("fetch", script)
			return parseNumber(b, env.Run(env.Command(sandbox[0], append(sandbox[1:], "sh", "fetch")...)).AssertExitCode(0).
				AssertNotContains("curl:").Stdout)
		}
	}
	cordonTrial, baselineTrial := []string{testkit.Binary(), "run", "--allow", host, "--"},
		configureSRT(b, env, `"allowedDomains": ["`+host+`"]`)
	large, many := "http://"+host+"/large", "http://"+host+"/[1-300]"
	compareTrials(b, "512 MB over HTTP; `srt`", 0.25, 5, fetch(large, cordonTrial...), fetch(large, baselineTrial))
	compareTrials(b, "the same; bare", 0, 5, fetch(large, cordonTrial...), fetch(large, "env"))
	compareTrials(b, "a connection with one request; `srt`", 0.25, 5, fetch(many, cordonTrial...),
		fetch(many, baselineTrial))
	large, cordonTrial[2], cordonTrial[3] = "https://"+host+"/large", "--secret", "TOKEN@"+host
	configureSRT(b, env, `"allowedDomains": ["`+host+`"], "tlsTerminate": {}`)
	compareTrials(b, "512 MB with TLS termination and redaction; `srt` with TLS termination", 0.5, 5,
		fetch(large, cordonTrial...), fetch(large, baselineTrial))
	compareTrials(b, "100,000 decisions among 10,000 rules; among 10", 2, 5, newDecisionTrial(b, 10_000),
		newDecisionTrial(b, 10))
}

func newDecisionTrial(b *testing.B, rules int) trial {
	var text strings.Builder
	for i := range rules / 2 {
		fmt.Fprintf(&text, "\n    - host%d.test\n    - '*.domain%[1]d.test'", i)
	}
	layer, err := policyload.ParseLayer("policy.yml", []byte("network:\n  allow:"+text.String()), "/")
	testkit.Must(b, err)
	p, err := policy.New(policy.Options{}, layer)
	testkit.Must(b, err)
	return newTimedTrial(func() {
		for i := range 100_000 {
			p.DecideConnection([]string{"host3.test", "a.domain4.test", "other.test"}[i%3], 443)
		}
	})
}

package policy_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/policyload"
	"github.com/cordon/cordon/policy"
)

func TestInvalidPolicyIsRejected(t *testing.T) {
	t.Parallel()
	for file, expected := range map[string]string{
		"network: {allow: [localhost]}":                          "needs one port",
		"network: {allow: ['a.*.test']}":                         "first label",
		"network: {allow: ['0x7f.1']}":                           "not an IP address",
		"network: {allow: ['a.test:0']}":                         "from 1 to 65535",
		"network: {allow: ['https://a.test/x']}":                 "no path",
		"network: {allow: ['preset:nmp']}":                       "no preset",
		"network: {deny: ['preset:npm']}":                        "cannot be denied",
		"network: {allow: [{host: a.test, methods: []}]}":        "is empty",
		"network: {allow: [{host: a.test, methods: [GOT]}]}":     "not an HTTP method",
		"network: {allow: [{host: a.test, paths: ['/a/../b']}]}": "not a pattern",
		"network: {unlisted: allow}":                             "unknown value",
		"secrets: {A: made-up-value}":                            "does not belong",
		"secrets: {A: {from: made-up-value, hosts: a.test}}":     `invalid "from"`,
		"secrets: {A: {hosts: '*'}}":                             "too wide",
		"secrets: {A: {}}":                                       "no hosts",
		"{secrets: {A: {hosts: a.test}}, env: {pass: A}}":        "is a secret",
		"env: {pass: [A=made-up-value]}":                         "not the name",
		"limits: {cpus: 0}":                                      "cannot be 0",
		"limits: {memory: 512}":                                  "no unit",
		"commands: {deny: ['“git push *”']}":                     "curly quote",
		"commands: {deny: ['git push –force']}":                  "invalid word",
		"commands: {deny: ['curl * | sh']}":                      "invalid word",
		"commands: {deny: ['git push, rm -rf']}":                 "invalid word",
		`commands: {deny: ['sh -c "rm *"']}`:                     "invalid word",
	} {
		_, err := parsePolicy("", file)
		assertError(t, file, err, expected)
		if strings.Contains(fmt.Sprint(err), "made-up-value") {
			t.Errorf("%q: the error contains the value: %v", file, err)
		}
	}
}

func TestCeilingRejectsGrants(t *testing.T) {
	t.Parallel()
	const secretCeiling = "secrets: {'A*': {hosts: '*.a.test'}}"
	for _, c := range []struct{ ceiling, file, expected string }{
		{"# empty", "", "the ceiling is empty"},
		{"{}", "env: {pass: A}", ""},
		{"env: {pass: 'A*'}", "env: {pass: AB}", ""},
		{"env: {pass: }", "env: {pass: AB}", `the variable "AB"`},
		{"files: {include: a}", "files: {include: 'a/*.txt'}", ""},
		{"files: {include: a}", "files: {include: '**'}", "including"},
		{"host_ports: [1]", "network: {allow: '127.0.0.1:2'}", "the host port 2"},
		{secretCeiling, "secrets: {AB: {hosts: x.a.test}}", ""},
		{secretCeiling, "secrets: {AB: {hosts: 'http://x.a.test'}}", "the secret AB"},
		{secretCeiling, "secrets: {B: {hosts: x.a.test}}", "the secret B"},
		{"engines: [vm]", "", "unknown value"},
		{"mounts: [data]", "", "not an absolute path"},
	} {
		_, err := parsePolicy(c.ceiling, c.file)
		assertError(t, c.ceiling+" "+c.file, err, c.expected)
	}
}

func TestCeilingChecks(t *testing.T) {
	t.Parallel()
	runChecks := func(c *policy.Ceiling) []error {
		return []error{
			c.CheckEngine("docker"), c.CheckRuntime("default"), c.CheckAgent("b"), c.CheckImage("b/x"), c.CheckBuild(),
			c.CheckHooks(), c.CheckMount("/home/me/database"), c.CheckPublish(0), c.CheckTrustFlag(), c.CheckTrust(),
		}
	}
	if err := errors.Join(runChecks(&policy.Ceiling{})...); err != nil {
		t.Errorf("without a ceiling: %v", err)
	}
	c := mustParsePolicy(t, "{engines: Native, runtimes: runsc, agents: a, images: 'a/*', hooks: no, "+
		"mounts: '/home/*/data', publish: 80, trust: none}").Ceiling
	for i, err := range runChecks(c) {
		assertError(t, fmt.Sprint("check ", i), err, "the ceiling does not allow")
	}
	err := errors.Join(c.CheckEngine("native"), c.CheckImage("x", "a/x"),
		c.CheckMount("/home/me/data/x"), c.CheckPublish(80))
	assertError(t, "listed values", err, "")
}

func TestLayerPrecedence(t *testing.T) {
	t.Parallel()
	p := mustParsePolicy(t, "{limits: {memory: 1G, pids: 500}, network: {unlisted: deny}}",
		"{git: {history: none}, limits: {cpus: 1, memory: 2G}}",
		"{git: {history: full}, limits: {cpus: 2}, network: {unlisted: ask}}")
	if p.Limits != (policy.Limits{Memory: 1 << 30, CPUs: 2, Pids: 100}) || !p.NoHistory || p.RequiresApproval() ||
		len(p.Notes) != 1 {
		t.Errorf("statements = %v, notes = %q", p.ListStatements(), p.Notes)
	}
}

func TestListEscalations(t *testing.T) {
	t.Parallel()
	for file, expectedCount := range map[string]int{
		"{network: {deny: a.test}, files: {hide: a, readonly: b}, commands: {deny: rm}, limits: {pids: 9}}": 0,
		"{network: {allow: a.test, unlisted: ask}, secrets: {A: {hosts: a.test}}}":                          3,
		"{files: {include: a, export: b}, env: {pass: A}, limits: {pids: 11}}":                              4,
	} {
		layer, err := policyload.ParseLayer("policy.yml", []byte(file), "")
		if err != nil {
			t.Fatal(err)
		}
		if escalations := layer.ListEscalations(policy.Limits{Pids: 10}); len(escalations) != expectedCount {
			t.Errorf("%s: escalations = %v, expected %d", file, escalations, expectedCount)
		}
	}
}

func TestFlagsAndFilesGiveTheSameDigest(t *testing.T) {
	t.Parallel()
	layer, err := policy.Flags{
		Allow: []string{"B.test.", "a.test"}, Secrets: []string{"A@a.test"}, Env: []string{"B=value"},
		HostPorts: []uint16{80}, Limits: policy.Limits{Disk: 1 << 30},
	}.ToLayer()
	if err != nil {
		t.Fatal(err)
	}
	fromFlags, err := policy.New(policy.Options{}, layer)
	if err != nil {
		t.Fatal(err)
	}
	const file = "{network: {allow: [a.test, b.test, 'localhost:80']}, secrets: {A: {hosts: a.test}}, env: {pass: B}}"
	if fromFlags.Digest() != mustParsePolicy(t, "", file, "limits: {disk: 1024M}").Digest() {
		t.Errorf("the digest of %v differs from that of the file", fromFlags.ListStatements())
	}
	if fromFlags.Digest() == mustParsePolicy(t, "", file).Digest() {
		t.Error("the digest does not depend on the limit")
	}
}

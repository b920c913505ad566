package policy_test

import (
	"path"
	"strings"
	"testing"

	"github.com/cordon/cordon/policy"
)

func TestFilePatternMatchesOrIsRejected(t *testing.T) {
	t.Parallel()
	cases := []struct{ pattern, path, expectedError string }{
		{pattern: "/home/me/repo/a/key.txt", path: "a/key.txt"},
		{pattern: "/home/me/repo/**/*.txt", path: "a/key.txt"},
		{pattern: "/home/me/repo", path: "a/key.txt"},
		{pattern: "/link/key.txt", path: "key.txt"},
		{pattern: "/key.txt", path: "key.txt"},
		{pattern: "/etc", path: "etc/key.txt"},
		{pattern: "/lib/key.txt", path: "lib/key.txt"},
		{pattern: "/absent/key.txt", path: "absent/key.txt"},
		{pattern: "./etc/key.txt", path: "etc/key.txt"},
		{pattern: "cafe\u0301.txt", path: "caf\u00e9.txt"},
		{pattern: "caf\u00e9/*.txt", path: "cafe\u0301/a.txt"},
		{pattern: "it’s.txt", path: "it’s.txt"},
		{pattern: "/etc/key.txt", expectedError: "outside the workspace"},
		{pattern: "/home/me/repository/key.txt", expectedError: "outside the workspace"},
		{pattern: "/Users/other/repo/key.txt", expectedError: "outside the workspace"},
		{pattern: "$HOME/key.txt", expectedError: "not a pattern"},
		{pattern: "“key.txt”", expectedError: "curly quote"},
		{pattern: "‘*.pem’", expectedError: "curly quote"},
		{pattern: `'"key.txt"'`, expectedError: "part of the pattern"},
		{pattern: "key\u200b.txt", expectedError: "U+200B"},
		{pattern: "|\n      a.txt\n      b.txt", expectedError: "U+000A"},
	}
	for _, key := range []string{"hide", "readonly", "include", "export"} {
		for _, c := range cases {
			p, err := parsePolicy("", "files:\n  "+key+":\n    - "+c.pattern+"\n")
			if c.expectedError != "" {
				if err == nil || !strings.Contains(err.Error(), c.expectedError) {
					t.Errorf("%s %q: error = %v, expected %q", key, c.pattern, err, c.expectedError)
				}
				continue
			}
			if err != nil {
				t.Errorf("%s %q: %v", key, c.pattern, err)
				continue
			}
			lists := map[string]policy.Patterns{
				"hide": p.Files.Hide, "readonly": p.Files.ReadOnly, "include": p.Files.Include,
				"export": p.Files.Export,
			}
			if _, matched := lists[key].Match(c.path); !matched {
				t.Errorf("%s %q does not match %q", key, c.pattern, c.path)
			}
			if !lists[key].MayMatchUnder(path.Dir(c.path)) {
				t.Errorf("%s %q excludes the directory of %q", key, c.pattern, c.path)
			}
		}
	}
}

func TestIsSecretFileName(t *testing.T) {
	t.Parallel()
	for expected, names := range map[bool]string{
		true: `.env app/.env.local .ENV.Production prod.env .envrc .npmrc id_rsa a/id_ed25519_work tls.key
			example.com.key server.pem ca-key.pem privkey.pem store.p12 .aws/credentials client_secret_1.json
			terraform.tfstate schema-registry.key kafka.schema-registry.keystore.jks public-api.key gcp-pub-sub.key
			api.example.org.key .env.sample-app.production .env.sample.production .env.public .ssh/deploy
			home/.ssh/keys/deploy cert-manager.pem shop.ca.pem public-api.pem`,
		false: `.env.example .env.local.sample .env.template example.env .env.d.ts env.go id_rsa.pub id_rsa_test.go
			config.example.key .env-example .ssh/deploy.pub .ssh/known_hosts ca.pem server-cert.pem
			public.pem cacert.pem fullchain.pem credentials credentials.go config.json .environment keys.txt`,
	} {
		for name := range strings.FieldsSeq(names) {
			if policy.IsSecretFileName(name) != expected {
				t.Errorf("IsSecretFileName(%q) = %t, expected %t", name, !expected, expected)
			}
		}
	}
}

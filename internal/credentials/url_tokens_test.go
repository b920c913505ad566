package credentials

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func TestTokensInURLsAreOverwritten(t *testing.T) {
	t.Parallel()
	const tokenLength = 36
	random := rand.New(rand.NewPCG(1, 2))
	for _, url := range []string{
		"https://h.test/a?ref=a:b,c&private_token=TOKEN",
		"https://h.test/a?v=1&amp;api.key=TOKEN",
		`https://h.test/a?v=1\u0026jwt=TOKEN`,
		"https://h.test/a?pwd=TOKEN&v=1",
		"https://conda.test/t/TOKEN/channel/linux-64",
		"https://conda.test:8443/api/repo/t/TOKEN/channel",
		"https://npm.fury.io/TOKEN/user/a.tgz",
		"https://dl.cloudsmith.io/TOKEN/owner/repo/python/simple/",
		"https://packagecloud.io/priv/TOKEN/user/repo/maven2",
		"https://www.myget.org/F/feed/auth/TOKEN/api/v3/index.json",
		"https://npm.fontawesome.com/TOKEN/a.tgz",
		"https://h.test/a/ghp_TOKEN/b",
		"https://h.test/github_pat_TOKEN/b",
		"https://h.test/glpat-TOKEN/b",
		"https://h.test/npm_TOKEN/b",
	} {
		for _, delimiter := range []string{`"`, "\r\n", "\x00"} {
			token := make([]byte, tokenLength)
			for i := range token {
				token[i] = "0123456789abcdefABCDEF"[random.IntN(22)]
			}
			template := strings.Repeat(delimiter+url, 2) + delimiter
			redacted, _ := Redact([]byte(strings.ReplaceAll(template, "TOKEN", string(token))))
			expected := strings.ReplaceAll(template, "TOKEN", strings.Repeat("x", tokenLength))
			if string(redacted) != expected {
				t.Errorf("redacted = %q, expected %q", redacted, expected)
			}
		}
	}
}

func TestURLsWithoutTokensAreUnchanged(t *testing.T) {
	t.Parallel()
	for _, url := range []string{
		"https://h.test/a?compat=1&bypass=2&author=3",
		"https://h.test/packages/source/t/typing-extensions-long/a.tar.gz",
		"https://npm.fury.io/user/a-package-with-a-long-name/a.tgz",
		"https://dl.cloudsmith.io/public/organization/repo/",
		"https://h.test/npm_config/ghp_tool/0123456789abcdef0123456789abcdef01234567",
	} {
		if redacted, found := Redact([]byte(url)); found {
			t.Errorf("Redact(%q) = %q, expected no change", url, redacted)
		}
	}
}

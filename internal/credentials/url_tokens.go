package credentials

import (
	"bytes"
	"regexp"
	"sync"
)

// urlCharacter matches one character of a URL before its query.
const urlCharacter = `[^\x00-\x20"<>?\x7f-\x{10ffff}]`

// tokenNameSuffixes end the name of a query parameter whose value is a credential.
const tokenNameSuffixes = `token|key|secret|password|passwd|pwd|auth|authorization|sig|signature|credentials?|jwt`

var (
	getQueryPattern = compileOnce(`://` + urlCharacter + `+(\?[\w.~%+=&;:,@!*$/\\\[\]-]+)`)
	// The separator is &amp; in XML, and \u0026 in JSON that Go wrote. Java properties files escape the equals sign.
	getQueryTokenPattern = compileOnce(
		`(?i)(?:[?&;]|\\u0026)(?:[\w.-]*(?:` + tokenNameSuffixes + `)|pass|pat)\\?=([\w.~%+=/-]+)`)
)

// pathTokenPatterns match the URLs that have a token as a path segment, in group 1. A pattern is compiled only for
// data that contains its marker.
var pathTokenPatterns = []struct {
	marker     string
	getPattern func() *regexp.Regexp
}{
	// Conda channels. The anchor excludes index directories such as /packages/source/t/NAME.
	{"/t/", compileOnce(`://[^/\s"]+(?:/api)?(?:/repo|/conda)?/t/([\w.-]{16,})`)},
	// The minimum lengths exclude a user name, and Cloudsmith's "public" and "basic".
	{".fury.io/", compileOnce(`\.fury\.io/([\w-]{20,})/`)},
	{"dl.cloudsmith.io/", compileOnce(`dl\.cloudsmith\.io/(\w{8,})/`)},
	{"packagecloud.io/priv/", compileOnce(`packagecloud\.io/priv/(\w+)`)},
	{".myget.org/", compileOnce(`\.myget\.org/\w+/[\w.-]+/auth/([\w-]+)`)},
	{".fontawesome.com/", compileOnce(`\.fontawesome\.com/([[:xdigit:]-]{36})`)},
	// GitHub's, GitLab's and npm's tokens have a prefix, so they are recognized on any host.
	{"/gh", compileSegmentPattern(`gh[pousr]_([[:alnum:]]{36,})`)},
	{"/github_pat_", compileSegmentPattern(`github_pat_(\w{36,})`)},
	{"/glpat-", compileSegmentPattern(`glpat-([\w.-]{20,})`)},
	{"/gldt-", compileSegmentPattern(`gldt-([\w.-]{20,})`)},
	{"/npm_", compileSegmentPattern(`npm_([[:alnum:]]{36,})`)},
}

func compileOnce(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}

// compileSegmentPattern returns a pattern for a URL with a path segment that starts with expression.
func compileSegmentPattern(expression string) func() *regexp.Regexp {
	return compileOnce(`://` + urlCharacter + `+?/` + expression)
}

func overwriteQueryTokens(data []byte) {
	for _, query := range getQueryPattern().FindAllSubmatch(data, -1) {
		overwriteMatches(query[1], getQueryTokenPattern())
	}
}

func overwritePathTokens(data []byte) {
	for _, pattern := range pathTokenPatterns {
		if bytes.Contains(data, []byte(pattern.marker)) {
			overwriteMatches(data, pattern.getPattern())
		}
	}
}

// overwriteMatches overwrites group 1 of each match of pattern in data.
func overwriteMatches(data []byte, pattern *regexp.Regexp) {
	for _, match := range pattern.FindAllSubmatch(data, -1) {
		overwrite(match[1])
	}
}

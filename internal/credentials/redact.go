// Package credentials removes the credentials that package managers record in their metadata files: the userinfo
// and tokens of URLs, and cached Authorization headers. Their values are not known in advance.
package credentials

import (
	"bytes"
	"encoding/base64"
	"regexp"
	"sync"
	"unicode/utf8"
)

// minSecretLength is the length from which a password is also overwritten where it occurs outside a URL.
const minSecretLength = 8

// patterns each start with a literal, which keeps the search of a large file fast. Group 1 is the credential.
type patterns struct{ userinfo, basic, bearer *regexp.Regexp }

var getPatterns = sync.OnceValue(func() patterns {
	return patterns{
		userinfo: regexp.MustCompile(`://([\w.~%!$&'()*+,;=:@\\^|-]+)@[\w\[]`),
		basic:    regexp.MustCompile(`Basic ([A-Za-z0-9+/]{8,}={0,2})`),
		bearer:   regexp.MustCompile(`Bearer ([\w.~+/=-]{16,})`),
	}
})

// Redact returns data without its credentials, and whether it had any. It does not modify data.
//
// In text, the userinfo of a URL is deleted, so the URL stays usable. Binary formats store lengths and offsets, so
// there each credential is overwritten with as many bytes, as is a token in a URL's path or query in any format.
func Redact(data []byte) (redacted []byte, found bool) {
	isText := bytes.IndexByte(data, 0) < 0 && utf8.Valid(data)
	redacted = bytes.Clone(data)
	overwriteQueryTokens(redacted)
	overwritePathTokens(redacted)
	if isText {
		redacted = deleteUserinfo(redacted)
	} else {
		overwriteUserinfo(redacted)
		overwriteAuthorization(redacted)
		if isWriteAheadLog(data) {
			updateFrameChecksums(data, redacted)
		}
	}
	return redacted, !bytes.Equal(data, redacted)
}

// findUserinfo returns the start and end offsets of each userinfo that can be a credential. Over HTTP, a token
// is often given as the user name. In other schemes a user name alone, as in ssh://git@host, is no credential.
func findUserinfo(data []byte) (spans [][2]int) {
	for _, match := range getPatterns().userinfo.FindAllSubmatchIndex(data, -1) {
		// Java properties files escape the colon after the scheme.
		scheme := bytes.TrimRight(bytes.ToLower(data[max(match[0]-len(`https\`), 0):match[0]]), `s\`)
		if bytes.HasSuffix(scheme, []byte("http")) || bytes.Contains(data[match[2]:match[3]], []byte(":")) {
			spans = append(spans, [2]int{match[2], match[3]})
		}
	}
	return spans
}

func deleteUserinfo(text []byte) (result []byte) {
	offset := 0
	for _, span := range findUserinfo(text) {
		result = append(result, text[offset:span[0]]...)
		offset = span[1] + len("@")
	}
	return append(result, text[offset:]...)
}

func overwriteUserinfo(data []byte) {
	secrets := map[string]bool{}
	for _, span := range findUserinfo(data) {
		userinfo := data[span[0]:span[1]]
		if secret := userinfo[bytes.IndexByte(userinfo, ':')+1:]; len(secret) >= minSecretLength {
			secrets[string(secret)] = true
		}
		overwrite(userinfo)
	}
	// The free space of a database page can hold the rest of a URL whose start was overwritten.
	for secret := range secrets {
		copy(data, bytes.ReplaceAll(data, []byte(secret), bytes.Repeat([]byte("x"), len(secret))))
	}
}

func overwriteAuthorization(data []byte) {
	for _, match := range getPatterns().basic.FindAllSubmatch(data, -1) {
		// The next field can follow without a delimiter, so the part that decodes is enough.
		decoded, _ := base64.StdEncoding.AppendDecode(nil, match[1])
		if bytes.Contains(decoded, []byte(":")) {
			overwrite(match[1])
		}
	}
	overwriteMatches(data, getPatterns().bearer)
}

func overwrite(data []byte) {
	for i := range data {
		data[i] = 'x'
	}
}

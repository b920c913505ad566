package collect

import (
	"bufio"
	"errors"
	"regexp"

	"github.com/cordon/cordon/internal/git"
	"github.com/cordon/cordon/internal/textutil"
)

// rejectionError is the reason for which validation rejected content. Every other
// error of a collection is retryable, and the caller must keep the layer.
type rejectionError string

func (r rejectionError) Error() string { return string(r) }

// Git exits 128 both for invalid content and for a system error, so only its message distinguishes them.
// TestGitRejectsCorruptObjects checks the patterns against the installed git.
const (
	systemErrorPattern = `(?i)no space left|out of diskspace|quota exceeded|input/output error|` +
		`file too large|out of memory|cannot allocate memory|too many open files|permission denied|` +
		`not permitted|read-only file system|temporarily unavailable|stale (nfs )?file handle|not connected|` +
		`interrupted system call|broken pipe|died of signal`
	invalidContentPattern = `(?i)fsck|\bbad |missing|corrupt|invalid|malformed|mismatch|inflate|` +
		`too-short|too long|garbage|junk|bogus|empty|early EOF|premature end|unresolved delta|unsupported|` +
		`unknown (index|object)|unordered|multiple stage|smaller than expected|do not understand|broken index|` +
		`did not receive expected|not all child objects|collision|over limit|not a (commit|tree|blob|valid)|` +
		`expected \w+ type|unexpected|(unable to|could not|failed to) (read|parse|unpack|traverse|stream)|` +
		`sharedindex\.\w+: index file open failed|maximum allowed tree depth`
)

// findRejection returns the reason if err means that the content is invalid.
func findRejection(err error) (reason rejectionError, isRejected bool) {
	const maxMessageLength = 300
	if gitError, ok := errors.AsType[*git.Error](err); ok {
		isRejected = (gitError.Code == 1 || gitError.Code == 128) &&
			matchesPattern(invalidContentPattern, gitError.Stderr) &&
			!matchesPattern(systemErrorPattern, gitError.Stderr)
		message := textutil.Truncate(textutil.EscapeLine(gitError.Stderr), maxMessageLength)
		return rejectionError("git rejects them: " + message), isRejected
	}
	if errors.Is(err, bufio.ErrBufferFull) {
		return "a path in them is too long", true
	}
	return errors.AsType[rejectionError](err)
}

// formatPath returns an untrusted path for use in a message.
func formatPath(name string) string {
	const maxLength = 200
	return textutil.Truncate(textutil.EscapeLine(name), maxLength)
}

// matchesPattern compiles pattern on each call. Failures are rare, and compiling at start-up would cost every command.
func matchesPattern(pattern, message string) bool {
	return regexp.MustCompile(pattern).MatchString(message)
}

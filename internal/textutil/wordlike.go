package textutil

import (
	"strings"
	"unicode"
)

// Bounds that a value chosen by a person meets and a randomly generated one almost never does.
const (
	maxWordLikeBytes = 18 // llama.cpp documents "sk-no-key-required"
	maxWordLetters   = 14
	maxWordDigits    = 6
	maxConsonantRun  = 4
	maxCaseChanges   = 3 // as in "Not-Needed"
)

// IsWordLike reports whether value is short and consists of pronounceable words, such as "lmstudio",
// "not-needed" or "token-abc123". Such a value can also occur in ordinary text and source code.
func IsWordLike(value string) bool {
	if len(value) > maxWordLikeBytes || countCaseChanges(value) > maxCaseChanges {
		return false
	}
	for word := range strings.FieldsFuncSeq(value, func(r rune) bool { return strings.ContainsRune("-_./ ", r) }) {
		letters := strings.TrimRight(word, "0123456789")
		if len(word)-len(letters) > maxWordDigits || !isPronounceable(letters) {
			return false
		}
	}
	return true
}

// countCaseChanges counts the letters of value whose case differs from that of the previous letter.
func countCaseChanges(value string) (count int) {
	var previous rune
	for _, letter := range value {
		if !unicode.IsLetter(letter) {
			continue
		}
		if previous != 0 && unicode.IsUpper(letter) != unicode.IsUpper(previous) {
			count++
		}
		previous = letter
	}
	return count
}

// isPronounceable accepts ASCII letters without a long run of different consonants.
func isPronounceable(letters string) bool {
	var previous rune
	var consonantRun int
	for _, letter := range letters {
		lower := unicode.ToLower(letter)
		switch {
		case lower < 'a' || lower > 'z':
			return false
		case strings.ContainsRune("aeiouy", lower):
			consonantRun = 0
		case letter != previous:
			consonantRun++
		}
		if consonantRun > maxConsonantRun {
			return false
		}
		previous = letter
	}
	return len(letters) <= maxWordLetters
}

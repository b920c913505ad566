// Package textutil escapes untrusted text for terminals, logs and shells, and has
// the formatting helpers that messages share.
package textutil

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
)

// EscapeLine makes s safe to print on one line of a terminal or a log. It replaces
// non-printable characters and invalid UTF-8 with Go escape sequences.
func EscapeLine(s string) string { return escapeNonPrintable(s, "") }

// EscapeBlock is like Line, but preserves line feeds and tabs, and converts CRLF to LF.
func EscapeBlock(s string) string {
	return escapeNonPrintable(strings.ReplaceAll(s, "\r\n", "\n"), "\n\t")
}

func escapeNonPrintable(s, preserved string) string {
	var out strings.Builder
	out.Grow(len(s))
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		isValid := r != utf8.RuneError || size > 1
		if (isValid && unicode.IsGraphic(r)) || strings.ContainsRune(preserved, r) {
			out.WriteString(s[:size])
		} else {
			quoted := strconv.QuoteToASCII(s[:size])
			out.WriteString(quoted[1 : len(quoted)-1])
		}
		s = s[size:]
	}
	return out.String()
}

// QuoteShell quotes word, if necessary, so that a POSIX shell parses it as one literal argument.
func QuoteShell(word string) string {
	needsQuoting := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_@%+=:,./-", r)
	}
	if word != "" && !strings.ContainsFunc(word, needsQuoting) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

// FormatCommand joins args into a shell command line, quoting each if necessary.
func FormatCommand(args []string) string {
	quoted := make([]string, len(args))
	for i, arg := range args {
		quoted[i] = QuoteShell(arg)
	}
	return strings.Join(quoted, " ")
}

// FormatCount returns n followed by noun, in the plural unless n is 1: "1 file", "2 files".
func FormatCount(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// Truncate truncates s to at most limit runes, the last of which is then an ellipsis.
func Truncate(s string, limit int) string {
	if utf8.RuneCountInString(s) <= limit {
		return s
	}
	if limit < 1 {
		return ""
	}
	return string([]rune(s)[:limit-1]) + "…"
}

// SuggestChoice returns an error's hint for word, which is not among choices: the closest
// choice by edit distance, or all choices if none is close.
func SuggestChoice(word string, choices []string) string {
	word = strings.ToLower(Truncate(word, 64))
	var closest string
	minDistance := max(2, len(word)/3) + 1
	for _, choice := range choices {
		distance := levenshtein.ComputeDistance(word, strings.ToLower(choice))
		if distance < minDistance {
			closest = choice
			minDistance = distance
		}
	}
	if closest != "" {
		return fmt.Sprintf("Did you mean %q?", closest)
	}
	return "Use one of: " + strings.Join(choices, ", ") + "."
}

package report

import (
	"strings"

	"github.com/cordon/cordon/internal/textutil"
)

// formatter renders the elements of a report in one output format.
type formatter interface {
	// These methods take untrusted text, and escape it.
	title(string) string
	heading(string) string
	// inline renders running text, in which `backticks` mark code.
	inline(string) string
	code(string) string
	codeBlock(language, content string) string

	// These methods take text that is already escaped.
	paragraph(string) string
	bulletList(items []string) string
}

// textLayout implements the methods that Markdown and plain text share.
type textLayout struct{}

func (textLayout) paragraph(s string) string        { return s }
func (textLayout) bulletList(items []string) string { return "- " + strings.Join(items, "\n- ") }

// formatCodeSpans passes each `code span` of s to formatCode, and the text between
// them to formatText. It drops unpaired backticks and empty spans.
func formatCodeSpans(s string, formatText, formatCode func(string) string) string {
	var out, pending strings.Builder
	parts := strings.Split(s, "`")
	for i, part := range parts {
		if isCode := i%2 == 1 && i < len(parts)-1 && part != ""; !isCode {
			// Parts around a dropped backtick are escaped together, since they may join into a URL.
			pending.WriteString(part)
			continue
		}
		out.WriteString(formatText(pending.String()))
		out.WriteString(formatCode(part))
		pending.Reset()
	}
	return out.String() + formatText(pending.String())
}

type markdownFormatter struct{ textLayout }

func (m markdownFormatter) title(s string) string   { return "# " + m.inline(s) }
func (m markdownFormatter) heading(s string) string { return "## " + m.inline(s) }
func (m markdownFormatter) inline(s string) string  { return formatCodeSpans(s, m.escapeText, m.code) }

// escapeText wraps in a code span each word of s that could become markup, a link or a mention.
func (m markdownFormatter) escapeText(s string) string {
	words := strings.Split(s, " ")
	for i, word := range words {
		isLink := strings.Contains(word, "://") || strings.Contains(word, "www.")
		if isLink || strings.ContainsAny(word, "\\*_[]<>#|~&@$") || textutil.EscapeLine(word) != word {
			words[i] = m.code(word)
		}
	}
	// The spaces separate adjacent code spans, whose backticks would otherwise merge.
	escaped := strings.Join(words, " ")
	if strings.HasPrefix(escaped, "`") {
		escaped = " " + escaped
	}
	if strings.HasSuffix(escaped, "`") {
		escaped += " "
	}
	return escaped
}

func (markdownFormatter) code(s string) string {
	s = textutil.EscapeLine(s)
	fence := chooseFence(s, 1)
	if len(fence) > 1 || s == "" {
		s = " " + s + " "
	}
	return fence + s + fence
}

func (markdownFormatter) codeBlock(language, content string) string {
	content = strings.TrimRight(textutil.EscapeBlock(content), "\n")
	fence := chooseFence(content, 3)
	return fence + language + "\n" + content + "\n" + fence
}

// chooseFence returns at least minLength backticks, and more than the longest sequence of them in content.
func chooseFence(content string, minLength int) string {
	length, sequenceLength := minLength, 0
	for _, c := range []byte(content) {
		if c == '`' {
			sequenceLength++
		} else {
			sequenceLength = 0
		}
		length = max(length, sequenceLength+1)
	}
	return strings.Repeat("`", length)
}

type plainFormatter struct{ textLayout }

func (plainFormatter) title(s string) string   { return textutil.EscapeLine(s) }
func (plainFormatter) heading(s string) string { return textutil.EscapeLine(s) + ":" }
func (plainFormatter) inline(s string) string  { return textutil.EscapeLine(s) }
func (plainFormatter) code(s string) string    { return textutil.EscapeLine(s) }

// codeBlock prefixes each line, so that none can be mistaken for Cordon's output or for a CI workflow command.
func (plainFormatter) codeBlock(_, content string) string {
	return "  | " + strings.ReplaceAll(strings.TrimRight(textutil.EscapeBlock(content), "\n"), "\n", "\n  | ")
}

package textutil

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// typographicQuotes are what word processors substitute for " and '. YAML treats them as text.
const typographicQuotes = "“”„‟‘’‚‛«»‹›＂"

// QuoteInput truncates and quotes user input for an error message.
func QuoteInput(input string) string { return strconv.Quote(Truncate(input, 80)) }

// StartsWithAny reports whether the first rune of s is in characters.
func StartsWithAny(s, characters string) bool {
	first, size := utf8.DecodeRuneInString(s)
	return size > 0 && strings.ContainsRune(characters, first)
}

// StartsWithTypographicQuote reports whether s starts with a curly quote or a guillemet.
func StartsWithTypographicQuote(s string) bool { return StartsWithAny(s, typographicQuotes) }
